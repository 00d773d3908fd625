#pragma once

#include <interlock/workers.hpp>

namespace interlock {

/// Runs the `interlock` command line with these workers and returns the exit code: 0 done,
/// 1 refused or failed, 2 bad usage or configuration. Call it from `main`: it handles signals, and
/// it exits the process if jobs outlast a shutdown.
int run_cli(int argc, char** argv, Workers workers = {});

}  // namespace interlock
