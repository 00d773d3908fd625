#include "clickhouse/migrate/substitution.hpp"

#include <algorithm>
#include <cctype>
#include <cstdlib>

#include <fmt/format.h>

#include <interlock/errors.hpp>

#include "support/text.hpp"

namespace interlock::clickhouse {
namespace {

constexpr int most_nesting = 16;

std::string name_at(std::string_view text) {
  if (text.empty() || std::isalpha(static_cast<unsigned char>(text[0])) == 0) return "";
  return {text.begin(), std::ranges::find_if(text, [](unsigned char letter) {
            return std::isalnum(letter) == 0 && letter != '_';
          })};
}

/// The length of the `${...}` that begins `text`.
std::size_t braced_length(std::string_view text) {
  int depth = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text.substr(at).starts_with("${") && ++depth > most_nesting) {
      throw Error{fmt::format("variables are nested more than {} deep", most_nesting)};
    }
    if (text[at] == '}' && --depth == 0) return at + 1;
  }
  throw Error{in_quotes(text) + " has no closing brace"};
}

/// `expression` is what stands between the braces.
std::string value_of(std::string_view expression) {
  const std::string name = name_at(expression);
  const std::string_view rest = expression.substr(name.size());
  const char* const value = std::getenv(name.c_str());
  if (!name.empty()) {
    if (rest.empty()) return value != nullptr ? value : "";
    if (rest.starts_with(":-")) {
      return value != nullptr && *value != '\0' ? value : substitute_variables(rest.substr(2));
    }
    if (rest[0] == '-') return value != nullptr ? value : substitute_variables(rest.substr(1));
    if (rest[0] == '?') {
      if (value != nullptr) return value;
      throw Error{fmt::format("{} is not set: {}", name, printable(rest.substr(1)))};
    }
  }
  throw Error{fmt::format("${{{}}} is not a supported substitution", printable(expression))};
}

}  // namespace

std::string substitute_variables(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    std::size_t length = 1;
    if (text.starts_with("$$") || text.starts_with("\\$")) {
      length = 2;
      result += '$';
    } else if (text.starts_with("\\\\")) {
      length = 2;
      result += text.substr(0, length);
    } else if (text.starts_with("${")) {
      length = braced_length(text);
      result += value_of(text.substr(2, length - 3));
    } else if (const std::string name = text[0] == '$' ? name_at(text.substr(1)) : "";
               !name.empty()) {
      length += name.size();
      result += value_of(name);
    } else {
      result += text[0];
    }
    text.remove_prefix(length);
  }
  return result;
}

}  // namespace interlock::clickhouse
