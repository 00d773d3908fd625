#include "cron/fields.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <sstream>
#include <string>
#include <vector>

#include <fmt/format.h>

#include <interlock/errors.hpp>

#include "cron/readings.hpp"
#include "support/text.hpp"

namespace interlock::cron {
namespace {

constexpr std::array<std::string_view, 12> month_names{"jan", "feb", "mar", "apr", "may", "jun",
                                                       "jul", "aug", "sep", "oct", "nov", "dec"};

// The values of a field form a ring, so ranges can wrap, hour 24 is 0 and weekday 7 is Sunday.
struct Field {
  std::string_view name;
  int first;
  int count;
  int highest;
  std::string_view expected;
  std::span<const std::string_view> names;
};

constexpr Field second_field{"second", 0, 60, 59, "0-59", {}};
constexpr Field minute_field{"minute", 0, 60, 59, "0-59", {}};
constexpr Field hour_field{"hour", 0, 24, 24, "0-24", {}};
constexpr Field day_field{"day of month", 1, 31, 31, "1-31, L or -1 to -31", {}};
constexpr Field days_from_end_field{day_field.name, -31, 31, -1, day_field.expected, {}};
constexpr Field month_field{"month", 1, 12, 12, "1-12 or jan-dec", month_names};
constexpr Field weekday_field{"weekday", 0, 7, 7, "0-7 or sun-sat", weekday_names};

[[noreturn]] void refuse(const Field& field, std::string_view text, std::string_view cause) {
  throw ConfigError{fmt::format("{} {}: {}", field.name, in_quotes(text), cause)};
}

bool means_last(std::string_view text) {
  return text == "l" || text == "last";
}

// The text before and after the first `separator` that is not its first character.
std::pair<std::string_view, std::optional<std::string_view>> cut(std::string_view text,
                                                                 char separator) {
  const auto at = text.find(separator, 1);
  if (at == std::string_view::npos) return {text, std::nullopt};
  return {text.substr(0, at), text.substr(at + 1)};
}

std::optional<int> integer_between(std::string_view text, int lowest, int highest) {
  const auto value = parse_number<int>(text);
  return value && *value >= lowest && *value <= highest ? value : std::nullopt;
}

int parse_value(const Field& field, std::string_view text) {
  if (const auto name = std::ranges::find(field.names, text); name != field.names.end()) {
    return field.first + static_cast<int>(name - field.names.begin());
  }
  if (field.name == day_field.name && means_last(text)) return field.first + field.count - 1;
  if (const auto value = integer_between(text, field.first, field.highest)) return *value;
  refuse(field, text, fmt::format("expected {}", field.expected));
}

// sidekiq-cron reads an expression with the gem fugit, which parts from other crons in a few forms.
enum class Dialect : std::uint8_t { usual, fugit };

// One item of a list: `*`, `A` or `A-B`, each with an optional `/STEP`.
Selection parse_range(const Field& field, std::string_view item, Dialect dialect) {
  const auto [range, step_text] = cut(item, '/');
  const auto step = integer_between(step_text.value_or("1"), 1, field.count);
  if (!step) refuse(field, item, fmt::format("the step must be 1-{}", field.count));

  const bool is_fugit = dialect == Dialect::fugit;
  const bool is_weekday = field.name == weekday_field.name;
  int from = field.first;
  int to = field.first + field.count - 1;
  if (range != "*") {
    const auto [from_text, to_text] = cut(range, '-');
    from = parse_value(field, from_text);
    if (to_text) {
      to = parse_value(field, *to_text);
    } else if (!step_text || (is_fugit && (is_weekday || *step == 1))) {
      to = from;
    }
  }

  Selection selection;
  const bool wraps = to < from;
  if (is_fugit && wraps) {
    if (is_weekday && step_text) return selection;
    // It counts hour 24 and then hour 0 as two steps.
    if (field.name == hour_field.name && from == 24) {
      selection.set(0);
      from += *step - 1;
    }
  }
  if (wraps) to += field.count;
  for (int value = from; value <= to; value += *step) {
    const int on_ring = field.first + ((value - field.first) % field.count);
    selection.set(static_cast<std::size_t>(std::abs(on_ring)));
  }
  return selection;
}

// The items of a list in lower case, with `/N` spelled `*/N`.
std::vector<std::string> items_of(std::string_view list) {
  std::vector<std::string> items;
  std::istringstream stream{lowercase(list) + ","};
  for (std::string item; std::getline(stream, item, ',');) {
    items.push_back(item.starts_with('/') ? "*" + item : item);
  }
  return items;
}

bool is_wildcard(std::string_view item) {
  return item == "*" || item == "*/1";
}

Selection parse_list(const Field& field, std::string_view list, Dialect dialect) {
  Selection selection;
  for (const auto& item : items_of(list)) selection |= parse_range(field, item, dialect);
  return selection;
}

MonthDays parse_month_days(std::string_view list, Dialect dialect) {
  MonthDays days;
  for (const auto& item : items_of(list)) {
    if (is_wildcard(item)) days.restricted = false;
    const bool from_end = item.starts_with('-') || item.starts_with('l');
    const auto range_end = cut(cut(item, '/').first, '-').second;
    if (range_end && !means_last(*range_end) && range_end->starts_with('-') != from_end) {
      refuse(day_field, item, "a range cannot count from both ends of the month");
    }
    if (from_end) {
      days.from_end |= parse_range(days_from_end_field, item, dialect);
    } else {
      days.from_start |= parse_range(day_field, item, dialect);
    }
  }
  return days;
}

// Of several `#` for one weekday, fugit heeds only the lowest.
void keep_lowest_nth(Weekdays& days) {
  for (int weekday = 0; weekday < 7; ++weekday) {
    bool found = false;
    for (const int nth : {-5, -4, -3, -2, -1, 1, 2, 3, 4, 5}) {
      Selection& nths = nth > 0 ? days.nth_from_start : days.nth_from_end;
      const int bit = (std::abs(nth) * 7) + weekday;
      if (found) nths.reset(static_cast<std::size_t>(bit));
      found = found || nths.test(static_cast<std::size_t>(bit));
    }
  }
}

Weekdays parse_weekdays(std::string_view list, Dialect dialect) {
  Weekdays days;
  for (const auto& item : items_of(list)) {
    if (dialect == Dialect::fugit && item == "*") continue;
    if (dialect == Dialect::usual && is_wildcard(item)) days.restricted = false;
    if (item.find('%') != std::string::npos) {
      refuse(weekday_field, item, "every Nth week (%) is not supported");
    }
    const auto [day_text, nth_text] = cut(item, '#');
    if (!nth_text) {
      days.every |= parse_range(weekday_field, item, dialect);
      continue;
    }
    const int nth = means_last(*nth_text) ? -1 : integer_between(*nth_text, -5, 5).value_or(0);
    if (nth == 0) refuse(weekday_field, item, "expected 1-5, L or -1 to -5 after #");
    const int bit = (std::abs(nth) * 7) + (parse_value(weekday_field, day_text) % 7);
    (nth > 0 ? days.nth_from_start : days.nth_from_end).set(static_cast<std::size_t>(bit));
  }
  if (dialect == Dialect::usual) return days;
  keep_lowest_nth(days);
  const bool selects_none = (days.every | days.nth_from_start | days.nth_from_end).none();
  return selects_none ? parse_weekdays("*", Dialect::usual) : days;
}

// Those of the selected months that are long enough for one of these days.
Selection months_with(const Selection& days, const Selection& months) {
  Selection found;
  for (unsigned month = 1; month <= month_names.size(); ++month) {
    constexpr std::chrono::year leap_year{2000};
    const auto length = (leap_year / std::chrono::month{month} / std::chrono::last).day();
    const Selection existing{(2ULL << static_cast<unsigned>(length)) - 1};
    found[month] = months[month] && (days & existing).any();
  }
  return found;
}

Fields parse_as(std::span<const std::string_view> words, Dialect dialect) {
  const auto five = words.last<5>();
  Fields fields{
      .seconds = parse_list(second_field, words.size() == 6 ? words.front() : "0", dialect),
      .minutes = parse_list(minute_field, five[0], dialect),
      .hours = parse_list(hour_field, five[1], dialect),
      .month_days = parse_month_days(five[2], dialect),
      .months = parse_list(month_field, five[3], dialect),
      .weekdays = parse_weekdays(five[4], dialect),
      .paced = items_of(five[0]).front().starts_with('*'),
  };
  // It leaves out a listed month that is too short for the days, and that month's weekdays with it.
  if (dialect == Dialect::fugit && fields.month_days.from_end.none() &&
      std::ranges::none_of(items_of(five[3]), is_wildcard)) {
    fields.months = months_with(fields.month_days.from_start, fields.months);
  }
  return fields;
}

}  // namespace

Fields parse_fields(std::span<const std::string_view> words) {
  if (words.size() != 5 && words.size() != 6) {
    throw ConfigError{fmt::format(
        "expected 5 fields, or 6 with seconds first, then an optional time zone, but found {}",
        words.size())};
  }
  const Fields fields = parse_as(words, Dialect::usual);
  if (months_with(fields.month_days.from_start | fields.month_days.from_end, fields.months)
          .none()) {
    const auto five = words.last<5>();
    refuse(day_field, five[2], "never occurs in month " + in_quotes(five[3]));
  }
  require_same_reading(parse_as(words, Dialect::fugit), fields);
  return fields;
}

bool starts_with_weekday(std::string_view word) {
  return std::ranges::find(weekday_names, lowercase(word.substr(0, 3))) != weekday_names.end();
}

}  // namespace interlock::cron
