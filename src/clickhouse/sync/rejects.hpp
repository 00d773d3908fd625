#pragma once

// The rows that a sync has set aside, in `interlock_clickhouse_rejects`.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <interlock/postgres.hpp>

namespace interlock::clickhouse {

class Rejects {
 public:
  Rejects(postgres::Connection& postgres, std::string sync)
      : postgres_{postgres}, sync_{std::move(sync)} {}

  /// `columns` is a list for SQL. A mirror gives the row's `key`, as fields of COPY's format.
  void add(std::string_view columns, std::string_view copied, std::string_view why,
           std::optional<std::string_view> key = std::nullopt) const;
  /// 0 if there are none. A row that is refused again gets a later id.
  std::int64_t last_id() const;
  std::int64_t count() const;
  std::optional<std::string> last_reason() const;

  /// The different lists of columns that the rows have.
  std::vector<std::string> column_lists() const;
  /// Deletes some of the rows with these columns, up to that id, and returns their lines.
  postgres::Result take(std::string_view columns, std::int64_t last) const;

  /// Inserts the key of each of a mirror's rows into the table `events`.
  void copy_keys_into(const std::string& events) const;
  void forget(const std::vector<std::string>& keys, std::int64_t last) const;
  void forget_all() const;

 private:
  postgres::Connection& postgres_;
  std::string sync_;
};

}  // namespace interlock::clickhouse
