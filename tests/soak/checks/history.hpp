#pragma once

#include <initializer_list>
#include <ranges>
#include <span>
#include <string>
#include <vector>

#include "soak/records/evidence.hpp"

namespace interlock::soak {

/// How long an outcome may take to reach Redis, or a line the log, while nothing is wrong. The
/// server needs 5 ms; the rest is for a busy machine.
inline constexpr Duration settling_time = std::chrono::milliseconds{250};

/// The evidence, arranged for asking what happened to a job and what was going on then.
class History {
 public:
  explicit History(const Evidence& records);

  /// Those that were sent.
  auto jobs() const {
    return std::views::iota(JobId{0}, static_cast<JobId>(evidence.pushes.size())) |
           std::views::filter([this](JobId job) { return push_of(job).sent != SteadyTime{}; });
  }
  const Push& push_of(JobId job) const { return evidence.pushes[job]; }
  /// The earliest first.
  std::span<const Run* const> runs_of(JobId job) const;
  /// A run that never ended lasted as long as its process.
  Interval span_of(const Run& run) const;

  /// Whether one of these faults touched that time, on that process if one is given.
  bool had_fault(std::initializer_list<FaultKind> kinds, Interval time,
                 std::optional<ProcessId> process = std::nullopt) const;
  bool had_failover(Interval time) const;
  /// Whether a fault hit the run's server, between its start and the storing of its outcome, that
  /// makes jobs run again.
  bool may_repeat(const Run& run) const;

  /// For people, in seconds from the first push.
  std::string describe(Interval time) const;
  std::string describe(JobId job) const;

  const Evidence& evidence;

 private:
  /// By their beginnings.
  std::vector<Fault> faults_;
  /// By job, and where each job's begin.
  std::vector<const Run*> runs_;
  std::vector<std::uint32_t> first_run_;
};

}  // namespace interlock::soak
