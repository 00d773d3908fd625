#include "cron/expression.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <utility>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <interlock/errors.hpp>

#include "cron/calendar.hpp"
#include "cron/fields.hpp"
#include "cron/zone.hpp"
#include "support/text.hpp"

namespace interlock::cron {
namespace {

using namespace std::chrono_literals;
using std::chrono::local_seconds;
using std::chrono::sys_seconds;
using Lookup = cctz::time_zone::civil_lookup;
using Words = std::vector<std::string_view>;

constexpr std::array<std::pair<std::string_view, std::string_view>, 8> shorthands{{
    {"@yearly", "0 0 1 1 *"},
    {"@annually", "0 0 1 1 *"},
    {"@monthly", "0 0 1 * *"},
    {"@weekly", "0 0 * * 0"},
    {"@daily", "0 0 * * *"},
    {"@midnight", "0 0 * * *"},
    {"@noon", "0 12 * * *"},
    {"@hourly", "0 * * * *"},
}};

Words words_of(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  Words words;
  for (auto start = text.find_first_not_of(blanks); start != std::string_view::npos;) {
    const auto end = text.find_first_of(blanks, start);
    words.push_back(text.substr(start, end - start));
    start = text.find_first_not_of(blanks, end);
  }
  return words;
}

Words expand_shorthand(std::string_view word) {
  for (const auto& [name, fields] : shorthands) {
    if (name == lowercase(word)) return words_of(fields);
  }
  throw ConfigError{fmt::format(
      "{} is not @yearly, @annually, @monthly, @weekly, @daily, @midnight, @noon or @hourly",
      in_quotes(word))};
}

bool starts_with_letter(std::string_view word) {
  return std::isalpha(static_cast<unsigned char>(word.front())) != 0;
}

// Six words are either five fields and a zone, or six fields.
bool ends_in_zone(const Words& words) {
  if (words.size() < 2) return false;
  if (words.front().starts_with('@')) return true;
  const auto last = words.back();
  return words.size() > 5 && (last.starts_with('+') || last.starts_with('-') ||
                              (starts_with_letter(last) && !starts_with_weekday(last)));
}

}  // namespace

// Places the wall-clock times that the fields select on the time line of a zone.
class Expression::Schedule {
 public:
  explicit Schedule(Words words) {
    if (!words.empty() && starts_with_letter(words.front())) {
      throw ConfigError{R"(English schedules are not supported; write fields, as in "0 5 * * *")"};
    }
    has_own_zone_ = ends_in_zone(words);
    Zone zone = has_own_zone_ ? parse_zone(words.back()) : local_zone();
    zone_name_ = std::move(zone.name);
    zone_ = zone.rules;
    if (has_own_zone_) words.pop_back();
    if (words.size() == 1 && words.front().starts_with('@'))
      words = expand_shorthand(words.front());
    fields_ = parse_fields(words);
  }

  sys_seconds next_after(sys_seconds time) const {
    const auto first_pass =
        cctz::convert(find(furthest_shown(time) + 1, Direction::forward), zone_);
    const auto now = zone_.lookup(wall_clock(time));
    if (!fires_on_repeats() || now.kind != Lookup::REPEATED) return first_pass;

    const auto again =
        zone_.lookup(find(wall_clock(std::max(time + 1s, now.trans)), Direction::forward));
    return again.kind == Lookup::REPEATED ? std::min(first_pass, again.post) : first_pass;
  }

  sys_seconds latest_at_or_before(sys_seconds time) const {
    const auto first_pass = cctz::convert(find(furthest_shown(time), Direction::backward), zone_);
    if (!fires_on_repeats()) return first_pass;

    const auto again = zone_.lookup(find(wall_clock(time), Direction::backward));
    const bool repeated = again.kind == Lookup::REPEATED && again.post <= time;
    return repeated ? std::max(first_pass, again.post) : first_pass;
  }

  sys_seconds next_after_move(sys_seconds time, local_seconds last_shown) const {
    if (every_hour()) return next_after(time);
    const auto shown = cctz::civil_second{} + last_shown.time_since_epoch().count();
    return next_after(std::max(time, cctz::convert(shown, zone_)));
  }

  local_seconds wall_clock_at(sys_seconds time) const {
    return local_seconds{std::chrono::seconds{wall_clock(time) - cctz::civil_second{}}};
  }

  const std::string& zone_name() const { return zone_name_; }
  bool has_own_zone() const { return has_own_zone_; }

  // Zones differ by multiples of a quarter of an hour.
  bool is_alike_in_every_zone() const {
    const Selection all_minutes{(1ULL << 60) - 1};
    const Selection shifted = ((fields_.minutes << 15) | (fields_.minutes >> 45)) & all_minutes;
    return shifted == fields_.minutes && every_hour() && fields_.months.count() == 12 &&
           !fields_.month_days.restricted && !fields_.weekdays.restricted;
  }

 private:
  bool every_hour() const { return fields_.hours.count() == 24; }
  bool fires_on_repeats() const { return every_hour() || fields_.paced; }

  cctz::civil_second wall_clock(sys_seconds time) const { return cctz::convert(time, zone_); }

  // The latest reading that the clocks have shown by `time`: after going back, they are behind it.
  cctz::civil_second furthest_shown(sys_seconds time) const {
    const auto now = zone_.lookup(wall_clock(time));
    return wall_clock(now.kind == Lookup::REPEATED ? std::min(time, now.trans - 1s) : time);
  }

  // An hourly expression loses nothing to a skipped hour, so it makes up for none.
  cctz::civil_second find(cctz::civil_second from, Direction direction) const {
    while (true) {
      const auto match = find_match(fields_, from, direction);
      const auto found = zone_.lookup(match);
      if (found.kind != Lookup::SKIPPED || !every_hour()) return match;
      from = wall_clock(direction == Direction::forward ? found.trans : found.trans - 1s);
    }
  }

  Fields fields_;
  cctz::time_zone zone_;
  std::string zone_name_;
  bool has_own_zone_ = false;
};

Expression::Expression(std::string text, std::shared_ptr<const Schedule> schedule)
    : text_{std::move(text)}, schedule_{std::move(schedule)} {}

Expression Expression::parse(std::string_view text) {
  if (text.size() > max_length) {
    throw ConfigError{
        fmt::format("cron expression of {} bytes: the limit is {}", text.size(), max_length)};
  }
  try {
    const Words words = words_of(text);
    return {fmt::to_string(fmt::join(words, " ")), std::make_shared<const Schedule>(words)};
  } catch (const ConfigError& error) {
    throw ConfigError{fmt::format("cron expression {}: {}", in_quotes(text), error.what())};
  }
}

sys_seconds Expression::next_after(sys_seconds time) const {
  return schedule_->next_after(time);
}

sys_seconds Expression::latest_at_or_before(sys_seconds time) const {
  return schedule_->latest_at_or_before(time);
}

sys_seconds Expression::next_after_move(sys_seconds time, local_seconds wall_clock) const {
  return schedule_->next_after_move(time, wall_clock);
}

local_seconds Expression::wall_clock_at(sys_seconds time) const {
  return schedule_->wall_clock_at(time);
}

const std::string& Expression::zone() const {
  return schedule_->zone_name();
}

bool Expression::has_own_zone() const {
  return schedule_->has_own_zone();
}

bool Expression::varies_by_host() const {
  return !has_own_zone() && !schedule_->is_alike_in_every_zone();
}

}  // namespace interlock::cron
