#pragma once

// What a migration's statement does, as far as its words tell.

#include <optional>
#include <string>
#include <string_view>

#include "clickhouse/client/catalog.hpp"
#include "support/spelling.hpp"

namespace interlock::clickhouse {

struct StatementShape {
  /// Throws Error if it cannot be read. A table without a database is in `database`.
  static StatementShape of(std::string_view sql, const std::string& database);

  /// Whether it has certainly changed nothing, having failed like this.
  bool had_no_effect(const Error& cause) const;

  /// Its first word, in lower case.
  std::string verb;
  /// What an INSERT, ALTER TABLE, DELETE or UPDATE changes.
  std::optional<TableName> table{};
  /// If it reads tables, every name in it.
  Names names_read{};
  bool is_on_cluster = false;
  /// It changes nothing but its session.
  bool stays_in_session = false;
  /// It does several things, of which the first stay done if a later one fails.
  bool has_several_effects = false;
};

}  // namespace interlock::clickhouse
