#pragma once

#include <initializer_list>
#include <optional>
#include <set>
#include <string>
#include <string_view>

namespace interlock {

using Names = std::set<std::string, std::less<>>;

/// The known name that `name` most likely stands for, if any is close.
std::optional<std::string> nearest_name(std::string_view name, const Names& known);

/// `; did you mean "NAME"?`, or nothing.
std::string did_you_mean(std::string_view name, const Names& known);

/// The position of `word`, in any letter case, among the choices. Throws ConfigError.
std::size_t choose(std::string_view word, std::initializer_list<std::string_view> choices);

}  // namespace interlock
