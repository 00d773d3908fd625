#include "cron/zone.hpp"

#include <algorithm>
#include <cctype>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <optional>

#include <fmt/format.h>

#include <interlock/errors.hpp>

#include "support/text.hpp"
#include "support/time.hpp"

namespace interlock::cron {
namespace {

namespace fs = std::filesystem;

// cctz would also open a path, and a schedule has no business naming files.
bool is_zone_name(std::string_view text) {
  return !text.starts_with('/') && std::ranges::all_of(text, [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '/' || c == '_' || c == '+' || c == '-';
  });
}

std::optional<cctz::time_zone> load(std::string_view name_or_path) {
  cctz::time_zone rules;
  if (!cctz::load_time_zone(std::string{name_or_path}, &rules)) return std::nullopt;
  return rules;
}

/// East of Greenwich is positive.
std::optional<std::chrono::seconds> parse_offset(const std::string& text) {
  std::chrono::sys_seconds epoch_there;
  if (!cctz::parse("%Ez", text, cctz::utc_time_zone(), &epoch_there)) return std::nullopt;
  return -epoch_there.time_since_epoch();
}

/// POSIX's form for a zone without daylight saving: `JST-9`, `<+0530>-5:30`. West is positive.
std::optional<cctz::time_zone> parse_posix_zone(std::string_view text) {
  const std::size_t name_size =
      text.starts_with('<') ? text.find('>') + 1 : text.find_first_of("+-0123456789");
  if (name_size < 3 || name_size >= text.size() || text.find('/') != std::string_view::npos) {
    return std::nullopt;
  }
  text.remove_prefix(name_size);
  const char sign = text.starts_with('-') ? '+' : '-';
  if (text.starts_with('-') || text.starts_with('+')) text.remove_prefix(1);
  const std::string_view hours = text.substr(0, text.find(':'));
  if (hours.empty() || hours.size() > 2) return std::nullopt;
  const auto offset =
      parse_offset(fmt::format("{}{:0>2}{}", sign, hours, text.substr(hours.size())));
  return offset ? std::optional{cctz::fixed_time_zone(*offset)} : std::nullopt;
}

/// Its offset, or its two if they differ between January and July: `+01:00/+02:00`.
std::string offsets_of(const cctz::time_zone& rules) {
  const cctz::civil_year year{cctz::convert(wall_now(), cctz::utc_time_zone())};
  const auto offset_in = [&](int month) {
    const cctz::civil_second start{year.year(), month};
    return cctz::format("%Ez", cctz::convert(start, cctz::utc_time_zone()), rules);
  };
  const std::string january = offset_in(1);
  const std::string july = offset_in(7);
  return january == july ? january : january + '/' + july;
}

/// UTC has many names, and servers that use two of them agree. A copied file has no name at all.
Zone named(const cctz::time_zone& rules, std::string_view name) {
  const std::string offsets = offsets_of(rules);
  if (offsets == "+00:00") return {"UTC", rules};
  return {name.empty() ? offsets : std::string{name}, rules};
}

std::optional<Zone> zone_in_file(const fs::path& file) {
  const auto rules = load(file.string());
  if (!rules) return std::nullopt;
  constexpr std::string_view folder = "/zoneinfo/";
  const std::string target = fs::weakly_canonical(file).string();
  const std::size_t at = target.rfind(folder);
  return named(*rules, at == std::string::npos ? "" : target.substr(at + folder.size()));
}

std::optional<Zone> zone_in_variable(std::string_view text) {
  if (text.starts_with(':')) text.remove_prefix(1);
  if (text.empty()) return Zone{"UTC", cctz::utc_time_zone()};
  if (text.starts_with('/')) return zone_in_file(text);
  if (const auto rules = is_zone_name(text) ? load(text) : std::nullopt) return named(*rules, text);
  if (const auto rules = parse_posix_zone(text)) return named(*rules, "");
  return std::nullopt;
}

}  // namespace

Zone parse_zone(std::string_view text) {
  if (text.starts_with('+') || text.starts_with('-')) {
    if (const auto offset = parse_offset(std::string{text})) {
      return {std::string{text}, cctz::fixed_time_zone(*offset)};
    }
  } else if (const auto rules = is_zone_name(text) ? load(text) : std::nullopt) {
    return {std::string{text}, *rules};
  }
  throw ConfigError{fmt::format(
      "time zone {}: expected a tzdata name such as Europe/Paris, or an offset such as +09:00",
      in_quotes(text))};
}

Zone local_zone() {
  const char* const variable = std::getenv("TZ");
  if (variable == nullptr) {
    return zone_in_file("/etc/localtime").value_or(Zone{"UTC", cctz::utc_time_zone()});
  }
  if (auto zone = zone_in_variable(variable)) return std::move(*zone);
  throw ConfigError{fmt::format(
      "it has no time zone, and TZ is {}, which is neither a tzdata name such as Europe/Paris nor "
      "a fixed offset such as JST-9; correct TZ, or end the expression with a zone",
      in_quotes(variable))};
}

}  // namespace interlock::cron
