#include "flags/flag.hpp"

#include <zlib.h>

#include "support/random.hpp"

namespace interlock::flags {
namespace {

uLong add_to_checksum(uLong checksum, std::string_view text) {
  if (text.empty()) return checksum;
  return crc32_z(checksum, reinterpret_cast<const Bytef*>(text.data()), text.size());
}

bool by_chance(double percentage) {
  return percentage > 0 && random_fraction() < percentage / 100;
}

}  // namespace

bool Flag::enabled_for(std::optional<std::string_view> actor) const {
  if (boolean || by_chance(percentage_of_time)) return true;
  if (!actor) return false;
  const uLong bucket = add_to_checksum(add_to_checksum(0, name), *actor) % 100'000;
  return actors.contains(*actor) || static_cast<double>(bucket) < percentage_of_actors * 1000;
}

bool Flag::enabled_by_chance() const {
  return boolean || by_chance(100 * chance());
}

double Flag::chance() const {
  return boolean ? 1 : 1 - (1 - percentage_of_time / 100) * (1 - percentage_of_actors / 100);
}

}  // namespace interlock::flags
