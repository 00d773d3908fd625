#include "clickhouse/sync/events.hpp"

#include <algorithm>
#include <cstdio>
#include <memory>

#include <fmt/format.h>
#include <libpq-fe.h>

#include "support/text.hpp"

namespace interlock::clickhouse {
namespace {

constexpr std::int64_t pages_in_a_stripe = 1024;

Field::Source source_of(Oid type) {
  switch (type) {
    case 17:    // bytea
    case 1001:  // bytea[]
      return Field::Source::bytes;
    case 1082:  // date
    case 1114:  // timestamp
    case 1184:  // timestamptz
    case 1182:  // and their arrays
    case 1115:
    case 1185:
      return Field::Source::time;
    default:
      return Field::Source::other;
  }
}

/// As in GitLab's tables, whose rows say whether they have been sent.
bool has_processed_flag(postgres::Connection& postgres, const std::string& table) {
  return !postgres
              .query(
                  "SELECT FROM pg_attribute WHERE attrelid = $1::regclass AND attname = "
                  "'processed' AND atttypid = 'boolean'::regtype",
                  table)
              .empty();
}

/// Keeps rows on disk: the connection can do nothing else until a COPY ends, and a batch of events
/// can stand for any amount of data.
class Spool {
 public:
  void write(std::string_view line) {
    require(file_ && std::fwrite(line.data(), 1, line.size(), file_.get()) == line.size());
  }

  void replay(const std::function<void(std::string_view)>& each_row) {
    require(file_ && std::fseek(file_.get(), 0, SEEK_SET) == 0);
    std::string text;
    for (bool has_more = true; has_more;) {
      constexpr std::size_t piece = std::size_t{1} << 18;
      const std::size_t held = text.size();
      text.resize(held + piece);
      text.resize(held + std::fread(&text[held], 1, piece, file_.get()));
      has_more = text.size() > held;
      std::size_t start = 0;
      for (std::size_t end = text.find('\n', held); end != std::string::npos;
           start = end + 1, end = text.find('\n', start)) {
        each_row(std::string_view{text}.substr(start, end - start));
      }
      text.erase(0, start);
    }
    require(std::ferror(file_.get()) == 0);
  }

 private:
  static void require(bool worked) {
    if (!worked) throw Error{"cannot keep a batch in a temporary file: " + error_text(errno)};
  }

  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{std::tmpfile(), std::fclose};
};

}  // namespace

Events::Events(postgres::Connection& postgres, const SyncOptions& options, int worker, int workers)
    : postgres_{postgres},
      query_{options.query.substr(0, options.query.find_last_not_of("; \t\r\n") + 1)},
      batch_size_{options.batch_size} {
  const std::string table = postgres.identifier(options.events);
  has_processed_flag_ = has_processed_flag(postgres, table);
  event_columns_ =
      postgres
          .query(
              "SELECT string_agg(quote_ident(attname), ', ' ORDER BY attnum) FROM pg_attribute "
              "WHERE attrelid = $1::regclass AND attnum > 0 AND NOT attisdropped",
              table)[0]
          .text(0);
  describe_query(table);
  std::int64_t number = 0;
  for (const postgres::Row leaf :
       postgres.query("SELECT oid::regclass, relkind, pg_relation_size(oid) / "
                      "current_setting('block_size')::int"
                      " FROM pg_class WHERE relkind <> 'p' AND (oid = $1::regclass OR oid IN "
                      "(SELECT relid FROM "
                      "pg_partition_tree($1::regclass))) ORDER BY oid",
                      table)) {
    if (leaf.view(1) != "r")
      throw Error{leaf.text(0) + " is not a table, so it cannot hold events"};
    // Each table starts with a different worker, and a stripe's owner never depends on sizes.
    std::int64_t owner = number++;
    for (std::int64_t page = 0; page < leaf.integer(2); page += pages_in_a_stripe) {
      if (owner++ % workers != worker) continue;
      stripes_.push_back({leaf.text(0), fmt::format("({},0)", page),
                          fmt::format("({},0)", page + pages_in_a_stripe)});
    }
  }
  std::ranges::reverse(stripes_);
}

std::string Events::with_events(std::string_view rows) const {
  return fmt::format(
      "WITH interlock_taken AS MATERIALIZED ({}), events AS (SELECT * FROM interlock_taken{}) "
      "SELECT * FROM ({}\n) AS interlock_rows",
      rows, has_processed_flag_ ? " WHERE processed IS NOT TRUE" : "", query_);
}

void Events::describe_query(const std::string& table) {
  const std::string query = with_events(fmt::format("SELECT {} FROM {}", event_columns_, table));
  bool reads_events = false;
  for (const postgres::Row step : postgres_.query("EXPLAIN " + query)) {
    if (step.view(0).find("CTE Scan on interlock_taken") != std::string::npos) reads_events = true;
  }
  if (!reads_events) {
    throw Error{"the query must read its batch from `events`, or each batch would send every row"};
  }
  const postgres::Result empty = postgres_.query(query + " LIMIT 0");
  for (int index = 0; std::string & name : empty.column_names()) {
    columns_.push_back({std::move(name), source_of(PQftype(empty.native(), index++))});
  }
}

bool Events::take(const std::function<void(std::string_view)>& each_row) {
  for (; !stripes_.empty(); stripes_.pop_back()) {
    Stripe& stripe = stripes_.back();
    const postgres::Result last = postgres_.query(
        fmt::format("SELECT max(ctid) FROM (SELECT ctid FROM ONLY {} WHERE ctid > '{}' AND "
                    "ctid < '{}' LIMIT {}) AS batch",
                    stripe.table, stripe.after, stripe.end, batch_size_));
    if (last[0].is_null(0)) continue;

    const std::string after = std::exchange(stripe.after, last[0].text(0));
    postgres_.begin_copy_out(
        fmt::format("COPY ({}) TO STDOUT",
                    with_events(fmt::format(
                        "DELETE FROM ONLY {} WHERE ctid > '{}' AND ctid <= '{}' RETURNING {}",
                        stripe.table, after, stripe.after, event_columns_))));
    Spool spool;
    while (const auto line = postgres_.next_copied()) spool.write(*line);
    spool.replay(each_row);
    return true;
  }
  return false;
}

std::int64_t count_pending_events(postgres::Connection& postgres, const SyncOptions& options) {
  const std::string table = postgres.identifier(options.events);
  return postgres
      .query(
          fmt::format("SELECT count(*) FROM {}{}", table,
                      has_processed_flag(postgres, table) ? " WHERE processed IS NOT TRUE" : ""))[0]
      .integer(0);
}

}  // namespace interlock::clickhouse
