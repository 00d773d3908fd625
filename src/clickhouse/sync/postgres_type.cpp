#include "clickhouse/sync/postgres_type.hpp"

#include <libpq-fe.h>

namespace interlock::clickhouse {
namespace {

constexpr const char* innermost_types = R"(
  WITH RECURSIVE chain AS (
    SELECT place, 0 AS depth, type, modifier, false AS is_array
    FROM unnest($1::oid[], $2::int[]) WITH ORDINALITY AS given (type, modifier, place)
    UNION ALL
    SELECT place, depth + 1, CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END,
           CASE typtype WHEN 'd' THEN typtypmod ELSE modifier END, is_array OR typtype <> 'd'
    FROM chain JOIN pg_type ON oid = type WHERE typtype = 'd' OR typinput = 'array_in'::regproc
  )
  SELECT DISTINCT ON (place)
    CASE WHEN typtype = 'e' THEN 'enum' WHEN typtype = 'c' THEN 'record'
         WHEN typnamespace = 'pg_catalog'::regnamespace THEN typname ELSE '' END,
    typdelim, modifier, is_array, format_type(type, modifier),
    concat_ws(' ', type, modifier, is_array,
      CASE WHEN type = 'money'::regtype THEN current_setting('lc_monetary') END,
      (SELECT array_agg(enumlabel ORDER BY oid) FROM pg_enum WHERE enumtypid = type),
      (SELECT array_agg(attnum ORDER BY attnum) FROM pg_attribute
       WHERE attrelid = typrelid AND NOT attisdropped))
  FROM chain JOIN pg_type ON oid = type ORDER BY place, depth DESC)";

SourceType::Kind kind_of(std::string_view name) {
  if (name == "bytea") return SourceType::Kind::bytes;
  if (name == "record") return SourceType::Kind::record;
  if (name == "int2" || name == "int4" || name == "int8") return SourceType::Kind::integer;
  if (name == "timestamptz" || name == "timestamp" || name == "time") return SourceType::Kind::time;
  return SourceType::Kind::other;
}

}  // namespace

std::vector<PostgresType> PostgresType::of(postgres::Connection& postgres,
                                           const postgres::Result& result) {
  std::vector<std::int64_t> oids;
  std::vector<std::int64_t> modifiers;
  for (int column = 0; column < PQnfields(result.native()); ++column) {
    oids.push_back(PQftype(result.native(), column));
    modifiers.push_back(PQfmod(result.native(), column));
  }
  return of(postgres, oids, modifiers);
}

std::vector<PostgresType> PostgresType::of(postgres::Connection& postgres,
                                           const std::vector<std::int64_t>& oids,
                                           const std::vector<std::int64_t>& modifiers) {
  std::vector<PostgresType> types;
  for (const postgres::Row row : postgres.query(innermost_types, oids, modifiers)) {
    types.push_back({.source = {kind_of(row.view(0)), row.view(1)[0]},
                     .name = row.text(0),
                     .modifier = row.integer(2),
                     .is_array = row.boolean(3),
                     .sql = row.text(4),
                     .signature = row.text(5)});
  }
  return types;
}

}  // namespace interlock::clickhouse
