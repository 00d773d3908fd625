#include "lease/uuid.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>

#include <fmt/compile.h>

#include "support/random.hpp"

namespace interlock::lease {
namespace {

using namespace std::chrono_literals;

constexpr std::array<Duration, 4> units{1ms, 1s, 1min, 1h};
constexpr int count_bits = 10;
constexpr std::int64_t most_units = (1 << count_bits) - 1;

std::int64_t pack(Duration ttl) {
  std::int64_t unit = 0;
  while (unit + 1 < std::ssize(units) && ttl > most_units * units[unit]) ++unit;
  const std::int64_t count = (ttl + units[unit] - 1ns) / units[unit];
  return unit << count_bits | std::min(count, most_units);
}

std::optional<std::int64_t> parse_hex(std::string_view text) {
  std::uint32_t number = 0;
  const auto parsed = std::from_chars(text.begin(), text.end(), number, 16);
  if (parsed.ptr != text.end()) return std::nullopt;
  return number;
}

}  // namespace

std::string make_uuid(const Origin& origin) {
  const std::int64_t time = origin.obtained_at.time_since_epoch() / 1ms;
  const std::string random = random_hex(8);
  const std::string_view digits = random;
  const char variant = "89ab"[*parse_hex(digits.substr(0, 1)) % 4];
  return fmt::format(FMT_COMPILE("{:08x}-{:04x}-8{:03x}-{}{}-{}"), time >> 16, time & 0xffff,
                     pack(origin.ttl), variant, digits.substr(1, 3), digits.substr(4));
}

std::optional<Origin> origin_of(std::string_view uuid) {
  if (uuid.size() != 36 || uuid.substr(13, 2) != "-8") return std::nullopt;
  const auto high = parse_hex(uuid.substr(0, 8));
  const auto low = parse_hex(uuid.substr(9, 4));
  const auto ttl = parse_hex(uuid.substr(15, 3));
  if (!high || !low || !ttl) return std::nullopt;
  const std::int64_t time = *high << 16 | *low;
  if (time > Duration::max() / 1ms) return std::nullopt;
  return Origin{Time{time * 1ms}, (*ttl & most_units) * units[*ttl >> count_bits]};
}

}  // namespace interlock::lease
