#include "soak/checks/history.hpp"

#include <algorithm>
#include <numeric>

#include <fmt/format.h>

namespace interlock::soak {

using Effect = FaultTraits::Effect;

History::History(const Evidence& records)
    : evidence{records}, faults_{records.faults}, first_run_(records.pushes.size() + 1) {
  std::ranges::sort(faults_, {}, [](const Fault& fault) { return fault.during.begin; });
  for (const Run& run : evidence.runs) {
    if (run.begin == SteadyTime{}) continue;
    runs_.push_back(&run);
    ++first_run_.at(run.job + 1);
  }
  std::ranges::sort(runs_, {}, [](const Run* run) { return std::pair{run->job, run->begin}; });
  std::partial_sum(first_run_.begin(), first_run_.end(), first_run_.begin());
}

std::span<const Run* const> History::runs_of(JobId job) const {
  return {runs_.begin() + first_run_[job], runs_.begin() + first_run_[job + 1]};
}

Interval History::span_of(const Run& run) const {
  const bool ended = run.result != Run::Result::unfinished;
  return {run.begin, ended ? run.end : evidence.lives.at(run.process).end};
}

bool History::had_fault(std::initializer_list<FaultKind> kinds, Interval time,
                        std::optional<ProcessId> process) const {
  return std::ranges::any_of(faults_, [&](const Fault& fault) {
    return std::ranges::find(kinds, fault.kind) != kinds.end() && fault.during.meets(time) &&
           (!process || fault.hits(*process));
  });
}

bool History::had_failover(Interval time) const {
  return had_fault({FaultKind::failover, FaultKind::deposed_primary}, time);
}

bool History::may_repeat(const Run& run) const {
  SteadyTime settled = span_of(run).end + settling_time;
  for (const Fault& fault : faults_) {
    if (fault.during.begin > settled) break;
    const Effect effect = traits_of(fault.kind).effect;
    if (!fault.hits(run.process) || effect == Effect::none) continue;
    // A thread that had been given a job starts it as it thaws.
    if (effect == Effect::repeats && run.begin <= fault.during.end + settling_time) return true;
    settled = std::max(settled, fault.recovered + settling_time);
  }
  return false;
}

std::string History::describe(Interval time) const {
  const SteadyTime zero = jobs().empty() ? SteadyTime{} : push_of(jobs().front()).sent;
  return fmt::format("{:.3f}..{:.3f}", to_seconds(time.begin - zero),
                     to_seconds(std::max(time.begin, time.end) - zero));
}

std::string History::describe(JobId job) const {
  constexpr std::array answers{"unknown", "confirmed", "unconfirmed", "refused", "duplicate"};
  constexpr std::array results{"unfinished", "interrupted", "failed", "done", "dead", "discarded"};
  const Push& push = push_of(job);
  std::string text =
      fmt::format("{} {}, pushed {} ({})", class_of(push.kind), job,
                  describe({push.sent, push.answered}), answers.at(std::size_t(push.answer)));
  for (const Run* run : runs_of(job)) {
    text += fmt::format("; attempt {} on server {} {} ({})", run->attempt, run->process,
                        describe(span_of(*run)), results.at(std::size_t(run->result)));
  }
  return text;
}

}  // namespace interlock::soak
