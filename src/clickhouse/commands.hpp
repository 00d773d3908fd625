#pragma once

#include <memory>
#include <vector>

#include <interlock/clickhouse.hpp>

namespace interlock::clickhouse {

/// The options as the file and the environment have left them.
using SharedOptions = std::shared_ptr<const Options>;

std::vector<Command> migration_commands(const SharedOptions& options);
Command sync_command(const SharedOptions& options);
std::vector<Command> rebuild_commands(const SharedOptions& options);

/// One run of a command. The first Ctrl-C stops it between statements and gives its leases back;
/// the second ends the process.
class Operation {
 public:
  /// `name` is the command's, for its progress.
  Operation(Invocation& invocation, Options options, std::string_view name);

  const Warehouse warehouse;
  Observer observer;

 private:
  Progress progress_;
  StopOnSignal stop_;
  std::stop_callback<std::function<void()>> announce_stop_;
};

/// For `Parameter::suggest`: the keys of one section of the options.
template <class Section>
auto keys_of(const SharedOptions& options, Section Options::* section) {
  return [options, section](Invocation&) {
    std::vector<std::string> names;
    for (const auto& [name, entry] : (*options).*section) names.push_back(name);
    return names;
  };
}

inline interlock::Parameter folder_parameter() {
  return {"--dir DIR", "The folder of migrations (default: db/clickhouse)"};
}

inline interlock::Parameter wait_parameter() {
  return {"--wait DURATION", "How long to wait for other jobs before giving up (default: 5m)"};
}

/// Has `command` call `run`, which returns the exit code. Those two parameters, if it takes them,
/// apply on top of the options.
Command operation(const SharedOptions& options, Command command,
                  std::function<int(Invocation&, Operation&)> run);

}  // namespace interlock::clickhouse
