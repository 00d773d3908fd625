#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include <interlock/clickhouse_syncs.hpp>
#include <interlock/postgres.hpp>

#include "clickhouse/sync/postgres_type.hpp"

namespace interlock::clickhouse {

inline constexpr const char* version_column = "_version";
inline constexpr const char* deleted_column = "_deleted";

/// The PostgreSQL table that a mirror follows, as its catalog describes it.
struct SourceTable {
  struct Column {
    /// The ClickHouse type that holds its values.
    std::string fitting_type(bool with_null) const;
    std::string fitting_type() const { return fitting_type(is_nullable); }

    std::string name;
    /// The name, quoted.
    std::string sql;
    bool is_nullable = false;
    PostgresType type{};
  };

  /// Takes no lock on it. Throws Error, with the reason, if it cannot be mirrored.
  static SourceTable read(postgres::Connection& postgres, const SyncOptions& options);

  std::span<const Column> key() const { return std::span{columns}.first(key_size); }
  std::span<const Column> others() const { return std::span{columns}.subspan(key_size); }

  std::int64_t oid = 0;
  /// With its schema, and quoted.
  std::string sql;
  std::string database;
  /// A role's name, quoted.
  std::string owner;
  bool is_ours = false;
  /// Those that are mirrored, with the primary key first.
  std::vector<Column> columns{};
  std::size_t key_size = 0;
  /// It changes whenever the columns do.
  std::string shape{};
};

}  // namespace interlock::clickhouse
