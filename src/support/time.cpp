#include "support/time.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include <fmt/format.h>

#include <interlock/errors.hpp>

#include "support/text.hpp"

namespace interlock {
namespace {

using namespace std::chrono;

struct Unit {
  std::string_view name;
  Duration length;
};

// "ms" comes before "m", which is its prefix.
constexpr std::array<Unit, 6> units{
    {{"ms", 1ms}, {"s", 1s}, {"m", 1min}, {"h", 1h}, {"d", days{1}}, {"w", weeks{1}}}};

constexpr Duration longest_duration = years{100};

/// Fills `count` characters with the last decimal digits of `value`.
void put_digits(char* out, int count, std::uint64_t value) {
  for (int place = count - 1; place >= 0; --place, value /= 10) {
    out[place] = static_cast<char>('0' + value % 10);
  }
}

}  // namespace

Duration from_seconds(double seconds) {
  constexpr double limit = 4.6e9;
  if (std::isnan(seconds)) return {};
  return microseconds{std::llround(std::clamp(seconds, -limit, limit) * 1e6)};
}

void append_seconds(std::string& out, Duration duration) {
  if (duration <= -1us) out += '-';
  const auto micros =
      static_cast<std::uint64_t>(duration_cast<microseconds>(abs(duration)).count());
  std::array<char, 32> text{};
  char* end = std::to_chars(text.data(), text.data() + 20, micros / 1'000'000).ptr;
  *end++ = '.';
  put_digits(end, 6, micros);
  int decimals = 6;
  while (decimals > 1 && end[decimals - 1] == '0') --decimals;
  out.append(text.data(), static_cast<std::size_t>(end + decimals - text.data()));
}

std::string epoch_seconds(Time time) {
  std::string text;
  append_seconds(text, time.time_since_epoch());
  return text;
}

// Each job's log lines hold seven times, and strftime would cost more than the rest of the job.
void append_iso8601(std::string& out, Time time) {
  const auto midnight = floor<days>(time);
  const year_month_day date{midnight};
  const hh_mm_ss clock{floor<milliseconds>(time - midnight)};
  auto text = std::to_array("0000-00-00T00:00:00.000Z");
  put_digits(&text[0], 4, int{date.year()});
  put_digits(&text[5], 2, unsigned{date.month()});
  put_digits(&text[8], 2, unsigned{date.day()});
  put_digits(&text[11], 2, clock.hours().count());
  put_digits(&text[14], 2, clock.minutes().count());
  put_digits(&text[17], 2, clock.seconds().count());
  put_digits(&text[20], 3, clock.subseconds().count());
  out.append(text.data(), text.size() - 1);
}

std::string iso8601(Time time) {
  std::string text;
  append_iso8601(text, time);
  return text;
}

Duration parse_duration(std::string_view text) {
  const auto refuse = [&](std::string_view why) {
    return ConfigError{fmt::format("{} is not a duration: {}", in_quotes(text), why)};
  };
  const std::string lower = lowercase(text);
  const char* position = lower.data();
  const char* const end = position + lower.size();
  double total = 0;
  do {
    const bool first = position == lower.data();
    double amount = 0;
    const auto number = std::from_chars(position, end, amount, std::chars_format::fixed);
    const std::string_view rest{number.ptr, end};
    const auto* unit =
        std::ranges::find_if(units, [&](const Unit& each) { return rest.starts_with(each.name); });
    const bool bare = first && rest.empty();
    if (number.ec != std::errc{} || !(amount >= 0) || (unit == units.end() && !bare)) {
      throw refuse("write it like 90s, 5m or 2h");
    }
    total += amount * (bare ? 1 : to_seconds(unit->length));
    position = bare ? end : number.ptr + unit->name.size();
  } while (position != end);
  if (total > to_seconds(longest_duration)) throw refuse("the limit is 100 years");
  return from_seconds(total);
}

std::string format_duration(Duration duration) {
  if (duration < 0s) return "-" + format_duration(-duration);
  if (duration == 0s) return "0s";
  if (duration < 999.5ms) return fmt::format("{:.3g}ms", to_seconds(duration) * 1000);
  if (duration < 1min) return fmt::format("{:.3g}s", to_seconds(duration));
  const std::size_t major = duration < 1h ? 2 : duration < days{1} ? 3 : 4;
  const Unit& large = units.at(major);
  const Unit& small = units.at(major - 1);
  std::string text = fmt::format("{}{}", duration / large.length, large.name);
  if (const auto rest = duration % large.length / small.length; rest > 0) {
    text += fmt::format("{}{}", rest, small.name);
  }
  return text;
}

}  // namespace interlock
