#pragma once

// The ClickHouse table of a mirror.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "clickhouse/mirror/source_table.hpp"
#include "clickhouse/sync/row_format.hpp"

namespace interlock::clickhouse {

bool table_exists(const Client& client, const TableName& name);
std::string create_statement(const TableName& name, const SourceTable& source, bool is_replicated);
/// Whether it was made by that statement for this source.
bool was_made_for(const Table& table, const SourceTable& source);

/// For MirrorState.
std::string column_types(const Destination& destination, const SourceTable& source);
/// The part of that which says what types the ClickHouse table has.
std::string_view stored_types(std::string_view column_types);

/// The source's columns that the table has yet to get. Throws Error, with the remedy, if the table
/// cannot follow the source for any other reason. `earlier_types` is from MirrorState.
std::vector<SourceTable::Column> missing_columns(const Destination& destination,
                                                 const SourceTable& source,
                                                 std::string_view earlier_types);
void add_column(const Destination& destination, const SourceTable::Column& column);

/// About the materialized views that read the table, if any do.
std::optional<std::string> overcounting_warning(const Destination& destination);

/// The places in the source's key of the columns that the table is sorted by.
std::vector<std::size_t> sorting_order(const Table& table, const SourceTable& source);

/// The key, the version and whether the row is deleted.
std::vector<SourceColumn> deletion_columns(const SourceTable& source);
/// Those, and then the others.
std::vector<SourceColumn> row_columns(const SourceTable& source);
/// A list for SQL that gives such a row. `deleted` is an integer, and the others are `source`'s.
std::string select_row(const SourceTable& source, std::string_view key, std::int64_t version,
                       std::string_view deleted);

}  // namespace interlock::clickhouse
