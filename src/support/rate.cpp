#include "support/rate.hpp"

#include <fmt/format.h>

#include <interlock/errors.hpp>

#include "support/text.hpp"
#include "support/time.hpp"

namespace interlock {

Rate parse_rate(std::string_view text) {
  const std::size_t slash = text.find('/');
  const int count = parse_number<int>(text.substr(0, slash)).value_or(0);
  std::string period{slash == std::string_view::npos ? "s" : text.substr(slash + 1)};
  if (period.find_first_of("smhdwSMHDW") == 0) period.insert(0, "1");
  try {
    const Rate rate{count, parse_duration(period)};
    if (rate.count > 0 && rate.period >= std::chrono::milliseconds{1}) return rate;
  } catch (const ConfigError&) {
    // ignored: the message below covers it.
  }
  throw ConfigError{
      fmt::format("{} is not a rate: write it like 100/s, 20/m or 1/5s", in_quotes(text))};
}

std::optional<Rate> parse_pace(std::string_view text) {
  if (const std::string word = lowercase(text); word == "unlimited" || word == ":unlimited")
    return std::nullopt;
  return parse_rate(text);
}

std::string format_rate(const Rate& rate) {
  const std::string period = format_duration(rate.period);
  const bool one_unit = period.size() == 2 && period.front() == '1';
  return fmt::format("{}/{}", rate.count, period.substr(one_unit ? 1 : 0));
}

}  // namespace interlock
