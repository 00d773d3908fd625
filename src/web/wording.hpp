#pragma once

// Numbers, times and links as the pages show them.

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <interlock/time.hpp>

#include "web/view.hpp"

namespace interlock::web {

/// `1,234,567`.
std::string grouped(std::int64_t count);
/// `1 job`, `1,200 jobs`.
std::string counted(std::int64_t count, std::string_view noun);
/// For little room: `0.25`, `12`, `1.2k`, `3.4M`.
std::string compact(double number);
/// From 0 to 100, for a meter.
std::string percent_of(std::int64_t part, std::int64_t whole);
/// With an ellipsis if that is not all of it.
std::string shortened(std::string_view text, std::size_t characters);
std::string capitalized(std::string text);
/// `Enqueued at` for `enqueued_at`, without the `_s` that marks seconds.
std::string label_of(std::string name);

/// For views/time.html: `5m ago` or `in 2h`, and the exact time.
Data moment(std::optional<Time> time);

/// Relative, so that it holds under any prefix. Empty values are left out.
std::string link(std::string_view page,
                 std::initializer_list<std::pair<std::string_view, std::string_view>> query);
std::string class_link(std::string_view name);

}  // namespace interlock::web
