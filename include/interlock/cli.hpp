#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include <interlock/command.hpp>
#include <interlock/doctor.hpp>
#include <interlock/server.hpp>
#include <interlock/setting.hpp>
#include <interlock/workers.hpp>

namespace interlock {

/// A table on the dashboard.
struct Panel {
  /// The page that shows it, such as `ClickHouse`.
  std::string page;
  std::string title;
  /// Called for each view, from any thread, so it should be quick. What it throws is shown.
  std::function<std::vector<Record>(Invocation&)> rows;
  std::string if_empty{};
};

/// For `Panel::rows`: answers within a second, whatever `service` does. `read` must own all that it
/// uses. It runs on another thread, one call at a time, which views share. While it is slow they
/// get its last answer if that is recent, and otherwise an Error.
std::function<std::vector<Record>(Invocation&)> without_waiting(
    std::string service, std::function<std::vector<Record>()> read);

/// What a program or a module adds to the command line. Every member is optional.
struct Extension {
  std::vector<Command> commands{};

  /// Called before any command runs, with the whole configuration file, which may be empty. The
  /// keys that it looks up become known keys. The file's `workers:` apply after it, so they can
  /// change the workers that it adds.
  std::function<void(const Setting& file, Workers&, ServerOptions&)> configure{};

  /// Further keys for the entries of `workers:`, each called for the entries that have it. A class
  /// that this program cannot run comes with an empty `perform`.
  std::map<std::string, std::function<void(const Setting& value, WorkerDefinition&)>>
      worker_options{};

  /// For `why`: what the module knows to hold a class back, a sentence for each thing. The options
  /// are null for a class that neither the program nor the file describes.
  std::function<std::vector<std::string>(Invocation&, const WorkerOptions*)> obstacles{};

  /// For `doctor`. A module that is not configured finds nothing.
  std::function<std::vector<Finding>(Invocation&)> checks{};

  /// For the dashboard: the tables that apply under this configuration.
  std::function<std::vector<Panel>(Invocation&)> panels{};
};

/// Runs the `interlock` command line with these workers and returns the exit code: 0 done,
/// 1 refused or failed, 2 bad usage or configuration. Call it from `main`: it handles signals, and
/// it exits the process if jobs outlast a shutdown.
int run_cli(int argc, char** argv, Workers workers = {},
            const std::vector<Extension>& extensions = {});

}  // namespace interlock
