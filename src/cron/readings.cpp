#include "cron/readings.hpp"

#include <string>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <interlock/errors.hpp>

#include "cron/calendar.hpp"

namespace interlock::cron {
namespace {

using Items = std::vector<std::string>;

/// Such as `1,3,10-20`. With a `sign` the numbers count backward, so they make no ranges.
void add_numbers(Items& items, const Selection& selection, std::string_view sign = "") {
  for (std::size_t first = 0; first < selection.size(); ++first) {
    if (!selection[first]) continue;
    std::size_t last = first;
    while (sign.empty() && last + 1 < selection.size() && selection[last + 1]) ++last;
    items.push_back(last == first ? fmt::format("{}{}", sign, first)
                                  : fmt::format("{}-{}", first, last));
    first = last;
  }
}

std::string list_of(const Selection& selection) {
  Items items;
  add_numbers(items, selection);
  return fmt::to_string(fmt::join(items, ","));
}

std::string list_of(const Weekdays& days) {
  Items items;
  for (std::size_t bit = 0; bit < days.every.size(); ++bit) {
    const std::string_view name = weekday_names.at(bit % 7);
    if (days.every[bit]) items.emplace_back(name);
    if (days.nth_from_start[bit]) items.push_back(fmt::format("{}#{}", name, bit / 7));
    if (days.nth_from_end[bit]) items.push_back(fmt::format("{}#-{}", name, bit / 7));
  }
  return fmt::to_string(fmt::join(items, ","));
}

std::string describe_days(const Fields& fields) {
  Items kinds;
  if (fields.month_days.restricted) {
    Items items;
    add_numbers(items, fields.month_days.from_start);
    add_numbers(items, fields.month_days.from_end, "-");
    kinds.push_back(fmt::format("day {} of the month", fmt::join(items, ",")));
  }
  if (fields.weekdays.restricted) kinds.push_back(list_of(fields.weekdays));
  const bool is_daily =
      kinds.empty() || (fields.weekdays.restricted && fields.weekdays.every.count() == 7);
  std::string days = is_daily ? "every day" : fmt::to_string(fmt::join(kinds, " and on "));
  return fields.months.count() == 12 ? days : days + " in month " + list_of(fields.months);
}

bool select_same_days(const Fields& left, const Fields& right) {
  if (describe_days(left) == describe_days(right)) return true;
  // These years have every month in each of its lengths, beginning on each weekday.
  for (cctz::civil_day day{2000}; day.year() < 2028; ++day) {
    const auto selects = [&](const Fields& fields) {
      return fields.months[static_cast<std::size_t>(day.month())] && selects_day(fields, day);
    };
    if (selects(left) != selects(right)) return false;
  }
  return true;
}

[[noreturn]] void refuse(std::string_view sidekiq_cron, std::string_view usual) {
  throw ConfigError{fmt::format(
      "sidekiq-cron fires it {}, and other crons {}; write out the one that you mean, in two "
      "entries if need be",
      sidekiq_cron, usual)};
}

}  // namespace

void require_same_reading(const Fields& sidekiq_cron, const Fields& usual) {
  for (const auto& [unit, field] : {std::pair{"second", &Fields::seconds},
                                    {"minute", &Fields::minutes},
                                    {"hour", &Fields::hours}}) {
    if (sidekiq_cron.*field == usual.*field) continue;
    refuse(fmt::format("at {} {}", unit, list_of(sidekiq_cron.*field)),
           fmt::format("at {} {}", unit, list_of(usual.*field)));
  }
  if (!select_same_days(sidekiq_cron, usual)) {
    refuse("on " + describe_days(sidekiq_cron), "on " + describe_days(usual));
  }
}

}  // namespace interlock::cron
