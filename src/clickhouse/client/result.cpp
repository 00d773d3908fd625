// Values on their way to ClickHouse and back.

#include "clickhouse/client/result.hpp"

#include <fmt/format.h>

#include "clickhouse/client/sql.hpp"
#include "support/text.hpp"
#include "support/time.hpp"

namespace interlock::clickhouse {

Parameter::Parameter(std::string_view text) : text_{escape(text)}, element_{quote_string(text)} {}

Parameter::Parameter(double number) : text_{fmt::format("{}", number)}, element_{text_} {}

Parameter::Parameter(Time time) : Parameter{epoch_seconds(time)} {}

const std::string& Row::text(std::size_t column) const {
  if (column >= values.size()) throw Error{fmt::format("the row has no column {}", column)};
  if (!values[column]) throw Error{fmt::format("column {} of the row is NULL", column)};
  return *values[column];
}

std::int64_t Row::integer(std::size_t column) const {
  if (const auto number = parse_number<std::int64_t>(text(column))) return *number;
  throw Error{fmt::format("expected an integer from ClickHouse, not {}", in_quotes(text(column)))};
}

const Row& Result::operator[](std::size_t index) const {
  if (index >= rows.size()) throw Error{fmt::format("ClickHouse's answer has no row {}", index)};
  return rows[index];
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  for (std::size_t end = 0; (end = text.find(separator)) != std::string_view::npos;) {
    pieces.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  pieces.push_back(text);
  return pieces;
}

Result parse_result(std::string_view text) {
  Result result;
  if (text.empty()) return result;
  if (text.ends_with('\n')) text.remove_suffix(1);
  for (const std::string_view line : split(text, '\n')) {
    const std::vector<std::string_view> fields = split(line, '\t');
    if (result.columns.empty()) {
      for (const std::string_view name : fields) result.columns.push_back(unescape(name));
      continue;
    }
    if (fields.size() != result.columns.size()) {
      throw Error{fmt::format("expected a row from ClickHouse, not {}", in_quotes(line))};
    }
    Row& row = result.rows.emplace_back();
    for (const std::string_view field : fields) {
      row.values.push_back(field == "\\N" ? std::nullopt : std::optional{unescape(field)});
    }
  }
  return result;
}

}  // namespace interlock::clickhouse
