#pragma once

#include "server/admit/admission.hpp"
#include "server/observe/attempt_reporter.hpp"
#include "server/observe/monitor.hpp"

namespace interlock::server {

/// Takes job after job through one worker slot: admit, execute, commit. It has no thread. An
/// executor makes its calls, from any thread but one at a time.
class Processor {
 public:
  struct Parts {
    const Attempt::Services& services;
    const Admission::Parts& admission;
    JobClasses& classes;
    Monitor& monitor;
  };

  Processor(std::size_t slot, const Parts& parts);

  /// Commits the last attempt, and returns the next one to execute. After null, call it again only
  /// once the executor has been told to wake this slot.
  Attempt* next();
  /// Says how the attempt's code ended. Follow it with `next` at once.
  void finish(Outcome outcome, const ResourceUsage& usage);
  void finish(const std::exception& error, const ResourceUsage& usage);

 private:
  bool commit_and_take();
  std::optional<Ending> read();
  std::optional<Ending> begin_run();
  void end(Ending ending, const ResourceUsage& usage);

  SharedCore& core_;
  const Workers& workers_;
  const Conclusion& conclusion_;
  JobClasses& classes_;
  Monitor& monitor_;
  Attempt attempt_;
  Admission admission_;
  AttemptReporter reporter_;
  TransitionPointer uncommitted_;
  /// Reading the clock is a tenth of a quick job, so one job's end is the next one's start. This
  /// is set if nothing that could block has happened since.
  std::optional<SteadyTime> just_ended_;
};

}  // namespace interlock::server
