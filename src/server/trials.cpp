#include "server/trials.hpp"

namespace interlock::server {
namespace {

using namespace std::chrono_literals;

/// A job that has run this long is unlikely to crash just as the suspect starts.
constexpr Duration settled_in = 5s;
constexpr Duration time_alone = 10s;

}  // namespace

std::vector<Task> Trials::evacuate() {
  if (phase_ == Phase::naming) phase_ = Phase::ended;
  std::vector<Task> tasks;
  if (suspects_.empty()) return tasks;
  for (const Suspect& suspect : std::exchange(suspects_, {})) tasks.push_back(suspect.task);
  return tasks;
}

std::optional<store::Trial> Trials::to_announce(std::optional<SteadyTime> latest_start,
                                                SteadyTime now) {
  if (phase_ == Phase::alone && now >= alone_until_) {
    phase_ = Phase::sharing;
    return store::Trial{on_trial_, true};
  }
  const bool calm = !latest_start || now - *latest_start >= settled_in;
  if (phase_ != Phase::none || suspects_.empty() || !calm) return std::nullopt;
  source_ = source();
  phase_ = Phase::naming;
  on_trial_ = {suspects_.front().task.batch->jobs.number, suspects_.front().task.index};
  return store::Trial{on_trial_, false};
}

void Trials::reporting() {
  if (phase_ == Phase::ended) phase_ = Phase::acquitting;
}

std::optional<Task> Trials::reported(SteadyTime now) {
  if (phase_ == Phase::acquitting) phase_ = Phase::none;
  if (phase_ == Phase::sharing) phase_ = Phase::shared;
  if (phase_ != Phase::naming) return std::nullopt;
  phase_ = Phase::alone;
  Suspect suspect = suspects_.front();
  suspects_.pop_front();
  alone_until_ = suspect.alone_to_the_end ? SteadyTime::max() : now + time_alone;
  suspect.task.on_trial = true;
  return suspect.task;
}

SteadyTime Trials::next_event(std::optional<SteadyTime> latest_start, SteadyTime now) const {
  if (phase_ == Phase::alone) return alone_until_;
  if (phase_ == Phase::shared) return SteadyTime::max();
  if (phase_ == Phase::none && suspects_.empty()) return SteadyTime::max();
  return phase_ == Phase::none && latest_start ? *latest_start + settled_in : now;
}

}  // namespace interlock::server
