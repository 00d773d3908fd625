#include <array>
#include <cmath>

#include <fmt/format.h>

#include <interlock/arguments.hpp>
#include <interlock/errors.hpp>
#include <interlock/job.hpp>

#include "job/json.hpp"
#include "support/text.hpp"

namespace interlock::detail {
namespace {

template <class Integer>
void append_integer(std::string& out, Integer number) {
  std::array<char, 20> digits{};
  out.append(digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr);
}

// Values stay out of these messages: they reach logs, where arguments are hidden.
[[noreturn]] void refuse(const Argument& argument, std::string_view expected,
                         std::string_view got) {
  const std::string subject = argument.index == Argument::cursor
                                  ? "the cursor"
                                  : fmt::format("argument {}", argument.index + 1);
  throw ArgumentError{fmt::format("{}: expected {}, got {}", subject, expected, got)};
}

}  // namespace

void encode_string(std::string& out, std::string_view text) {
  if (text.size() > max_payload_bytes) {
    throw InvalidJob{fmt::format("cannot encode a string of {} bytes: the limit is {}", text.size(),
                                 max_payload_bytes)};
  }
  if (is_plain_ascii(text)) {
    ((out += '"') += text) += '"';
    return;
  }
  if (!job::is_utf8(text)) {
    throw InvalidJob{"cannot encode a string that is not UTF-8; use base64 for binary data"};
  }
  append_json_string(out, text);
}

void encode_integer(std::string& out, std::int64_t number) {
  append_integer(out, number);
}

void encode_integer(std::string& out, std::uint64_t number) {
  append_integer(out, number);
}

void encode_float(std::string& out, double number) {
  if (!std::isfinite(number)) throw InvalidJob{fmt::format("JSON cannot hold {}", number)};
  const std::string text = fmt::format("{}", number);
  out += text;
  // Ruby would read "1" as an Integer.
  if (job::json_type(text) == "integer") out += ".0";
}

void Argument::mismatch(std::string_view expected) const {
  refuse(*this, expected, job::json_type(json));
}

void Argument::mismatch(const std::type_info& expected, const std::exception& cause) const {
  refuse(*this, type_name(expected), fmt::format("{} ({})", job::json_type(json), cause.what()));
}

void Argument::integer_mismatch(std::int64_t lowest, std::uint64_t highest) const {
  if (job::json_type(json) != "integer") mismatch("integer");
  refuse(*this, fmt::format("integer from {} to {}", lowest, highest),
         fmt::format("integer {}", json.substr(0, 40)));
}

bool Argument::boolean() const {
  if (json != "true" && json != "false") mismatch("boolean");
  return json == "true";
}

double Argument::number() const {
  const std::optional<double> value = parse_number<double>(json);
  if (value) return *value;
  const std::string_view type = job::json_type(json);
  mismatch(type == "integer" || type == "float" ? "number in the range of a double" : "number");
}

std::string Argument::string() const {
  if (!json.starts_with('"')) mismatch("string");
  return job::unescape(json);
}

std::vector<Argument> Argument::elements() const {
  if (!json.starts_with('[')) mismatch("array");
  std::vector<Argument> found;
  for (const std::string_view element : job::split_array(json)) found.push_back({element, index});
  return found;
}

std::vector<std::pair<std::string, Argument>> Argument::members() const {
  if (!json.starts_with('{')) mismatch("object");
  std::vector<std::pair<std::string, Argument>> found;
  for (const auto& [name, value] : job::split_object(json)) {
    found.emplace_back(job::unescape({name.data() - 1, name.size() + 2}), Argument{value, index});
  }
  return found;
}

void wrong_argument_count(std::size_t given, std::size_t least, std::size_t most) {
  throw ArgumentError{fmt::format("wrong number of arguments: expected {}{}, got {}", least,
                                  least == most ? "" : fmt::format(" to {}", most), given)};
}

}  // namespace interlock::detail
