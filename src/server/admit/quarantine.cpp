#include "server/admit/quarantine.hpp"

namespace interlock::server {
namespace {

using namespace std::chrono_literals;

/// A job that has run this long is unlikely to crash just as the suspect starts.
constexpr Duration acked_in = 5s;
constexpr Duration time_alone = 10s;

}  // namespace

std::vector<FetchedJob> Quarantine::evacuate() {
  if (phase_ == Phase::naming) phase_ = Phase::ended;
  std::vector<FetchedJob> jobs;
  if (suspects_.empty()) return jobs;
  for (const Suspect& suspect : std::exchange(suspects_, {})) jobs.push_back(suspect.job);
  return jobs;
}

std::optional<store::Trial> Quarantine::to_announce(std::optional<SteadyTime> latest_start,
                                                    SteadyTime now) {
  if (phase_ == Phase::alone && now >= alone_until_) {
    phase_ = Phase::sharing;
    return store::Trial{on_trial_, true};
  }
  const bool calm = !latest_start || now - *latest_start >= acked_in;
  if (phase_ != Phase::none || suspects_.empty() || !calm) return std::nullopt;
  partition_ = partition();
  phase_ = Phase::naming;
  on_trial_ = {suspects_.front().job.list->jobs.number, suspects_.front().job.index};
  return store::Trial{on_trial_, false};
}

void Quarantine::reporting() {
  if (phase_ == Phase::ended) phase_ = Phase::acquitting;
}

std::optional<FetchedJob> Quarantine::reported(SteadyTime now) {
  if (phase_ == Phase::acquitting) phase_ = Phase::none;
  if (phase_ == Phase::sharing) phase_ = Phase::shared;
  if (phase_ != Phase::naming) return std::nullopt;
  phase_ = Phase::alone;
  Suspect suspect = suspects_.front();
  suspects_.pop_front();
  alone_until_ = suspect.alone_to_the_end ? SteadyTime::max() : now + time_alone;
  suspect.job.on_trial = true;
  return suspect.job;
}

SteadyTime Quarantine::next_event(std::optional<SteadyTime> latest_start, SteadyTime now) const {
  if (phase_ == Phase::alone) return alone_until_;
  if (phase_ == Phase::shared) return SteadyTime::max();
  if (phase_ == Phase::none && suspects_.empty()) return SteadyTime::max();
  return phase_ == Phase::none && latest_start ? *latest_start + acked_in : now;
}

}  // namespace interlock::server
