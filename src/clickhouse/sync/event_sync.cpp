#include "clickhouse/sync/event_sync.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "clickhouse/sync/batcher.hpp"
#include "clickhouse/sync/event_table.hpp"
#include "clickhouse/sync/rejects.hpp"
#include "clickhouse/sync/repeats.hpp"
#include "clickhouse/sync/sync_tables.hpp"
#include "support/text.hpp"

namespace interlock::clickhouse {

EventSync::EventSync(const Site& site, const std::string& name)
    : name_{name},
      options_{sync_named(site.options, name)},
      postgres_{site.postgres()},
      destination_{site.clickhouse(), site.topology(), TableName::parse(options_.table)},
      query_{
          *postgres_, options_,
          find_column(destination_.table().columns(destination_.client()), "processed") != nullptr},
      format_{destination_, query_.columns()},
      batches_{*postgres_, destination_} {
  if (const Column* column = format_.column_without_default()) {
    throw Error{fmt::format(
        "the query does not return {}, so every row would get an empty value there. Have it return "
        "that column, or give the column a default with: ALTER TABLE {} MODIFY COLUMN {} DEFAULT "
        "defaultValueOfTypeName({})",
        in_quotes(column->name), destination_.table().name.sql(), quote_name(column->name),
        quote_string(column->type))};
  }
  require_stable_partitions(destination_, format_.names());
}

SyncResult EventSync::move(const RowFormat& format, const Supply& supply,
                           const StopCheck& should_stop) {
  const Rejects rejects{*postgres_, name_};
  const std::string& columns = format.column_list();
  Batcher batcher{destination_,
                  format,
                  {.keep = [&](std::string_view lines) { batches_.store(name_, columns, lines); },
                   .set_aside = [&](auto copied, auto why) { rejects.add(columns, copied, why); }}};
  batches_.send_all();
  for (SyncResult total;;) {
    SyncTransaction transaction{*postgres_};
    total.reached_end_of_table = !supply([&](std::string_view copied) { batcher.add(copied); });
    if (total.reached_end_of_table) return total;
    const SyncResult counts = batcher.finish();
    batches_.take_turn();
    transaction.commit();
    batches_.send_all();
    total += counts;
    if (should_stop(counts.records_inserted + counts.records_rejected)) return total;
  }
}

SyncResult EventSync::run(int worker, int workers, const StopCheck& should_stop) {
  install_sync_tables(*postgres_);
  EventPass pass{*postgres_, query_.table(), worker, workers};
  const auto take_events = [&](const LineHandler& add) {
    const std::optional<std::string> batch = pass.next_batch(options_.batch_size);
    if (!batch) return false;
    const Spool rows{*postgres_, query_.taking("DELETE FROM " + *batch)};
    // The tables are locked now, so these are the columns that the rows have.
    if (query_.column_names_now(*postgres_) != format_.names()) {
      throw Error{"the query's columns changed during the sync; its events wait for the next run"};
    }
    rows.replay(add);
    return true;
  };
  return move(format_, take_events, should_stop);
}

std::optional<RowFormat> EventSync::format_of(std::string_view column_list) const {
  std::vector<SourceColumn> columns;
  for (const std::string& name : names_in(column_list)) {
    const auto known = std::ranges::find(query_.columns(), name, &SourceColumn::name);
    if (known == query_.columns().end()) return std::nullopt;
    // The query cannot shorten a time that is set aside already, so it stays there as text would.
    SourceType& type = columns.emplace_back(*known).type;
    if (type.kind == SourceType::Kind::time) type.kind = SourceType::Kind::other;
  }
  RowFormat format{destination_, columns};
  if (format.column_without_default() != nullptr) return std::nullopt;
  return format;
}

SyncResult EventSync::retry_rejected() {
  install_sync_tables(*postgres_);
  const Rejects rejects{*postgres_, name_};
  const std::int64_t last = rejects.last_id();
  SyncResult total{.reached_end_of_table = true};
  for (const std::string& columns : rejects.column_lists()) {
    const std::optional<RowFormat> format = format_of(columns);
    if (!format) continue;
    const auto take_some = [&](const LineHandler& add) {
      const postgres::Result rows = rejects.take(columns, last);
      for (const postgres::Row row : rows) add(row.view(0));
      return !rows.empty();
    };
    total += move(*format, take_some, [](std::int64_t) { return false; });
  }
  total.records_rejected = rejects.count();
  return total;
}

void EventSync::assume(BatchOutcome outcome) {
  install_sync_tables(*postgres_);
  batches_.assume(outcome);
}

}  // namespace interlock::clickhouse
