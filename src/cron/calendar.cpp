#include "cron/calendar.hpp"

namespace interlock::cron {
namespace {

bool has(const Selection& selection, int value) {
  return selection[static_cast<std::size_t>(value)];
}

// The nearest second outside a month, day, hour, minute or second.
template <typename Period>
cctz::civil_second leave(Period period, Direction direction) {
  return direction == Direction::forward ? cctz::civil_second{period + 1}
                                         : cctz::civil_second{period} - 1;
}

}  // namespace

bool selects_day(const Fields& fields, cctz::civil_day day) {
  const int from_start = day.day();
  const int from_end = static_cast<int>(cctz::civil_day{cctz::civil_month{day} + 1} - day);
  const int weekday = (static_cast<int>(cctz::get_weekday(day)) + 1) % 7;  // cctz's 0 is Monday
  const auto nth_bit = [&](int position) { return ((position + 6) / 7 * 7) + weekday; };

  const bool by_date =
      has(fields.month_days.from_start, from_start) || has(fields.month_days.from_end, from_end);
  const bool by_weekday = has(fields.weekdays.every, weekday) ||
                          has(fields.weekdays.nth_from_start, nth_bit(from_start)) ||
                          has(fields.weekdays.nth_from_end, nth_bit(from_end));
  const bool either_suffices = fields.month_days.restricted && fields.weekdays.restricted;
  return either_suffices ? by_date || by_weekday : by_date && by_weekday;
}

cctz::civil_second find_match(const Fields& fields, cctz::civil_second from, Direction direction) {
  for (auto time = from;;) {
    if (!has(fields.months, time.month())) {
      time = leave(cctz::civil_month{time}, direction);
    } else if (!selects_day(fields, cctz::civil_day{time})) {
      time = leave(cctz::civil_day{time}, direction);
    } else if (!has(fields.hours, time.hour())) {
      time = leave(cctz::civil_hour{time}, direction);
    } else if (!has(fields.minutes, time.minute())) {
      time = leave(cctz::civil_minute{time}, direction);
    } else if (!has(fields.seconds, time.second())) {
      time = leave(time, direction);
    } else {
      return time;
    }
  }
}

}  // namespace interlock::cron
