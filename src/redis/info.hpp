#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "redis/connection.hpp"

namespace interlock::redis {

/// The `name:value` lines of a reply to INFO.
class Info {
 public:
  explicit Info(std::string lines) : lines_{'\n' + std::move(lines)} {}

  /// Empty if there is no such line.
  std::string text(std::string_view name) const;
  std::int64_t number(std::string_view name) const;

  std::string version() const { return text("redis_version"); }
  /// Whether it says that its version is before 7.0.
  bool is_too_old() const;

 private:
  std::string lines_;
};

/// Whether the server says that it is part of a Cluster that is down.
bool reports_outage(Connection& connection);

}  // namespace interlock::redis
