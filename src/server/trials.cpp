#include "server/trials.hpp"

namespace interlock::server {
namespace {

using namespace std::chrono_literals;

/// A job that has run this long is unlikely to crash just as the suspect starts.
constexpr Duration settled_in = 5s;
constexpr Duration time_alone = 10s;

}  // namespace

std::vector<Task> Trials::take_overflow(SteadyTime now) {
  return overran(now) ? evacuate() : std::vector<Task>{};
}

std::vector<Task> Trials::evacuate() {
  if (phase_ == Phase::naming) phase_ = Phase::ended;
  std::vector<Task> tasks{suspects_.begin(), suspects_.end()};
  suspects_.clear();
  return tasks;
}

std::optional<store::JobPosition> Trials::begin(std::optional<SteadyTime> latest_start,
                                                SteadyTime now) {
  const bool calm = !latest_start || now - *latest_start >= settled_in;
  if (phase_ != Phase::none || suspects_.empty() || !calm) return std::nullopt;
  phase_ = Phase::naming;
  return store::JobPosition{suspects_.front().batch->jobs.number, suspects_.front().index};
}

void Trials::reporting() {
  if (phase_ == Phase::ended) phase_ = Phase::acquitting;
}

std::optional<Task> Trials::reported(SteadyTime now) {
  if (phase_ == Phase::acquitting) phase_ = Phase::none;
  if (phase_ != Phase::naming) return std::nullopt;
  phase_ = Phase::running;
  alone_until_ = now + time_alone;
  Task suspect = suspects_.front();
  suspects_.pop_front();
  suspect.on_trial = true;
  return suspect;
}

SteadyTime Trials::next_event(std::optional<SteadyTime> latest_start, SteadyTime now) const {
  if (phase_ == Phase::running) return overran(now) ? SteadyTime::max() : alone_until_;
  if (phase_ == Phase::none && suspects_.empty()) return SteadyTime::max();
  return phase_ == Phase::none && latest_start ? *latest_start + settled_in : now;
}

}  // namespace interlock::server
