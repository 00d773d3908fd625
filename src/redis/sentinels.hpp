#pragma once

#include <optional>
#include <vector>

#include "redis/connection.hpp"

namespace interlock::redis {

/// Asks Sentinels where a primary is. Not thread-safe.
class Sentinels {
 public:
  struct Primary {
    Address address;
    /// Whether a healthy replica follows it, as far as the Sentinel knows.
    bool has_replicas = false;
  };

  explicit Sentinels(Location location) : location_{std::move(location)} {}

  /// The word of the first Sentinel that knows the name. Throws RedisUnavailable if none answers,
  /// and ConfigError if all refuse the credentials or the name.
  Primary find_primary();

 private:
  Primary ask(const Address& sentinel);

  /// The Sentinel that answered last comes first, and `connection_` leads to it.
  Location location_;
  std::optional<Connection> connection_;
};

}  // namespace interlock::redis
