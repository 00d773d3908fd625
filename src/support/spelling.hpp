#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace interlock {

using Names = std::set<std::string, std::less<>>;

/// The known name that `name` most likely stands for, if any is close.
std::optional<std::string> nearest_name(std::string_view name, const Names& known);

/// `; did you mean "NAME"?`, or nothing.
std::string did_you_mean(std::string_view name, const Names& known);

/// The position of `word`, in any letter case, among the choices. Throws ConfigError.
std::size_t choose(std::string_view word, std::span<const std::string_view> choices);
inline std::size_t choose(std::string_view word, std::initializer_list<std::string_view> choices) {
  return choose(word, std::span{choices});
}

/// `1 job`, `2 jobs`.
std::string count_of(std::int64_t count, std::string_view noun);

/// `a, b, c, d, e and 7 more`.
std::string first_few(const std::vector<std::string>& things);

}  // namespace interlock
