#include "clickhouse/values/field.hpp"

#include <algorithm>
#include <optional>

#include <fmt/format.h>

#include "clickhouse/values/escapes.hpp"
#include "clickhouse/values/scalars.hpp"
#include "support/text.hpp"

namespace interlock::clickhouse {
namespace {

using Kind = ColumnType::Kind;
constexpr auto npos = std::string_view::npos;

[[noreturn]] void refuse(const ColumnType& type, std::string_view text) {
  throw Misfit{fmt::format("{} does not fit {}", in_quotes(text), type.text)};
}

bool is_composite(const ColumnType& type) {
  return type.kind == Kind::array || type.kind == Kind::tuple || type.kind == Kind::map;
}

/// Whether ClickHouse writes it in quotes, inside another value.
bool is_quoted(const ColumnType& type) {
  return !is_composite(type) && type.kind != Kind::boolean && type.kind != Kind::integer &&
         type.kind != Kind::decimal && type.kind != Kind::floating;
}

/// Such as the postal code 00501, which is not the number 501.
bool loses_leading_zeros(const ColumnType& type, std::string_view text) {
  if (type.kind != Kind::integer && type.kind != Kind::decimal && type.kind != Kind::floating)
    return false;
  if (!take(text, '-')) take(text, '+');
  return take(text, '0') && !take_digits(text).empty();
}

bool fits_with_microseconds(ColumnType type, std::string_view text) {
  type.scale = 6;
  std::string unused;
  return type.kind == Kind::date_time ? append_date_time(type, text, unused)
                                      : type.kind == Kind::time && append_time(type, text, unused);
}

/// Writes values in ClickHouse's spelling, having checked each part against its type.
class Writer {
 public:
  explicit Writer(std::string& out) : out_{out} {}

  void field(const ColumnType& type, SourceType source, std::string_view escaped) {
    if (escaped == "\\N") return null(type, escaped);
    if (escaped.find('\\') == npos) return value(type, source, escaped);
    const std::optional<std::string> text = without_escapes(escaped);
    if (!text) refuse(type, escaped);
    value(type, source, *text);
  }

  /// `text` is all of one value, without quotes or escapes.
  void value(const ColumnType& type, SourceType source, std::string_view text) {
    if (!is_composite(type)) {
      if (scalar(type, source, text)) return;
      if (source.kind == SourceType::Kind::time && fits_with_microseconds(type, text)) {
        throw TooPrecise{fmt::format("{} cannot hold the fraction of a second in {}", type.text,
                                     in_quotes(text))};
      }
      refuse(type, text);
    }
    std::string_view rest = text;
    if (type.kind == Kind::array && rest.starts_with('{')) {
      postgres_array(type, source, rest);
    } else if (source.kind == SourceType::Kind::record) {
      postgres_record(type, rest);
    } else {
      literal(type, rest);
    }
    if (!rest.empty()) refuse(type, text);
  }

 private:
  void null(const ColumnType& type, std::string_view spelling) {
    if (!type.is_nullable) throw Misfit{"NULL does not fit " + type.text};
    out_ += spelling;
  }

  void element(const ColumnType& type, SourceType source, std::string_view text) {
    if (is_quoted(type)) out_ += '\'';
    value(type, source, text);
    if (is_quoted(type)) out_ += '\'';
  }

  bool scalar(const ColumnType& type, SourceType source, std::string_view text) {
    if (source.kind == SourceType::Kind::bytes) {
      const std::optional<std::string> bytes = bytes_of(text);
      return bytes && scalar(type, {}, *bytes);
    }
    if (loses_leading_zeros(type, text)) return false;
    switch (type.kind) {
      case Kind::boolean:
        return append_boolean(text, out_);
      case Kind::integer:
        return append_integer(type, text, out_);
      case Kind::decimal:
        return append_decimal(type, text, out_);
      case Kind::floating:
        return append_float(type, text, out_);
      case Kind::date:
      case Kind::date_time:
        return append_date_time(type, text, out_);
      case Kind::time:
        return append_time(type, text, out_);
      case Kind::uuid:
        return append_uuid(text, out_);
      case Kind::ipv4:
      case Kind::ipv6:
        return append_address(type, text, out_);
      case Kind::enumeration:
        return enum_name(type, source, text);
      case Kind::json: {
        std::string json;
        const bool fits = append_json(text, json);
        append_escaped(json, out_);
        return fits;
      }
      default:
        append_escaped(text, out_);
        return type.kind != Kind::fixed_string || text.size() == type.size;
    }
  }

  bool enum_name(const ColumnType& type, SourceType source, std::string_view text) {
    const auto found = std::ranges::find_if(type.names, [&](const auto& each) {
      return text == (source.kind == SourceType::Kind::integer ? each.second : each.first);
    });
    if (found != type.names.end()) append_escaped(found->first, out_);
    return found != type.names.end();
  }

