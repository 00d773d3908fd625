#pragma once

#include <string_view>

#include "flags/flag.hpp"
#include "redis/database.hpp"

namespace interlock::flags {

/// The set that lists the defined flags. Each flag is a hash under its bare name.
inline constexpr std::string_view names_key = "flipper_features";

/// Reads `12.5` or `12.5%`. Both throw ConfigError unless it is from 0 to 100.
double parse_percentage(std::string_view text);
double require_percentage(double percentage);

/// Reads and writes flags as Flipper's Redis adapter does. A write throws Error for a name whose
/// key holds, or may come to hold, anything else.
class FlagStore {
 public:
  explicit FlagStore(redis::Database& database) : database_{database} {}

  FlagSet read();
  /// The key of a flag, or of `names_key`.
  std::string key(std::string_view name);

  /// For everyone; both clear the flag's other gates.
  void enable(std::string_view name);
  void disable(std::string_view name);
  /// Makes it undefined again.
  void remove(std::string_view name);

  void enable_actor(std::string_view name, std::string_view actor);
  void disable_actor(std::string_view name, std::string_view actor);
  /// From 0 to 100.
  void set_percentage_of_actors(std::string_view name, double percentage);
  void set_percentage_of_time(std::string_view name, double percentage);

 private:
  void write(std::string_view name, std::string_view action, std::string_view field = "",
             std::string_view value = "");

  redis::Database& database_;
};

}  // namespace interlock::flags
