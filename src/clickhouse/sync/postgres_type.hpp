#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <interlock/postgres.hpp>

#include "clickhouse/values/field.hpp"

namespace interlock::clickhouse {

/// What is left of a type when its domains and arrays are taken off.
struct PostgresType {
  static std::vector<PostgresType> of(postgres::Connection& postgres,
                                      const std::vector<std::int64_t>& oids,
                                      const std::vector<std::int64_t>& modifiers);
  /// Of each column of a result.
  static std::vector<PostgresType> of(postgres::Connection& postgres,
                                      const postgres::Result& result);

  SourceType source;
  /// Such as `int8`. It is `enum` for any enum, and empty for other types that are not built in.
  std::string name;
  /// -1 if it has none.
  std::int64_t modifier = -1;
  bool is_array = false;
  std::string sql;
  /// It changes with anything that changes how the values are printed.
  std::string signature;
};

}  // namespace interlock::clickhouse