  /// Reads between `brackets`, and calls `each` with the type of one element after another.
  template <class Each>
  void list(const ColumnType& type, std::string_view brackets, char delimiter,
            std::string_view& rest, const Each& each) {
    const std::string_view whole = rest;
    const bool is_tuple = type.kind == Kind::tuple;
    const std::string_view own = brackets_of(type);
    if (!take(rest, brackets[0])) refuse(type, whole);
    out_ += own[0];
    for (std::size_t index = 0;; ++index) {
      const bool is_key_done = type.kind == Kind::map && index % 2 == 1;
      const bool may_end = is_tuple ? index == type.elements.size() : !is_key_done;
      if (may_end && take(rest, brackets[1])) break;
      if (is_tuple && may_end) refuse(type, whole);
      if (index > 0 && !take(rest, is_key_done ? ':' : delimiter)) refuse(type, whole);
      if (index > 0) out_ += is_key_done ? ':' : ',';
      each(type.elements[index % type.elements.size()]);
    }
    out_ += own[1];
  }

  static std::string_view brackets_of(const ColumnType& type) {
    return type.kind == Kind::array ? "[]" : type.kind == Kind::map ? "{}" : "()";
  }

  /// An element of an array or a field of a record, in PostgreSQL's spelling.
  void postgres_element(const ColumnType& type, SourceType source, std::string_view ends,
                        std::string_view null_spelling, std::string_view& rest) {
    const bool has_quotes = take(rest, '"');
    const std::string_view stops = has_quotes ? "\"" : ends;
    std::string text;
    for (; !rest.empty(); rest.remove_prefix(1)) {
      const bool is_escape = rest[0] == '\\' || (has_quotes && rest.starts_with("\"\""));
      if (is_escape && rest.size() > 1) rest.remove_prefix(1);
      if (!is_escape && stops.find(rest[0]) != npos) break;
      text += rest[0];
    }
    if (has_quotes) take(rest, '"');
    if (!has_quotes && text == null_spelling) return null(type, "NULL");
    // PostgreSQL would have quoted it, so this text is something else, such as JSON.
    if (!has_quotes && text.find_first_of("\" ") != npos) refuse(type, text);
    element(type, source, text);
  }

  void postgres_array(const ColumnType& type, SourceType source, std::string_view& rest) {
    const std::string ends{source.delimiter, '}'};
    list(type, "{}", source.delimiter, rest, [&](const ColumnType& inner) {
      if (!rest.starts_with('{')) return postgres_element(inner, source, ends, "NULL", rest);
      if (inner.kind != Kind::array) throw Misfit{"an array does not fit " + inner.text};
      postgres_array(inner, source, rest);
    });
  }

  void postgres_record(const ColumnType& type, std::string_view& rest) {
    if (type.kind != Kind::tuple) refuse(type, rest);
    list(type, "()", ',', rest,
         [&](const ColumnType& inner) { postgres_element(inner, {}, ",)", "", rest); });
  }

  /// From after its opening quote.
  static std::string take_string(const ColumnType& type, std::string_view& rest) {
    std::string text;
    while (!take(rest, '\'') || rest.starts_with('\'')) {
      const std::optional<char> byte = rest.empty() ? std::nullopt : take_byte(rest);
      if (!byte) refuse(type, text);
      text += *byte;
    }
    return text;
  }

  /// A value in ClickHouse's own spelling.
  void literal(const ColumnType& type, std::string_view& rest) {
    const auto skip_spaces = [&] {
      rest.remove_prefix(std::min(rest.find_first_not_of(" \t\r\n"), rest.size()));
    };
    skip_spaces();
    const std::string_view word = rest.substr(0, rest.find_first_of(",:]}) \t\r\n"));
    if (word == "NULL" || word == "null") {
      rest.remove_prefix(word.size());
      null(type, "NULL");
    } else if (is_composite(type)) {
      list(type, brackets_of(type), ',', rest, [&](const auto& inner) { literal(inner, rest); });
    } else if (take(rest, '\'')) {
      element(type, {}, take_string(type, rest));
    } else {
      if (word.empty() || (is_quoted(type) && type.kind != Kind::opaque)) refuse(type, rest);
      rest.remove_prefix(word.size());
      value(type, {}, word);
    }
    skip_spaces();
  }

  std::string& out_;
};

}  // namespace

void Field::convert(std::string_view copied, std::string& out) const {
  if (type_.kind == Kind::string && source_.kind != SourceType::Kind::bytes && copied != "\\N") {
    out += copied;  // The two formats escape alike.
  } else {
    Writer{out}.field(type_, source_, copied);
  }
}

void Field::normalize(std::string_view field, std::string& out) const {
  // TabSeparated escapes only the strings inside such a value, where COPY escapes all of it again.
  if (is_composite(type_) && field != "\\N") return Writer{out}.value(type_, {}, field);
  Writer{out}.field(type_, {}, field);
}

}  // namespace interlock::clickhouse
