#include "clickhouse/rebuild/split_key.hpp"

#include <algorithm>

#include "clickhouse/rebuild/unfit.hpp"
#include "job/json.hpp"

namespace interlock::clickhouse::rebuild {

SplitKey SplitKey::of(const Client& client, const Layout& source,
                      const std::optional<std::string>& configured) {
  // The versions of a row must fall into one range.
  const bool must_be_sorted = source.merging == Merging::replacing;
  const bool is_configured =
      configured && (!must_be_sorted || std::ranges::count(source.keys, *configured) > 0);
  if (is_configured || !source.keys.empty()) {
    const std::string expression = is_configured ? *configured : source.keys.front();
    const std::string type = client
                                 .select({fmt::format("DESCRIBE (SELECT {} FROM {})", expression,
                                                      source.table.name.sql())})[0]
                                 .text(1);
    // NULL and NaN fall in no range.
    const ValueType values = ValueType::parse(type);
    if (!values.is_nullable && (values.is_integer() || values.is_time() ||
                                Names{"String", "UUID", "Decimal"}.contains(values.name))) {
      return {expression, type};
    }
    if (is_configured) {
      refuse("its key {} is {}; choose an integer, a date or a string that is never NULL",
             expression, type);
    }
  }
  return {must_be_sorted ? "''" : "_partition_id", "String"};
}

std::vector<std::string> SplitKey::bounds(const Client& client, const std::string& table,
                                          std::int64_t count, std::int64_t rows_each) const {
  std::vector<std::string> values;
  if (count <= 1) return values;
  // They are sorted as they read back from text, which is how the ranges use them.
  for (const Row& row : client.select({fmt::format(
           "SELECT toString(bound) FROM (SELECT DISTINCT CAST(toString(sample[intDiv(part * "
           "length(sample), {2}) + 1]), {3}) AS bound FROM (SELECT arraySort(groupArray({0})) AS "
           "sample FROM {1} WHERE _part_offset % {4} = 0) ARRAY JOIN range(1, {2}) AS part) "
           "ORDER BY bound",
           expression, table, count, quote_string(type), rows_each / 1000 + 1)})) {
    // The bounds are kept as JSON, and leaving one out only makes a range longer.
    if (job::is_utf8(row.text(0))) values.push_back(row.text(0));
  }
  return values;
}

std::string SplitKey::range(const std::vector<std::string>& bounds, std::size_t index) const {
  const auto compare = [&](const char* sign, const std::string& bound) {
    return fmt::format("({}) {} CAST({}, {})", expression, sign, quote_string(bound),
                       quote_string(type));
  };
  return fmt::format("{} AND {}", index > 0 ? compare(">=", bounds[index - 1]) : "1",
                     index < bounds.size() ? compare("<", bounds[index]) : "1");
}

}  // namespace interlock::clickhouse::rebuild
