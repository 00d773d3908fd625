#include "support/spelling.hpp"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include <interlock/errors.hpp>

#include "support/text.hpp"

namespace interlock {
namespace {

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t column = 1; column < row.size(); ++column) {
      const std::size_t replaced = diagonal + (letter == to[column - 1] ? 0 : 1);
      diagonal =
          std::exchange(row[column], std::min({replaced, row[column] + 1, row[column - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::optional<std::string> nearest_name(std::string_view name, const Names& known) {
  const std::string wanted = lowercase(name.substr(0, 255));
  std::optional<std::string> nearest;
  std::size_t to_beat = std::max<std::size_t>(2, wanted.size() / 3) + 1;
  for (const std::string& candidate : known) {
    const std::string lower = lowercase(candidate);
    // Leaving out a class's namespace is one mistake, however long the namespace.
    const std::size_t distance = lower.ends_with("::" + wanted) ? 1 : edit_distance(wanted, lower);
    if (distance < std::min(to_beat, wanted.size())) {
      nearest = candidate;
      to_beat = distance;
    }
  }
  return nearest;
}

std::string did_you_mean(std::string_view name, const Names& known) {
  const auto nearest = nearest_name(name, known);
  return nearest ? "; did you mean " + in_quotes(*nearest) + "?" : "";
}

std::size_t choose(std::string_view word, std::span<const std::string_view> choices) {
  // Ruby's files write a choice as a symbol.
  const auto found =
      std::ranges::find(choices, lowercase(word.substr(word.starts_with(':') ? 1 : 0)));
  if (found != choices.end()) return found - choices.begin();
  throw ConfigError{
      fmt::format("expected one of {}, not {}", fmt::join(choices, ", "), in_quotes(word))};
}

std::string count_of(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string first_few(const std::vector<std::string>& things) {
  constexpr std::size_t most = 5;
  if (things.size() <= most) return fmt::format("{}", fmt::join(things, ", "));
  return fmt::format("{} and {} more", fmt::join(things.begin(), things.begin() + most, ", "),
                     things.size() - most);
}

}  // namespace interlock
