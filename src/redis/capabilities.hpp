#pragma once

// What a Redis can do, so that callers need not know which kind it is. Each function connects, if
// the database never has.

#include <string>
#include <string_view>

#include "redis/database.hpp"

namespace interlock::redis {

/// Whether one script may use keys with unrelated names.
inline bool scripts_take_any_keys(Database& database) {
  return !database.is_cluster();
}

/// What to put before a key so that one script can use it together with `key`, which has no braces.
inline std::string tag_beside(Database& database, std::string_view key) {
  return scripts_take_any_keys(database) ? "" : std::string{"{"}.append(key).append("}:");
}

/// Whether a replica takes the place of a failed primary without the help of Sentinels.
inline bool fails_over_by_itself(Database& database) {
  return database.is_cluster();
}

}  // namespace interlock::redis
