#include "clickhouse/sync/row_format.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "clickhouse/client/result.hpp"
#include "support/spelling.hpp"
#include "support/text.hpp"

namespace interlock::clickhouse {
namespace {

/// ClickHouse 26.7 unescapes a Variant's field, and then the strings in its array once more. That
/// is not documented, so the server is asked.
bool unescapes_variants_twice(const Destination& destination) {
  const Query query = destination.query(fmt::format(
      "SELECT length(variantElement(v, 'Array(String)')[1]) FROM format(TabSeparated, 'v "
      "Variant(Array(String))', {})",
      quote_string(R"(['\\\\'])")));
  return destination.client().select(query)[0].integer(0) == 1;
}

}  // namespace

RowFormat::RowFormat(const Destination& destination, const std::vector<SourceColumn>& columns)
    : unfilled_{destination.table().columns(destination.client())} {
  for (const SourceColumn& source : columns) {
    const auto column = std::ranges::find(unfilled_, source.name, &Column::name);
    if (column != unfilled_.end() && !column->is_insertable()) {
      throw Error{
          fmt::format("the query returns {}, which {} does not take, because it is {} there",
                      in_quotes(source.name), destination.table().name.text(), column->kind)};
    }
    if (column == unfilled_.end()) {
      Names known;
      for (const Column& each : unfilled_) known.insert(each.name);
      throw Error{fmt::format("the query returns {}{}, which {} does not take{}",
                              in_quotes(source.name),
                              std::ranges::count(names_, source.name) > 0 ? " a second time" : "",
                              destination.table().name.text(), did_you_mean(source.name, known))};
    }
    structure_ +=
        fmt::format("{}{} {}", names_.empty() ? "" : ", ", quote_name(source.name), column->type);
    names_.push_back(source.name);
    fields_.emplace_back(column->type, source.type);
    unfilled_.erase(column);
  }
  column_list_ = quote_names(names_);
  escapes_variants_twice_ =
      std::ranges::any_of(fields_, &ColumnType::is_nullable_array, &Field::type) &&
      unescapes_variants_twice(destination);
}

bool RowFormat::is_escaped_twice(std::size_t index) const {
  return escapes_variants_twice_ && fields_[index].type().is_nullable_array();
}

const Column* RowFormat::column_without_default() const {
  const auto found = std::ranges::find(unfilled_, "", &Column::kind);
  return found == unfilled_.end() ? nullptr : &*found;
}

std::optional<std::string> RowFormat::convert(std::string_view copied, std::string& out) const {
  const std::size_t start = out.size();
  for (std::size_t index = 0; index < fields_.size(); ++index) {
    const std::size_t end = copied.find('\t');
    const bool is_last = index + 1 == fields_.size();
    if (is_last != (end == std::string_view::npos)) {
      throw Error{"a row does not have one value for each of " + column_list_};
    }
    try {
      const std::size_t field = out.size();
      fields_[index].convert(copied.substr(0, end), out);
      if (is_escaped_twice(index) && out[field] == '[') {
        out.replace(field, std::string::npos, escape(std::string_view{out}.substr(field)));
      }
    } catch (const TooPrecise& cause) {
      throw Error{fmt::format(
          "{0}: {1}, so the rows wait in PostgreSQL. Make that column a DateTime64(6) or a "
          "Time64(6). A sync of events can instead drop the fraction in its query, as with "
          "date_trunc('second', {0})",
          names_[index], cause.what())};
    } catch (const Misfit& misfit) {
      out.resize(start);
      return fmt::format("{}: {}", names_[index], misfit.what());
    }
    out += is_last ? '\n' : '\t';
    if (!is_last) copied.remove_prefix(end + 1);
  }
  return std::nullopt;
}

std::string RowFormat::normalize(std::size_t index, std::string_view field) const {
  try {
    std::string value;
    fields_.at(index).normalize(field, value);
    return value;
  } catch (const Misfit&) {
    // A sync never sends such a value, so it differs from all that do fit.
    return std::string{field};
  }
}

std::vector<std::string> RowFormat::normalize_converted(std::string_view line) const {
  std::vector<std::string> values;
  for (const std::string_view field : split(line, '\t')) {
    const bool has_more_escapes = is_escaped_twice(values.size()) && field.starts_with('[');
    values.push_back(normalize(values.size(), has_more_escapes ? unescape(field) : field));
  }
  return values;
}

std::vector<std::string> RowFormat::normalize_printed(std::string_view line) const {
  std::vector<std::string> values;
  for (const std::string_view field : split(line, '\t')) {
    values.push_back(normalize(values.size(), field));
  }
  return values;
}

}  // namespace interlock::clickhouse
