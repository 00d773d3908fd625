#include <chrono>
#include <optional>

#include <fmt/format.h>

#include "clickhouse/values/scalars.hpp"

namespace interlock::clickhouse {
namespace {

using namespace std::chrono;

constexpr std::size_t date_length = 10;

/// Reads fields from the front of a text, and remembers whether all were there.
struct Fields {
  int number(std::size_t digits, int most) {
    int value = 0;
    for (std::size_t at = 0; at < digits && is_valid; ++at) {
      is_valid = at < rest.size() && rest[at] >= '0' && rest[at] <= '9';
      if (is_valid) value = value * 10 + (rest[at] - '0');
    }
    is_valid = is_valid && value <= most;
    if (is_valid) rest.remove_prefix(digits);
    return value;
  }

  int after(char separator, int most) {
    is_valid = is_valid && take(rest, separator);
    return number(2, most);
  }

  /// What follows the hour.
  seconds rest_of_time() {
    const minutes minute{after(':', 59)};
    has_seconds = rest.starts_with(':');
    if (!has_seconds) return minute;
    const seconds second{after(':', 59)};
    if (take(rest, '.')) fraction = without_trailing_zeros(take_digits(rest));
    return minute + second;
  }

  minutes zone_offset() {
    if (take(rest, 'Z') || rest.empty()) return {};
    const bool is_west = take(rest, '-');
    is_valid = is_valid && (is_west || take(rest, '+'));
    minutes offset = hours{number(2, 23)};
    if (take(rest, ':') || !rest.empty()) offset += minutes{number(2, 59)};
    return is_west ? -offset : offset;
  }

  bool ended_well() const { return is_valid && rest.empty(); }

  std::string_view rest;
  bool is_valid = true;
  bool has_seconds = false;
  std::string_view fraction{};
};

std::string clock_text(seconds time) {
  const hh_mm_ss clock{time};
  return fmt::format("{:02}:{:02}:{:02}", clock.hours().count(), clock.minutes().count(),
                     clock.seconds().count());
}

std::string utc_text(sys_seconds time) {
  const sys_days midnight = floor<days>(time);
  const year_month_day date{midnight};
  return fmt::format("{:04}-{:02}-{:02} {}", int{date.year()}, unsigned{date.month()},
                     unsigned{date.day()}, clock_text(time - midnight));
}

}  // namespace

bool append_date_time(const ColumnType& type, std::string_view text, std::string& out) {
  Fields fields{text};
  const year_month_day date{year{fields.number(4, 9998)}, month(fields.after('-', 12)),
                            day(fields.after('-', 31))};
  seconds time{};
  minutes offset{};
  if (take(fields.rest, ' ') || take(fields.rest, 'T')) {
    time = hours{fields.number(2, 23)};
    time += fields.rest_of_time();
    offset = fields.zone_offset();
  }
  if (!fields.ended_well() || !date.ok()) return false;

  // As PostgreSQL prints it, the text needs no arithmetic.
  const bool is_utc = fields.has_seconds && offset == 0min && text[date_length] == ' ';
  const std::string converted = is_utc ? "" : utc_text(sys_days{date} + time - offset);
  const std::string_view utc =
      is_utc ? text.substr(0, sizeof "0000-00-00 00:00:00" - 1) : converted;
  if (utc < type.least || utc > type.most) return false;
  if (type.kind == ColumnType::Kind::date) {
    out += utc.substr(0, date_length);
    return time == 0s && offset == 0min && fields.fraction.empty();
  }
  out += utc;
  if (!fields.fraction.empty()) out.append(".").append(fields.fraction);
  out += "+00";
  return fields.fraction.size() <= type.scale;
}

bool append_time(const ColumnType& type, std::string_view text, std::string& out) {
  const bool is_negative = take(text, '-');
  Fields fields{text};
  const std::size_t hour_digits = text.find(':');
  if (hour_digits < 1 || hour_digits > 3) return false;
  seconds time = hours{fields.number(hour_digits, 999)};
  time += fields.rest_of_time();
  const std::string_view fraction = fields.fraction;
  if (is_negative && (time > 0s || !fraction.empty())) out += '-';
  out += clock_text(time);
  if (!fraction.empty()) out.append(".").append(fraction);
  return fields.ended_well() && fraction.size() <= type.scale;
}

}  // namespace interlock::clickhouse
