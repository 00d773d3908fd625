#pragma once

#include "job/postponement.hpp"
#include "server/admit/peers.hpp"
#include "server/execute/attempt.hpp"
#include "server/observe/health.hpp"

namespace interlock::server {

/// Turns what a job's code did into the attempt's ending. Thread-safe.
class Conclusion {
 public:
  Conclusion(const Workers& workers, int default_retries, Peers& peers, Health& health)
      : workers_{workers}, default_retries_{default_retries}, peers_{peers}, health_{health} {}

  Ending after(Attempt& attempt, Outcome outcome) const;
  Ending after(Attempt& attempt, const std::exception& error, const ResourceUsage& usage) const;

  /// It waits a while in `schedule`, and spends no retry.
  Ending postpone(Attempt& attempt, job::Postponement::Reason reason,
                  const std::exception& error) const;
  Ending bury(Attempt& attempt, const std::exception& error, job::Failure failure) const {
    return fail(attempt, error, std::move(failure), Next::dead);
  }
  Ending bury_without_hooks(Attempt& attempt, const std::exception& error,
                            job::Failure failure) const {
    return fail(attempt, error, std::move(failure), Next::dead_without_hooks);
  }
  /// For a job that has been told to stop.
  Ending stopped(Attempt& attempt) const;
  /// It waits with the paused jobs of its class.
  static Ending park(const Attempt& attempt, std::string_view by);

 private:
  /// What may become of a job that has failed.
  enum class Next { retry, retry_without_postponing, dead, dead_without_hooks };

  Ending timed_out(Attempt& attempt) const;
  Ending fail(Attempt& attempt, const std::exception& error, job::Failure failure, Next next) const;

  const Workers& workers_;
  int default_retries_;
  Peers& peers_;
  Health& health_;
};

}  // namespace interlock::server
