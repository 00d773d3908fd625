// The `clickhouse:` section of the file, and what the commands share.

#include <algorithm>
#include <cstdlib>

#include <interlock/outbox.hpp>

#include "clickhouse/commands.hpp"
#include "clickhouse/rebuild/views.hpp"
#include "clickhouse/status.hpp"
#include "clickhouse/sync/sync_options.hpp"
#include "support/host.hpp"

namespace interlock::clickhouse {
namespace {

void read_options(const Setting& file, Options& options) {
  const Setting section = file["clickhouse"];
  if (const auto value = section["url"]) options.url = value.text();
  if (const auto value = section["migrations"]) options.migrations = value.text();
  if (const auto value = section["cluster"]) options.cluster = value.text();
  if (const auto value = section["wait"]) options.wait = value.duration();
  if (const auto value = section["lease_ttl"]) options.lease_ttl = value.duration();
  if (const auto value = section["queue"]) options.queue = value.text();
  for (const Setting& entry : section["syncs"].members())
    read_sync(entry, options.syncs[entry.key()]);
  for (const Setting& entry : section["views"].members())
    read_view(entry, options.views[entry.key()]);
  if (auto url = environment_variable("CLICKHOUSE_URL")) options.url = std::move(*url);
  if (auto url = postgres::database_url(file)) options.database_url = std::move(*url);
}

}  // namespace

Operation::Operation(Invocation& invocation, Options options, std::string_view name)
    : warehouse{std::move(options), invocation.redis_url(), invocation.server_options().leases},
      progress_{invocation.progress(name)},
      announce_stop_{stop_.token(), [&invocation] {
                       invocation.note("stopping; a second signal ends it at once");
                     }} {
  observer.note = [&invocation](std::string_view message) { invocation.note(message); };
  observer.progress = [this](std::int64_t done, std::int64_t total) { progress_.set(done, total); };
  observer.stop = stop_.token();
}

Command operation(const SharedOptions& options, Command command,
                  std::function<int(Invocation&, Operation&)> run) {
  const auto takes = [&](std::string_view usage) {
    return std::ranges::count(command.parameters, usage, &interlock::Parameter::usage) > 0;
  };
  command.run = [options, name = command.name, run = std::move(run),
                 takes_folder = takes(folder_parameter().usage),
                 takes_wait = takes(wait_parameter().usage)](Invocation& invocation) {
    Options own = *options;
    if (takes_folder && invocation.has("--dir")) own.migrations = *invocation.text("--dir");
    if (takes_wait) own.wait = invocation.duration("--wait").value_or(own.wait);
    Operation running{invocation, std::move(own), name};
    return run(invocation, running);
  };
  return command;
}

Extension extension(Options options) {
  const auto shared = std::make_shared<Options>(std::move(options));
  Extension added{.commands = migration_commands(shared)};
  added.commands.push_back(sync_command(shared));
  for (Command& command : rebuild_commands(shared)) added.commands.push_back(std::move(command));
  added.configure = [shared](const Setting& file, Workers& workers, ServerOptions&) {
    read_options(file, *shared);
    install(workers, *shared);
  };
  added.obstacles = [](Invocation& invocation, const WorkerOptions* worker) {
    std::vector<std::string> found;
    if (worker != nullptr && !worker->writes_to_clickhouse) return found;
    Site site{{}, invocation.redis_url(), invocation.server_options().leases};
    if (const auto why = site.explain_pause()) {
      found.push_back((worker != nullptr ? "" : "if it has writes_to_clickhouse: ") + *why);
    }
    return found;
  };
  added.checks = [shared](Invocation& invocation) { return checks(invocation, *shared); };
  added.panels = [shared](Invocation& invocation) { return panels(invocation, *shared); };
  return added;
}

}  // namespace interlock::clickhouse
