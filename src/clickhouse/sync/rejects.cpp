#include "clickhouse/sync/rejects.hpp"

#include <utility>

#include <fmt/format.h>

namespace interlock::clickhouse {

void Rejects::add(std::string_view columns, std::string_view copied, std::string_view why,
                  std::optional<std::string_view> key) const {
  postgres_.query(
      "INSERT INTO interlock_clickhouse_rejects (sync, columns, line, error, key) "
      "VALUES ($1, $2, $3, $4, $5)",
      sync_, columns, copied, why, key);
}

std::int64_t Rejects::last_id() const {
  return postgres_
      .query("SELECT coalesce(max(id), 0) FROM interlock_clickhouse_rejects WHERE sync = $1",
             sync_)[0]
      .integer(0);
}

std::int64_t Rejects::count() const {
  return postgres_
      .query("SELECT count(*) FROM interlock_clickhouse_rejects WHERE sync = $1", sync_)[0]
      .integer(0);
}

std::optional<std::string> Rejects::last_reason() const {
  const postgres::Result last = postgres_.query(
      "SELECT error FROM interlock_clickhouse_rejects WHERE sync = $1 ORDER BY id DESC LIMIT 1",
      sync_);
  return last.empty() ? std::nullopt : std::optional{last[0].text(0)};
}

std::vector<std::string> Rejects::column_lists() const {
  std::vector<std::string> lists;
  for (const postgres::Row row : postgres_.query(
           "SELECT DISTINCT columns FROM interlock_clickhouse_rejects WHERE sync = $1", sync_)) {
    lists.push_back(row.text(0));
  }
  return lists;
}

postgres::Result Rejects::take(std::string_view columns, std::int64_t last) const {
  return postgres_.query(
      "DELETE FROM interlock_clickhouse_rejects WHERE id IN (SELECT id FROM "
      "interlock_clickhouse_rejects WHERE sync = $1 AND columns = $2 AND id <= $3 ORDER BY id "
      "LIMIT 5000) RETURNING line",
      sync_, columns, last);
}

void Rejects::copy_keys_into(const std::string& events) const {
  for (std::int64_t after = 0;;) {
    const postgres::Result some = postgres_.query(
        "SELECT max(id), string_agg(key || chr(10), '') FROM (SELECT id, key FROM "
        "interlock_clickhouse_rejects WHERE sync = $1 AND id > $2 AND key IS NOT NULL ORDER BY id "
        "LIMIT 5000) AS keys",
        sync_, after);
    if (some[0].is_null(0)) return;
    after = some[0].integer(0);
    std::string keys = some[0].text(1);
    postgres_.copy_in(fmt::format("COPY {} FROM STDIN", events),
                      [&] { return std::exchange(keys, {}); });
  }
}

void Rejects::forget(const std::vector<std::string>& keys, std::int64_t last) const {
  postgres_.query(
      "DELETE FROM interlock_clickhouse_rejects WHERE sync = $1 AND id <= $2 AND key IN (SELECT "
      "unnest($3::text[]))",
      sync_, last, keys);
}

void Rejects::forget_all() const {
  postgres_.query("DELETE FROM interlock_clickhouse_rejects WHERE sync = $1 AND key IS NOT NULL",
                  sync_);
}

}  // namespace interlock::clickhouse
