#include <algorithm>

#include "clickhouse/migrate/migration_status.hpp"
#include "clickhouse/scratch.hpp"
#include "clickhouse/status.hpp"

namespace interlock::clickhouse {
namespace {

using Rows = std::vector<Record>;

/// The newest first.
Rows migration_rows(Site& site) {
  Rows rows = rows_of(migration_report(site).migrations);
  std::ranges::reverse(rows);
  return rows;
}

Rows pause_rows(Site& site) {
  const std::optional<std::string> why = site.explain_pause();
  return why ? Rows{{{"pause", *why}}} : Rows{};
}

Rows writer_rows(Site& site) {
  const char* const state = site.leases.exists(pause_lease) ? "a pause waits for it" : "running";
  Rows rows;
  for (const std::string& writer : site.registry.running()) {
    rows.push_back({{"writer", writer}, {"state", state}});
  }
  return rows;
}

}  // namespace

std::vector<Panel> panels(Invocation& invocation, const Options& options) {
  const bool has_server = !options.url.empty();
  if (!has_server && writers_among(invocation.workers()).empty()) return {};
  std::shared_ptr<Site> site;
  try {
    site =
        std::make_shared<Site>(options, invocation.redis_url(), invocation.server_options().leases);
  } catch (const ConfigError&) {
    // The rest of the dashboard is worth having all the same.
    return {
        {"ClickHouse", "Configuration", [cause = std::current_exception()](Invocation&) -> Rows {
           std::rethrow_exception(cause);
         }}};
  }

  std::vector<Panel> all;
  const auto add = [&](const char* title, const char* service, Rows (*read)(Site&),
                       const char* if_empty) {
    all.push_back(
        {"ClickHouse", title, without_waiting(service, [=] { return read(*site); }), if_empty});
  };
  add("Pause", "Redis", pause_rows, "Writers are not paused.");
  add("Writers", "Redis", writer_rows, "No writer is running.");
  if (!has_server) return all;
  if (!options.syncs.empty()) {
    add("Syncs", "PostgreSQL", [](Site& own) { return rows_of(sync_status(own)); }, "");
  }
  add(
      "Rebuilds", "Redis", [](Site& own) { return rows_of(view_status(own)); },
      "No view is configured, and none has been rebuilt.");
  add("Migrations", "ClickHouse", migration_rows, "There are no migrations.");
  add(
      "Old tables", "ClickHouse", [](Site& own) { return rows_of(old_tables(own.clickhouse())); },
      "No rebuild has left a table behind.");
  return all;
}

}  // namespace interlock::clickhouse
