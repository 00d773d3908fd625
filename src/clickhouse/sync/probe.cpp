#include "clickhouse/sync/probe.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "clickhouse/client/result.hpp"
#include "clickhouse/sync/lines.hpp"
#include "clickhouse/values/escapes.hpp"
#include "support/digest.hpp"
#include "support/text.hpp"

namespace interlock::clickhouse {
namespace {

/// Whether rows can fail on the table's keys: in an expression, or by touching many partitions.
bool has_fallible_keys(const Table& table) {
  bool follows_name = false;
  for (const Token& token : tokenize(table.sorting_key)) {
    const bool is_punctuation = token.is(",") || token.is(")") || (token.is("(") && !follows_name);
    if (!token.is_name() && !is_punctuation) return true;
    follows_name = token.is_name();
  }
  return !table.partition_key.empty();
}

/// Arrays whose names have a dot can form a Nested column, in which their lengths have to agree.
bool has_nested_arrays(const RowFormat& format) {
  for (std::size_t at = 0; at < format.names().size(); ++at) {
    const ColumnType& type = format.fields()[at].type();
    if (type.text.starts_with("Array(") && format.names()[at].find('.') != std::string::npos)
      return true;
  }
  return false;
}

std::string sorting_expressions(const Table& table) {
  std::string list = table.sorting_key;
  for (const Token& token : tokenize(table.sorting_key)) {
    if (token.text == "DESC") list.replace(token.text.data() - table.sorting_key.data(), 4, 4, ' ');
  }
  return list;
}

/// It parses, computes and checks as the table does, and stores nothing. Returns its name.
std::string create_probe_table(const Destination& destination) {
  const Table& table = destination.table();
  const std::string limit = std::to_string(destination.most_partitions());
  std::string name = "interlock_probe_" + sha256_hex(table.definition + limit).substr(0, 16);
  destination.client().execute(
      {fmt::format("CREATE TABLE IF NOT EXISTS {} AS {} ENGINE = Null", name, table.name.sql())});
  if (!has_fallible_keys(table)) return name;
  destination.client().execute({fmt::format(
      "CREATE TABLE IF NOT EXISTS {}_sink (interlock_partitions UInt8, interlock_order UInt64) "
      "ENGINE = Null",
      name)});
  destination.client().execute(
      {fmt::format("CREATE MATERIALIZED VIEW IF NOT EXISTS {0}_keys TO {0}_sink AS SELECT "
                   "throwIf(uniqExact({1}) > {2}, 'too many partitions') AS interlock_partitions, "
                   "sum(ignore({3})) AS interlock_order FROM {0}",
                   name, table.partition_key.empty() ? "0" : table.partition_key, limit,
                   sorting_expressions(table))});
  return name;
}

}  // namespace

bool is_transient(const Refused& refusal) {
  // Timeouts, quotas, load, the network, memory, the disk, shutdown, sessions, threads and Keeper.
  constexpr std::array codes{159, 201, 202, 209, 210, 236, 241, 242,
                             243, 372, 373, 394, 439, 473, 745, 999};
  return std::ranges::count(codes, refusal.code()) > 0;
}

// An expression that fills a column can fail for a row too.
Probe::Probe(const Destination& destination, const RowFormat& format)
    : destination_{destination},
      format_{format},
      tries_inserts_{destination.table().has_keyword("CONSTRAINT") ||
                     has_fallible_keys(destination.table()) || !format.unfilled().empty() ||
                     has_nested_arrays(format)},
      reads_back_{std::ranges::any_of(
          format.fields(), [](const Field& field) { return field.type().needs_reading_back(); })} {}

std::optional<std::string> Probe::objection(std::string_view lines) {
  if (tries_inserts_ && table_.empty()) table_ = create_probe_table(destination_);
  try {
    try_insert(lines);
    return changed_value(lines);
  } catch (const Refused& refusal) {
    if (is_transient(refusal)) throw;
    // What fails without any row is no row's fault.
    try_insert("");
    changed_value("");
    const std::string_view message = refusal.what();
    return printable(first_characters(message.substr(0, message.find('\n')), 500));
  }
}

void Probe::try_insert(std::string_view lines) {
  if (!tries_inserts_) return;
  destination_.client().insert(destination_.query(insert_into(table_, format_.column_list())),
                               lines);
}

std::optional<std::string> Probe::changed_value(std::string_view lines) const {
  if (!reads_back_) return std::nullopt;
  Query query = destination_.query(
      fmt::format("SELECT * FROM format(TabSeparated, {}, {}) FORMAT TabSeparated",
                  quote_string(format_.structure()), quote_string(lines)));
  query.settings.insert({{"max_query_size", "0"}, {"max_threads", "1"}, {"log_queries", "0"}});

  std::optional<std::string> change;
  LineSplitter answer{[&](std::string_view line) {
    const std::string_view sent = lines.substr(0, lines.find('\n'));
    lines.remove_prefix(std::min(sent.size() + 1, lines.size()));
    if (change) return;
    const std::vector<std::string> before = format_.normalize_converted(sent);
    const std::vector<std::string> after = format_.normalize_printed(line);
    const auto [was, is] = std::ranges::mismatch(before, after);
    if (was == before.end()) return;
    const std::size_t index = was - before.begin();
    change = fmt::format("{}: {} would become {} in {}", format_.names()[index],
                         show_field(split(sent, '\t')[index]), show_field(split(line, '\t')[index]),
                         format_.fields()[index].type().text);
  }};
  destination_.client().stream(std::move(query),
                               [&](std::string_view piece) { answer.add(piece); });
  if (!change && !lines.empty()) return "ClickHouse does not read it as one row";
  return change;
}

}  // namespace interlock::clickhouse
