#include "clickhouse/rebuild/retries.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace interlock::clickhouse::rebuild {
namespace {

/// Longer than a job's default retries last.
constexpr std::chrono::seconds longest_retry_delay = std::chrono::days{30};

bool counts_repeats(const Layout& target) {
  if (target.merging != Merging::combining) return target.merging == Merging::none;
  return std::ranges::any_of(target.columns, [](const LayoutColumn& column) {
    using Role = LayoutColumn::Role;
    if (column.role != Role::combined && column.role != Role::state) return false;
    return !column.aggregate || (!column.aggregate->ignores_repeats() &&
                                 column.aggregate->kind != Aggregate::Kind::choice);
  });
}

/// A restart resets the counts, and may itself have cut an insert short.
bool shows_signs_of_retries(const Client& client) {
  return InsertCounts::read(client) != InsertCounts{} ||
         !client
              .select({fmt::format("SELECT 1 FROM system.events WHERE event = 'LoadedDataParts' "
                                   "AND value > 0 AND uptime() < {}",
                                   longest_retry_delay.count())})
              .empty();
}

}  // namespace

InsertCounts InsertCounts::read(const Client& client) {
  const Row row = client.select(
      {"SELECT sumIf(value, event IN ('FailedInsertQuery', 'FailedAsyncInsertQuery')), "
       "sumIf(value, event = 'DuplicatedInsertedBlocks') FROM system.events"})[0];
  return {row.integer(0), row.integer(1)};
}

bool is_exposed_to_retries(const Plan& plan, const Stage& stage) {
  return counts_repeats(stage.target) && std::ranges::any_of(plan.sources, &Layout::deduplicates);
}

std::optional<TableName> source_awaiting_retries(const Client& client, const Options& options,
                                                 const Plan& plan) {
  for (const Layout& source : plan.sources) {
    if (!source.deduplicates) continue;
    // A sync explains the window, and owes nothing once a pause has sent its open batches.
    const bool is_synced = sync_into(options, source.table.name, plan.view.database).has_value();
    if (!is_synced || shows_signs_of_retries(client)) return source.table.name;
  }
  return std::nullopt;
}

}  // namespace interlock::clickhouse::rebuild
