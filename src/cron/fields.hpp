#pragma once

#include <array>
#include <bitset>
#include <span>
#include <string_view>

namespace interlock::cron {

/// The numbers that a field selects.
using Selection = std::bitset<64>;

/// Days of the month, counted from its start (1 is the first) and from its end (1 is the last).
struct MonthDays {
  Selection from_start;
  Selection from_end;
  bool restricted = true;
};

inline constexpr std::array<std::string_view, 7> weekday_names{"sun", "mon", "tue", "wed",
                                                               "thu", "fri", "sat"};

/// Days of the week, with Sunday as 0. `mon#2` is bit `2 * 7 + 1` of `nth_from_start`.
struct Weekdays {
  Selection every;
  Selection nth_from_start;
  Selection nth_from_end;
  bool restricted = true;
};

/// What the fields of an expression select, with no notion of a time zone.
struct Fields {
  Selection seconds;
  Selection minutes;
  Selection hours;
  MonthDays month_days;
  Selection months;
  Weekdays weekdays;
  /// The minute field is `*` or `*/N`, so it gives a pace and not a time of day.
  bool paced = false;
};

/// Reads five fields, or six with seconds first. Throws ConfigError naming the field at fault, also
/// for a date that never occurs, so every result matches some day, and for fields that
/// sidekiq-cron reads otherwise than other crons do.
Fields parse_fields(std::span<const std::string_view> words);

/// Whether `word` begins with the name of a weekday, which no time zone does.
bool starts_with_weekday(std::string_view word);

}  // namespace interlock::cron
