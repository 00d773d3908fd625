#include "clickhouse/sync/destination.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include <fmt/format.h>

#include "clickhouse/scratch.hpp"
#include "support/digest.hpp"
#include "support/spelling.hpp"
#include "support/text.hpp"

namespace interlock::clickhouse {
namespace {

constexpr std::int64_t least_window = 100;

Query insert_into(std::string_view table, std::string_view columns) {
  return {fmt::format("INSERT INTO {} ({}) FORMAT TabSeparated", table, columns),
          {},
          {{"async_insert", "0"},
           {"materialized_views_ignore_errors", "0"},
           {"date_time_input_format", "best_effort"},
           {"precise_float_parsing", "1"},
           {"input_format_null_as_default", "0"},
           {"input_format_tsv_detect_header", "0"},
           {"input_format_allow_errors_num", "0"},
           {"input_format_allow_errors_ratio", "0"}}};
}

/// Whether the error is about a value, and not about the server or the statement.
bool blames_a_row(const Refused& refusal) {
  // Parsing, ranges and conversions; constraints and throwIf; division by zero.
  constexpr std::array codes{6,   25,  26,  27,  32,  33,  36,  38,  41,  53,
                             69,  70,  72,  117, 130, 131, 153, 190, 321, 349,
                             376, 395, 407, 441, 467, 469, 675, 676, 691};
  return std::ranges::count(codes, refusal.code()) > 0;
}

/// Whether rows can fail on the table's keys: in an expression, or by touching many partitions.
bool has_fallible_keys(const Table& table) {
  return !table.partition_key.empty() ||
         std::ranges::any_of(tokenize(table.sorting_key), [](const Token& token) {
           return token.kind == Token::Kind::symbol && !token.is(",");
         });
}

std::string sorting_expressions(const Table& table) {
  std::string list = table.sorting_key;
  for (const Token& token : tokenize(table.sorting_key)) {
    if (token.text == "DESC") list.replace(token.text.data() - table.sorting_key.data(), 4, 4, ' ');
  }
  return list;
}

}  // namespace

Destination::Destination(const Client& client, const TableName& name)
    : client_{client}, table_{Table::read(client, name)}, window_{std::numeric_limits<int>::max()} {
  std::vector<std::string> fixes;
  check(table_, fixes, 0);
  if (fixes.empty()) return;
  throw Error{fmt::format(
      "{} cannot be synced exactly once, because a batch that is sent again would count twice. "
      "Fix that with: {};",
      table_.name.text(), fmt::join(fixes, "; "))};
}

void Destination::check(const Table& table, std::vector<std::string>& fixes, int depth) {
  if (depth > 20) throw Error{fmt::format("the views behind {} form a loop", table_.name.text())};
  if (table.engine.ends_with("MergeTree")) {
    const bool is_local =
        !table.engine.starts_with("Replicated") && !table.engine.starts_with("Shared");
    const std::string key =
        fmt::format("{}replicated_deduplication_window", is_local ? "non_" : "");
    std::optional<std::int64_t> window = table.setting(key);
    if (!window) {
      window = client_
                   .select({"SELECT value FROM system.merge_tree_settings WHERE name = " +
                            quote_string(key)})[0]
                   .integer(0);
    }
    window_ = std::min(window_, *window);
    if (*window < least_window) {
      fixes.push_back(
          fmt::format("ALTER TABLE {} MODIFY SETTING {} = 10000", table.name.sql(), key));
    }
  } else if (table.engine != "Null") {
    throw Error{
        fmt::format("{} cannot be synced exactly once: {} has the engine {}, which does not "
                    "deduplicate inserts",
                    table_.name.text(), table.name.text(), table.engine)};
  }
  for (const TableName& view : table.views) {
    // A rebuild's shadow writes to a copy of a target that is checked anyway.
    if (is_scratch(view)) continue;
    check(Table::read(client_, Table::read(client_, view).target()), fixes, depth + 1);
  }
}

void Destination::send(std::string_view token, std::string_view columns,
                       std::string_view rows) const {
  Query query = insert_into(table_.name.sql(), columns);
  query.settings.insert({{"insert_deduplicate", "1"},
                         {"insert_deduplication_token", std::string{token}},
                         {"deduplicate_blocks_in_dependent_materialized_views", "1"},
                         {"max_partitions_per_insert_block", std::to_string(most_partitions())}});
  client_.insert(query, rows);
}

Fitting::Fitting(const Client& client, const Destination& destination,
                 const std::vector<SourceColumn>& columns)
    : client_{client},
      table_{destination.table()},
      most_partitions_{destination.most_partitions()},
      needs_probe_{table_.has_keyword("CONSTRAINT") || has_fallible_keys(table_)} {
  std::vector<Column> unfilled = table_.columns(client);
  for (const SourceColumn& source : columns) {
    const Column* column = find_column(unfilled, source.name);
    if (column == nullptr || !column->is_insertable()) {
      Names known;
      for (const Column& each : unfilled) known.insert(each.name);
      throw Error{fmt::format("the query returns {}{}, which {} does not take{}",
                              in_quotes(source.name),
                              std::ranges::count(names_, source.name) > 0 ? " a second time" : "",
                              table_.name.text(), did_you_mean(source.name, known))};
    }
    names_.push_back(source.name);
    if (!fields_.emplace_back(column->type, source.kind).is_fully_checked()) needs_probe_ = true;
    unfilled.erase(unfilled.begin() + (column - unfilled.data()));
  }
  // An expression that fills a column can fail for a row too.
  if (std::ranges::count(unfilled, "", &Column::kind) != std::ssize(unfilled)) needs_probe_ = true;
  column_list_ = quote_names(names_);
}

std::optional<std::string> Fitting::convert(std::string_view copied, std::string& out) const {
  if (std::ranges::count(copied, '\t') + 1 != std::ssize(fields_)) {
    throw Error{"the query's columns changed during the sync; its events wait for the next run"};
  }
  const std::size_t start = out.size();
  for (std::size_t index = 0; index < fields_.size(); ++index) {
    const std::string_view field = copied.substr(0, copied.find('\t'));
    copied.remove_prefix(std::min(field.size() + 1, copied.size()));
    try {
      fields_[index].convert(field, out);
    } catch (const Misfit& misfit) {
      out.resize(start);
      return fmt::format("{}: {}", names_[index], misfit.what());
    }
    out += index + 1 < fields_.size() ? '\t' : '\n';
  }
  return std::nullopt;
}

// It parses, computes and checks as the table does, and stores nothing.
void Fitting::create_probe() {
  probe_ = "interlock_probe_" +
           sha256_hex(table_.definition + std::to_string(most_partitions_)).substr(0, 16);
  client_.execute({fmt::format("CREATE TABLE IF NOT EXISTS {} AS {} ENGINE = Null", probe_,
                               table_.name.sql())});
  if (!has_fallible_keys(table_)) return;
  client_.execute(
      {fmt::format("CREATE MATERIALIZED VIEW IF NOT EXISTS {0}_keys ENGINE = Null AS SELECT "
                   "throwIf(uniqExact({1}) > {2}, 'too many partitions') AS interlock_partitions, "
                   "sum(ignore({3})) AS interlock_order FROM {0}",
                   probe_, table_.partition_key.empty() ? "0" : table_.partition_key,
                   most_partitions_, sorting_expressions(table_))});
}

std::optional<std::string> Fitting::objection(std::string_view lines) {
  if (!needs_probe_) return std::nullopt;
  if (probe_.empty()) create_probe();
  try {
    client_.insert(insert_into(probe_, column_list_), lines);
    return std::nullopt;
  } catch (const Refused& refusal) {
    if (!blames_a_row(refusal)) throw;
    const std::string_view message = refusal.what();
    return printable(first_characters(message.substr(0, message.find('\n')), 500));
  }
}

}  // namespace interlock::clickhouse
