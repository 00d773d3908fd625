#include "cells/table.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "support/text.hpp"

namespace interlock::cells {

Table::Table(postgres::Connection& database, const Claimable& claimable)
    : name{database.identifier(claimable.table)},
      alias{database.identifier(claimable.table.substr(claimable.table.rfind('.') + 1))},
      key{alias + '.' + database.identifier(claimable.primary_key)},
      value{fmt::format("{}({}.{}::text)", claimable.ignore_case ? "lower" : "", alias,
                        database.identifier(claimable.column))},
      subject{fmt::format("coalesce(({}\n)::bigint, 0)", claimable.subject_id)},
      claims{fmt::format("({} <> '' AND ({}\n))", value, claimable.condition)},
      database_{database},
      claimable_{claimable} {}

std::vector<Claim> Table::select(std::string_view condition, const postgres::Parameter& parameter,
                                 std::string_view ending) const {
  const postgres::Result rows =
      database_.query(fmt::format("SELECT {}, {}, {} FROM {} WHERE {} AND {} {}", value, subject,
                                  key, name, condition, claims, ending),
                      parameter);
  std::vector<Claim> found;
  found.reserve(rows.size());
  for (const postgres::Row row : rows) {
    found.push_back({{claimable_.bucket, row.text(0)},
                     {claimable_.subject_type, row.integer(1)},
                     source_of(claimable_, row.view(2))});
  }
  return found;
}

std::vector<Claim> Table::with_ids(const std::vector<postgres::Parameter>& ids,
                                   bool for_update) const {
  if (for_update) {
    // Apart from the reading, because a row that has no claim yet must be locked too.
    database_.query(fmt::format("SELECT FROM {} WHERE {} = ANY ($1) FOR NO KEY UPDATE", name, key),
                    ids);
  }
  return select(key + " = ANY ($1)", ids);
}

std::string Table::has_value_among() const {
  // Without a cast, so that the index on a column of numbers serves too.
  const std::string column = alias + '.' + database_.identifier(claimable_.column);
  return (claimable_.ignore_case ? value : column) + " = ANY ($1)";
}

std::vector<Claim> Table::with_values(const std::vector<std::string_view>& values) const {
  return select(has_value_among(), values);
}

bool Table::has_index() const {
  const postgres::Transaction transaction{database_, "READ ONLY"};
  // Or a small table would be read whole, whatever its indexes.
  database_.script("SET LOCAL enable_seqscan = off");
  const postgres::Result plan =
      database_.query(fmt::format("EXPLAIN (FORMAT JSON) SELECT FROM {} WHERE {} AND {}", name,
                                  has_value_among(), claims),
                      std::vector<std::string>{});
  const std::string_view text = plan[0].view(0);
  const std::size_t condition = text.find("\"Index Cond\"");
  return condition != std::string_view::npos &&
         text.substr(condition, text.find('\n', condition) - condition).find("ANY") !=
             std::string_view::npos;
}

Table::Page Table::after(const std::string& source_id, std::size_t most) const {
  const bool is_integer = claimable_.key == Claimable::Key::integer;
  // As bytes, the negative integers come after the others.
  const std::string last_positive = integer_key(INT64_MAX);
  const bool in_positives = is_integer && source_id < last_positive;

  Source from{claimable_.source, source_id == last_positive ? integer_key(INT64_MIN) : source_id};
  from.id.resize(is_integer ? 8 : 16);
  const std::string condition =
      fmt::format("{} >= $1::{}{}", key, is_integer ? "bigint" : "uuid",
                  is_integer && !in_positives ? " AND " + key + " < 0" : "");
  Page page{select(condition, key_text(from), fmt::format("ORDER BY {} LIMIT {}", key, most)),
            in_positives ? last_positive : ""};
  if (page.claims.size() == most) page.through = page.claims.back().source.id;
  std::erase_if(page.claims, [&](const Claim& claim) { return claim.source.id <= source_id; });
  return page;
}

Source source_of(const Claimable& claimable, std::string_view id) {
  const bool is_integer = claimable.key == Claimable::Key::integer;
  if (const auto number = parse_number<std::int64_t>(id); number && is_integer) {
    return {claimable.source, integer_key(*number)};
  }
  if (const auto bytes = uuid_key(id); bytes && !is_integer) return {claimable.source, *bytes};
  // The key stays out of the message, which reaches logs, where arguments are hidden.
  throw Error{fmt::format("the key of {} is declared as {}, and was given as something else",
                          in_quotes(claimable.model), is_integer ? "an integer" : "a UUID")};
}

std::map<Bucket, std::vector<Claim>> holders_of(const CellState& cell,
                                                postgres::Connection& database,
                                                const std::vector<const Bucket*>& buckets) {
  std::map<Bucket, std::vector<Claim>> holders;
  for (const Claimable& claimable : cell.options.claims) {
    std::vector<std::string_view> values;
    for (const Bucket* bucket : buckets) {
      if (bucket->type == claimable.bucket) values.push_back(bucket->value);
    }
    if (values.empty()) continue;
    for (Claim& claim : Table{database, claimable}.with_values(values)) {
      std::vector<Claim>& rivals = holders[claim.bucket];
      const auto place = std::ranges::lower_bound(rivals, claim.source, {}, &Claim::source);
      // One row may hold a value in two of its columns.
      if (place == rivals.end() || place->source != claim.source) {
        rivals.insert(place, std::move(claim));
      }
    }
  }
  return holders;
}

}  // namespace interlock::cells
