#include "web/wording.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "support/text.hpp"
#include "support/time.hpp"
#include "support/url.hpp"

namespace interlock::web {

using namespace std::chrono_literals;

std::string grouped(std::int64_t count) {
  return fmt::format("{}", fmt::group_digits(std::max<std::int64_t>(count, 0)));
}

std::string counted(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", grouped(count), noun, count == 1 ? "" : "s");
}

std::string compact(double number) {
  for (const char* unit : {"", "k", "M"}) {
    if (number < 0.01) return number > 0 ? "<0.01" : "0";
    if (number < 9.95) return fmt::format("{:.2g}{}", number, unit);
    if (number < 999.5) return fmt::format("{:.0f}{}", number, unit);
    number /= 1000;
  }
  return fmt::format("{:.0f}B", number);
}

std::string percent_of(std::int64_t part, std::int64_t whole) {
  return std::to_string(whole > 0 ? 100 * std::clamp<std::int64_t>(part, 0, whole) / whole : 0);
}

std::string shortened(std::string_view text, std::size_t characters) {
  const std::string start{first_characters(text, characters)};
  return start.size() < text.size() ? start + "…" : start;
}

std::string capitalized(std::string text) {
  if (!text.empty() && text[0] >= 'a' && text[0] <= 'z') text[0] += 'A' - 'a';
  return text;
}

std::string label_of(std::string name) {
  if (name.ends_with("_s")) name.resize(name.size() - 2);
  std::ranges::replace(name, '_', ' ');
  return capitalized(std::move(name));
}

Data moment(std::optional<Time> time) {
  if (!time) return {};
  const Duration ahead = *time - wall_now();
  const Duration distance = std::chrono::round<std::chrono::seconds>(std::chrono::abs(ahead));
  const std::string span = format_duration(distance);
  return Fields{{"exact", iso8601(*time)},
                {"relative", distance < 1s ? "now"
                             : ahead > 0s  ? "in " + span
                                           : span + " ago"}};
}

std::string link(std::string_view page,
                 std::initializer_list<std::pair<std::string_view, std::string_view>> query) {
  std::string text{page};
  for (const auto& [name, value] : query) {
    if (value.empty()) continue;
    text += fmt::format("{}{}={}", text.find('?') == std::string::npos ? '?' : '&', name,
                        percent_encode(value));
  }
  return text;
}

std::string class_link(std::string_view name) {
  return link("class", {{"name", name}});
}

}  // namespace interlock::web
