#include "clickhouse/mirror/source_table.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "support/digest.hpp"
#include "support/spelling.hpp"
#include "support/text.hpp"

namespace interlock::clickhouse {
namespace {

constexpr const char* select_table = R"(
  SELECT pg_class.oid, format('%s.%I', relnamespace::regnamespace, relname), current_database(),
    relowner::regrole, pg_has_role(relowner, 'USAGE'),
    CASE WHEN relkind NOT IN ('r', 'p') THEN 'it is not a table'
      WHEN conkey IS NULL THEN 'it has no primary key'
      WHEN condeferrable THEN 'its primary key is deferrable'
      WHEN relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = pg_class.oid)
        THEN 'other tables inherit from it, and its primary key does not cover their rows'
      WHEN row_security_active(pg_class.oid)
        THEN 'row security may hide some of its rows; give the role BYPASSRLS' END
  FROM pg_class LEFT JOIN pg_constraint ON conrelid = pg_class.oid AND contype = 'p'
  WHERE pg_class.oid = to_regclass($1))";

constexpr const char* select_columns = R"(
  SELECT attname, quote_ident(attname), NOT attnotnull, atttypid, atttypmod, attnum,
    attnum = ANY (conkey), coalesce(collisdeterministic, true)
  FROM pg_attribute JOIN pg_constraint ON conrelid = attrelid AND contype = 'p'
  LEFT JOIN pg_collation ON pg_collation.oid = attcollation
  WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped
  ORDER BY array_position(conkey, attnum), attnum)";

std::string decimal_type(std::int64_t modifier) {
  const std::int64_t precision = (modifier - 4) >> 16;
  const std::int64_t scale = (modifier - 4) & 0xffff;
  if (modifier < 0) return "Decimal(76, 38)";
  if (precision > 76 || scale > precision) return "String";
  return fmt::format("Decimal({}, {})", precision, scale);
}

std::string scalar_type(const PostgresType& type) {
  static const std::map<std::string_view, const char*> types{
      {"bool", "Bool"},
      {"int2", "Int16"},
      {"int4", "Int32"},
      {"int8", "Int64"},
      {"float4", "Float32"},
      {"float8", "Float64"},
      {"date", "Date32"},
      {"timestamp", "DateTime64(6, 'UTC')"},
      {"timestamptz", "DateTime64(6, 'UTC')"},
      {"uuid", "UUID"}};
  if (type.name == "numeric") return decimal_type(type.modifier);
  return types.contains(type.name) ? types.at(type.name) : "String";
}

/// Whether values that PostgreSQL takes for one key are printed alike, and so are one key in
/// ClickHouse too.
bool is_printed_one_way(const PostgresType& type) {
  static const Names always{"bool",    "int2", "int4",      "int8",        "uuid", "text",
                            "varchar", "date", "timestamp", "timestamptz", "time", "bytea",
                            "enum",    "inet", "cidr",      "macaddr"};
  const bool is_padded = (type.name == "numeric" || type.name == "bpchar") && type.modifier >= 0;
  return !type.is_array && (always.contains(type.name) || is_padded);
}

[[noreturn]] void refuse(const SourceTable& table, std::string_view why) {
  throw Error{fmt::format("{} cannot be mirrored: {}", table.sql, why)};
}

void read_columns(postgres::Connection& postgres, SourceTable& table, Names excluded) {
  const postgres::Result rows = postgres.query(select_columns, table.oid);
  std::vector<std::int64_t> oids;
  std::vector<std::int64_t> modifiers;
  Names names;
  for (const postgres::Row row : rows) {
    names.insert(row.text(0));
    oids.push_back(row.integer(3));
    modifiers.push_back(row.integer(4));
  }
  const std::vector<PostgresType> types = PostgresType::of(postgres, oids, modifiers);
  for (std::size_t index = 0; index < rows.size(); ++index) {
    const postgres::Row row = rows[index];
    const SourceTable::Column column{row.text(0), row.text(1), row.boolean(2), types.at(index)};
    const bool is_key = row.boolean(6);
    if (excluded.erase(column.name) > 0) {
      if (is_key) refuse(table, "`exclude` names a part of its primary key, " + column.sql);
      continue;
    }
    if (column.name == version_column || column.name == deleted_column) {
      refuse(table, fmt::format("a mirror needs the name {} itself; list that column under "
                                "`exclude`",
                                column.name));
    }
    if (is_key && !(is_printed_one_way(column.type) && row.boolean(7))) {
      refuse(table,
             fmt::format("its key {}, of the type {}{}, can take two spellings for one value",
                         column.sql, column.type.sql, column.type.is_array ? "[]" : ""));
    }
    table.key_size += is_key ? 1 : 0;
    table.shape += fmt::format("{} {} {}\n", row.view(5), column.sql, column.type.signature);
    table.columns.push_back(column);
  }
  table.shape = sha256_hex(table.shape);
  if (excluded.empty()) return;
  refuse(table, fmt::format("`exclude` names {}, which it does not have{}",
                            in_quotes(*excluded.begin()), did_you_mean(*excluded.begin(), names)));
}

}  // namespace

// ClickHouse has no Nullable(Array), but a Variant can be NULL. It also takes arrays named `a.b`
// and `a.c` for one Nested column, whose lengths have to agree.
std::string SourceTable::Column::fitting_type(bool with_null) const {
  const std::string scalar = scalar_type(type);
  if (!type.is_array) return with_null ? fmt::format("Nullable({})", scalar) : scalar;
  const std::string array = fmt::format("Array(Nullable({}))", scalar);
  const bool is_variant = with_null || name.find('.') != std::string::npos;
  return is_variant ? fmt::format("Variant({})", array) : array;
}

SourceTable SourceTable::read(postgres::Connection& postgres, const SyncOptions& options) {
  const std::string name = postgres.identifier(options.mirror);
  const postgres::Result found = postgres.query(select_table, name);
  if (found.empty()) throw Error{"PostgreSQL has no table " + printable(name)};
  const postgres::Row row = found[0];
  SourceTable table{row.integer(0), row.text(1), row.text(2), row.text(3), row.boolean(4)};
  if (!row.is_null(5)) refuse(table, row.view(5));
  read_columns(postgres, table, {options.exclude.begin(), options.exclude.end()});
  return table;
}

}  // namespace interlock::clickhouse
