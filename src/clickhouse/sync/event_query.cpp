#include "clickhouse/sync/event_query.hpp"

#include <fmt/format.h>

#include "clickhouse/sync/event_table.hpp"
#include "clickhouse/sync/postgres_type.hpp"

namespace interlock::clickhouse {

EventQuery::EventQuery(postgres::Connection& postgres, const SyncOptions& options,
                       bool table_takes_processed)
    : table_{postgres.identifier(options.events)},
      query_{options.query.substr(0, options.query.find_last_not_of("; \t\r\n") + 1)},
      unsent_condition_{unsent_condition(postgres, table_)} {
  require_event_table(postgres, table_);
  const postgres::Result columns = postgres.query(
      "SELECT string_agg(quote_ident(attname), ', ' ORDER BY attnum), "
      "concat(string_agg(quote_ident(attname), ', ' ORDER BY attnum) FILTER (WHERE attname <> "
      "'processed')) FROM pg_attribute "
      "WHERE attrelid = $1::regclass AND attnum > 0 AND NOT attisdropped",
      table_);
  event_columns_ = columns[0].text(0);
  // That flag is about the event, and no part of its row.
  if (query_ == SyncOptions{}.query && !unsent_condition_.empty() && !table_takes_processed) {
    query_ = fmt::format("SELECT {} FROM events", columns[0].view(1));
  }

  const std::string query = reading_all();
  bool reads_events = false;
  for (const postgres::Row step : postgres.query("EXPLAIN " + query)) {
    if (step.view(0).find("CTE Scan on interlock_taken") != std::string::npos) reads_events = true;
  }
  if (!reads_events) {
    throw Error{"the query must read its batch from `events`, or each batch would send every row"};
  }
  const postgres::Result empty = postgres.query(query + " LIMIT 0");
  const std::vector<PostgresType> types = PostgresType::of(postgres, empty);
  for (std::string& name : empty.column_names()) {
    columns_.push_back({std::move(name), types[columns_.size()].source});
  }
}

std::string EventQuery::taking(std::string_view deletion) const {
  return with_events(fmt::format("{} RETURNING {}", deletion, event_columns_));
}

std::vector<std::string> EventQuery::column_names_now(postgres::Connection& postgres) const {
  return postgres.query(reading_all() + " LIMIT 0").column_names();
}

std::string EventQuery::reading_all() const {
  return with_events(fmt::format("SELECT {} FROM {}", event_columns_, table_));
}

std::string EventQuery::with_events(std::string_view rows) const {
  return fmt::format(
      "WITH interlock_taken AS MATERIALIZED ({}), events AS (SELECT * FROM interlock_taken{}) "
      "SELECT * FROM ({}\n) AS interlock_rows",
      rows, unsent_condition_, query_);
}

}  // namespace interlock::clickhouse
