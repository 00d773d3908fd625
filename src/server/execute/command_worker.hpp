#pragma once

#include <chrono>

#include <interlock/worker.hpp>

#include "support/child_process.hpp"

namespace interlock::server {

/// Runs a program for each job, with the job's JSON on its standard input. Its output goes to the
/// log, and any exit status but 0 is a failure. A program that was told to stop has not finished,
/// whatever its status.
struct CommandWorker {
  Outcome operator()(Context& job) const;

  ChildOptions process;
  /// From the SIGTERM that the stop token sends until SIGKILL.
  Duration kill_after = std::chrono::seconds{2};
};

}  // namespace interlock::server
