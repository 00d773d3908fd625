#pragma once

// What PostgreSQL remembers of a mirror. Change it only while holding the mirror's lock.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "clickhouse/mirror/capture.hpp"

namespace interlock::clickhouse {

struct MirrorState {
  static std::optional<MirrorState> load(postgres::Connection& postgres, const std::string& sync);
  void save(postgres::Connection& postgres) const;
  void erase(postgres::Connection& postgres) const;

  std::string sync;
  std::string key_definition;
  /// The ClickHouse table's name, and which table of that name it is.
  std::string target;
  std::string target_identity;
  /// A line for each column of the source, with the ClickHouse type that fitted it last, and
  /// then the types that those columns had in ClickHouse.
  std::string column_types{};
  /// That of the source when the last whole copy began.
  std::string shape{};
  /// Until that copy has ended, its first version. Rows with an earlier one are then removed.
  std::optional<std::int64_t> sweep_below{};
};

/// How far each relation has been copied. A copy goes by pages, and needs no snapshot: a row that
/// moves to another page has an event.
class Copies {
 public:
  struct Step {
    /// Quoted for SQL.
    std::string relation;
    std::int64_t first_page = 0;
    std::int64_t end_page = 0;
  };

  Copies(postgres::Connection& postgres, std::string sync)
      : postgres_{postgres}, sync_{std::move(sync)} {}

  /// Whether what was copied still holds, given the relations as they are now.
  bool is_valid_for(const std::vector<Relation>& relations) const;
  /// Those that it does not know yet are copied from their start.
  void add(const std::vector<Relation>& relations) const;
  void clear() const;

  /// Counts the next pages as copied, in the caller's transaction.
  std::optional<Step> take(std::int64_t rows) const;
  /// An estimate, which with `from_the_start` ignores what has been copied. Nothing if no page is
  /// left.
  std::optional<std::int64_t> rows_left(const std::vector<Relation>& relations,
                                        bool from_the_start) const;

 private:
  postgres::Connection& postgres_;
  std::string sync_;
};

}  // namespace interlock::clickhouse
