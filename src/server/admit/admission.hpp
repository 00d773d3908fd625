#pragma once

#include "gates/jitter.hpp"
#include "server/execute/conclusion.hpp"
#include "server/fetch/served_queues.hpp"

namespace interlock::server {

/// Decides whether a job runs now. Not thread-safe.
class Admission {
 public:
  struct Parts {
    const Workers& workers;
    const PolicySource& policy;
    ServedQueues& queues;
    Peers& peers;
    const Conclusion& conclusion;
  };

  explicit Admission(const Parts& parts) : parts_{parts} {}

  /// No value if it runs. A job that only has to wait here has left its worker slot by then, and
  /// its ending is empty: the local queue hands it out again, to pass these checks once more.
  std::optional<Ending> check(Attempt& attempt);

 private:
  static std::optional<Ending> check_cancel(Attempt& attempt);
  std::optional<Ending> check_queue(Attempt& attempt) const;
  std::optional<Ending> check_crashes(Attempt& attempt) const;
  std::optional<Ending> check_switches(Attempt& attempt);
  std::optional<Ending> check_gates(Attempt& attempt);
  std::optional<Ending> check_worker(Attempt& attempt) const;
  static std::optional<Ending> check_limit(Attempt& attempt);
  static std::optional<Ending> check_deduplication(Attempt& attempt);
  std::optional<Ending> check_quarantine(Attempt& attempt) const;
  Ending obey(Attempt& attempt, const gates::Rules::Decision& decision);

  const Parts& parts_;
  gates::Jitter jitter_;
};

/// Counts the running jobs under any concurrency limit that was set after they started.
void apply_new_limits(SharedCore& core, JobClasses& classes);

}  // namespace interlock::server
