// Durations, rates and times, and the functions that make any text safe to show.

#include <ctime>

#include <fmt/chrono.h>

#include <interlock/errors.hpp>

#include "fuzz/target.hpp"
#include "job/json.hpp"
#include "support/rate.hpp"
#include "support/text.hpp"
#include "support/time.hpp"

namespace interlock::fuzz {
namespace {

using namespace std::chrono_literals;

/// Two units, such as days and hours, leave out less than a 24th.
bool is_near(Duration shown, Duration exact) {
  return abs(shown - exact) <= exact / 24;
}

void check_duration(std::string_view text) {
  const auto duration = unless_refused<ConfigError>([&] { return parse_duration(text); });
  if (!duration) return;
  require(*duration >= 0s && *duration <= std::chrono::years{100}, "a duration is in range");
  require(is_near(parse_duration(format_duration(*duration)), *duration),
          "a duration can be read as it is shown");
}

void check_rate(std::string_view text) {
  const auto rate = unless_refused<ConfigError>([&] { return parse_rate(text); });
  if (!rate) return;
  require(rate->count > 0 && rate->period >= 1ms, "a rate is positive");
  const Rate shown = parse_rate(format_rate(*rate));
  require(shown.count == rate->count && is_near(shown.period, rate->period),
          "a rate can be read as it is shown");
}

void check_time(std::string_view text) {
  const std::optional<double> seconds = parse_number<double>(text);
  if (!seconds) return;
  const Time time = from_epoch_seconds(*seconds);
  require(abs(time.time_since_epoch()) < std::chrono::years{146}, "two times can be added");
  const std::string written = epoch_seconds(time);
  require(job::split_array('[' + written + ']').size() == 1, "a time is a JSON number");
  require(abs(from_epoch_seconds(*parse_number<double>(written)) - time) <= 1us,
          "a time can be read as it is written");

  const auto whole = floor<std::chrono::seconds>(time);
  const std::tm calendar = fmt::gmtime(std::time_t{whole.time_since_epoch().count()});
  require(iso8601(time) == fmt::format("{:%FT%T}.{:03}Z", calendar, (time - whole) / 1ms),
          "the C library gives the same date");
}

void check_text(std::string_view text) {
  require_readable(in_quotes(text));
  if (!text.empty()) require_readable(printable(text));
  const std::string json = '[' + json_string(text) + ']';
  const std::vector<std::string_view> strings = job::split_array(json);
  require(strings.size() == 1, "any text makes one JSON string");
  if (!job::is_utf8(text)) return;
  require(job::unescape(strings[0]) == text, "a JSON string holds its text");
  require(job::is_utf8(first_characters(text, 3)), "text is cut between characters");
}

void check(std::string_view input) {
  const std::string_view line = input.ends_with('\n') ? input.substr(0, input.size() - 1) : input;
  check_duration(line);
  check_rate(line);
  check_time(line);
  check_text(input);
}

const Target target{"values", check};

}  // namespace
}  // namespace interlock::fuzz
