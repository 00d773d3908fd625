#include "clickhouse/mirror/target_table.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "clickhouse/client/result.hpp"
#include "support/text.hpp"

namespace interlock::clickhouse {
namespace {

constexpr std::string_view stored_heading = "\nstored as\n";

std::string comment_for(const SourceTable& source) {
  return quote_string(fmt::format("Interlock's mirror of {} in {}", source.sql, source.database));
}

std::string declaration(std::string_view name, std::string_view type) {
  return fmt::format("{} {}", quote_name(name), type);
}

std::string key_list(const SourceTable& source) {
  std::vector<std::string> names;
  for (const SourceTable::Column& column : source.key()) names.push_back(column.name);
  return quote_names(names);
}

[[noreturn]] void refuse(const Table& table, const SourceTable& source, std::string_view why) {
  throw Error{fmt::format("{} cannot mirror {}: {}", table.name.text(), source.sql, why)};
}

[[noreturn]] void refuse_key(const Table& table, const SourceTable& source, std::string_view why) {
  refuse(table, source,
         fmt::format("{}. ClickHouse cannot change that, so drop the table, and make it anew with "
                     "--install",
                     why));
}

/// Merges keep the last version of each key only if all its versions meet.
void require_layout(const Table& table, const SourceTable& source,
                    const std::vector<Column>& columns) {
  const std::string arguments = fmt::format("{}, {})", version_column, deleted_column);
  const std::string_view engine =
      std::string_view{table.definition}.substr(table.definition.find(" ENGINE = ") + 1);
  const Column* version = find_column(columns, version_column);
  if (!table.engine.ends_with("ReplacingMergeTree") || version == nullptr ||
      version->type != "UInt64" || engine.find(arguments) > engine.find(" ORDER BY ")) {
    refuse(table, source,
           fmt::format("it is no ReplacingMergeTree({} with a UInt64 version. Name a table that "
                       "does not exist yet, and --install makes it",
                       arguments));
  }
  if (table.has_keyword("CONSTRAINT")) {
    refuse(table, source, "a constraint could refuse the row that stands for a deletion");
  }
  if (table.has_keyword("TTL")) {
    refuse(table, source,
           "a TTL removes what PostgreSQL still has, and deletions too, which brings their rows "
           "back. Take it off with REMOVE TTL. If the mirror is installed, then run --recopy");
  }
  sorting_order(table, source);
  for (const Token& token : tokenize(table.partition_key)) {
    if (token.is_name() && find_column(columns, token.name()) != nullptr &&
        std::ranges::count(source.key(), token.name(), &SourceTable::Column::name) == 0) {
      refuse_key(table, source,
                 fmt::format("it is partitioned by {}, which is not in the primary key",
                             in_quotes(token.name())));
    }
  }
}

/// Whether different keys stay different.
bool keeps_keys_apart(const Column& column, const SourceTable::Column& key) {
  const ColumnType actual = ColumnType::parse(column.type);
  const ColumnType fitting = ColumnType::parse(key.fitting_type());
  return actual.kind == fitting.kind && actual.scale >= fitting.scale;
}

}  // namespace

bool table_exists(const Client& client, const TableName& name) {
  return client.select({"EXISTS TABLE " + name.sql()})[0].integer(0) != 0;
}

std::string create_statement(const TableName& name, const SourceTable& source, bool is_replicated) {
  std::string columns;
  for (const SourceTable::Column& column : source.columns) {
    columns += declaration(column.name, column.fitting_type()) + ", ";
  }
  return fmt::format(
      "CREATE TABLE IF NOT EXISTS {0} ({1}{2} UInt64, {3} UInt8) ENGINE = "
      "{4}ReplacingMergeTree({2}, "
      "{3}) ORDER BY ({5}) COMMENT {6}",
      name.sql(), columns, version_column, deleted_column, is_replicated ? "Replicated" : "",
      key_list(source), comment_for(source));
}

bool was_made_for(const Table& table, const SourceTable& source) {
  return tokenize(table.definition).back().name() == tokenize(comment_for(source)).back().name();
}

std::string column_types(const Destination& destination, const SourceTable& source) {
  const std::vector<Column> columns = destination.table().columns(destination.client());
  std::string fitting;
  std::string stored{stored_heading};
  for (const SourceTable::Column& wanted : source.columns) {
    const Column* column = find_column(columns, wanted.name);
    fitting += declaration(wanted.name, wanted.fitting_type()) + '\n';
    stored += (column != nullptr ? column->type : wanted.fitting_type()) + '\n';
  }
  return fitting + stored;
}

std::string_view stored_types(std::string_view column_types) {
  return column_types.substr(std::min(column_types.rfind(stored_heading), column_types.size()));
}

std::vector<std::size_t> sorting_order(const Table& table, const SourceTable& source) {
  std::vector<std::size_t> order;
  for (const Token& token : tokenize(table.sorting_key)) {
    if (token.is(",") || token.is("(") || token.is(")")) continue;
    const auto found = std::ranges::find(source.key(), token.name(), &SourceTable::Column::name);
    order.push_back(found - source.key().begin());
  }
  std::vector<std::size_t> sorted = order;
  std::ranges::sort(sorted);
  if (order.size() != source.key_size || sorted.back() >= source.key_size ||
      std::ranges::adjacent_find(sorted) != sorted.end()) {
    refuse_key(table, source,
               fmt::format("it is sorted by ({}), and not by the primary key ({})",
                           table.sorting_key, key_list(source)));
  }
  return order;
}

std::vector<SourceTable::Column> missing_columns(const Destination& destination,
                                                 const SourceTable& source,
                                                 std::string_view earlier_types) {
  const Table& table = destination.table();
  const std::vector<Column> columns = table.columns(destination.client());
  require_layout(table, source, columns);
  const std::vector<SourceColumn> filled = row_columns(source);
  for (const Column& column : columns) {
    if (!column.kind.empty() || std::ranges::count(filled, column.name, &SourceColumn::name) > 0) {
      continue;
    }
    refuse(table, source,
           fmt::format("nothing fills its column {0}. If that was renamed, run ALTER TABLE {1} "
                       "RENAME COLUMN {0} TO its new name. If it was dropped or is excluded, run: "
                       "ALTER TABLE {1} DROP COLUMN {0}",
                       quote_name(column.name), table.name.sql()));
  }

  std::vector<SourceTable::Column> missing;
  const std::vector<std::string_view> earlier = split(earlier_types, '\n');
  for (std::size_t index = 0; index < source.columns.size(); ++index) {
    const SourceTable::Column& wanted = source.columns[index];
    const Column* column = find_column(columns, wanted.name);
    if (column == nullptr) {
      missing.push_back(wanted);
      continue;
    }
    if (!column->is_insertable()) {
      refuse(table, source,
             fmt::format("its column {} is {}, so it cannot take the values of the source's. Drop "
                         "or rename it, or list it under `exclude`",
                         quote_name(column->name), column->kind));
    }
    // A type that somebody chose stays, and each value is checked against it.
    const bool is_outdated =
        std::ranges::count(earlier, declaration(column->name, column->type)) > 0 &&
        column->type != wanted.fitting_type() && column->type != wanted.fitting_type(true);
    const std::string mismatch =
        fmt::format("its column {} is {}, and should {}be {}", quote_name(column->name),
                    column->type, earlier_types.empty() ? "" : "now ", wanted.fitting_type());
    if (index < source.key_size && (is_outdated || !keeps_keys_apart(*column, wanted))) {
      refuse_key(table, source, mismatch);
    }
    if (is_outdated) {
      refuse(
          table, source,
          fmt::format(
              "{0}. Its values are copied again, so fix that with: ALTER TABLE {1} DROP COLUMN {2}",
              mismatch, table.name.sql(), quote_name(column->name)));
    }
  }
  return missing;
}

void add_column(const Destination& destination, const SourceTable::Column& column) {
  const std::string statement =
      fmt::format("ALTER TABLE {} ADD COLUMN IF NOT EXISTS {}", destination.table().name.sql(),
                  declaration(column.name, column.fitting_type()));
  try {
    destination.client().execute({statement});
  } catch (const Refused& refusal) {
    throw Error{
        fmt::format("the new column {} could not be added ({}). List it under `exclude`, "
                    "or run: {}",
                    column.sql, refusal.what(), statement)};
  }
}

std::optional<std::string> overcounting_warning(const Destination& destination) {
  std::vector<std::string> views;
  for (const Receiver& receiver : destination.receivers()) {
    if (receiver.view && receiver.source == 0) views.push_back(receiver.view->name.text());
  }
  if (views.empty()) return std::nullopt;
  return fmt::format(
      "a materialized view takes each version and each deletion of a mirrored row for a new row, "
      "so {} can be wrong until it is rebuilt",
      fmt::join(views, ", "));
}

std::vector<SourceColumn> deletion_columns(const SourceTable& source) {
  std::vector<SourceColumn> columns;
  for (const SourceTable::Column& key : source.key())
    columns.push_back({key.name, key.type.source});
  columns.push_back({version_column, {}});
  columns.push_back({deleted_column, {}});
  return columns;
}

std::vector<SourceColumn> row_columns(const SourceTable& source) {
  std::vector<SourceColumn> columns = deletion_columns(source);
  for (const SourceTable::Column& other : source.others()) {
    columns.push_back({other.name, other.type.source});
  }
  return columns;
}

std::string select_row(const SourceTable& source, std::string_view key, std::int64_t version,
                       std::string_view deleted) {
  std::string list = fmt::format("{}, '{}'::text, {}", key, version, deleted);
  for (const SourceTable::Column& other : source.others()) list += ", source." + other.sql;
  return list;
}

}  // namespace interlock::clickhouse
