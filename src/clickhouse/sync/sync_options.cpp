#include "clickhouse/sync/sync_options.hpp"

#include <fmt/format.h>

#include "cron/expression.hpp"
#include "support/spelling.hpp"
#include "support/text.hpp"

namespace interlock::clickhouse {

void read_sync(const Setting& entry, SyncOptions& sync) {
  if (const auto value = entry["query"]) sync.query = value.text();
  if (const auto value = entry["workers"]) sync.workers = static_cast<int>(value.integer(1, 16));
  if (const auto value = entry["batch_size"]) sync.batch_size = value.integer(1);
  if (const auto value = entry["time_budget"]) sync.time_budget = value.duration();
  if (const auto value = entry["cron"]) sync.cron = value.parsed(cron::Expression::parse).text();
  if (const auto value = entry["events"]) sync.events = value.text();
  if (const auto value = entry["mirror"]) sync.mirror = value.text();
  if (const auto value = entry["exclude"]) sync.exclude = value.texts();
  if (const auto value = entry["table"]) sync.table = value.text();
  entry.refuse_unknown_keys();
  if (sync.events.empty() && sync.mirror.empty()) entry.refuse("needs `mirror` or `events`");
  if (sync.table.empty()) entry.required("table");
}

void check_sync_options(const std::string& name, const SyncOptions& sync) {
  require_name("a sync's name", name);
  const auto require = [&](bool holds, std::string_view rule) {
    if (!holds) throw ConfigError{fmt::format("the sync {}: {}", printable(name), rule)};
  };
  require(!sync.table.empty(), "it needs a table");
  require(sync.events.empty() != sync.mirror.empty(), "it needs either events or a mirror");
  require(sync.mirror.empty() || sync.query == SyncOptions{}.query,
          "a mirror copies its table, and takes no query");
  require(sync.exclude.empty() || !sync.mirror.empty(), "exclude is for mirrors");
  require(sync.workers >= 1 && sync.workers <= 16, "workers must be from 1 to 16");
  require(sync.batch_size >= 1, "batch_size must be at least 1");
}

}  // namespace interlock::clickhouse
