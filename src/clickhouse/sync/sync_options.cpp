#include "clickhouse/sync/sync_options.hpp"

#include <fmt/format.h>

#include "cli/parsing.hpp"
#include "cron/expression.hpp"
#include "support/spelling.hpp"
#include "support/text.hpp"

namespace interlock::clickhouse {

void read_sync(const Setting& entry, SyncOptions& sync) {
  if (const auto value = entry["query"]) sync.query = value.text();
  if (const auto value = entry["workers"]) sync.workers = static_cast<int>(value.integer(1, 16));
  if (const auto value = entry["batch_size"]) sync.batch_size = value.integer(1);
  if (const auto value = entry["time_budget"]) sync.time_budget = value.duration();
  if (const auto value = entry["cron"])
    sync.cron = cli::parsed(value, cron::Expression::parse).text();
  for (auto [key, text] : {std::pair{"events", &sync.events}, std::pair{"table", &sync.table}}) {
    if (entry[key]) *text = entry[key].text();
  }
  entry.refuse_unknown_keys();
  if (sync.events.empty()) entry.required("events");
  if (sync.table.empty()) entry.required("table");
}

void check_sync_options(const std::string& name, const SyncOptions& sync) {
  require_name("a sync's name", name);
  const auto require = [&](bool holds, std::string_view rule) {
    if (!holds) throw ConfigError{fmt::format("the sync {}: {}", printable(name), rule)};
  };
  require(!sync.events.empty() && !sync.table.empty(), "it needs events and a table");
  require(sync.workers >= 1 && sync.workers <= 16, "workers must be from 1 to 16");
  require(sync.batch_size >= 1, "batch_size must be at least 1");
}

}  // namespace interlock::clickhouse
