#pragma once

#include <memory>
#include <string_view>

namespace interlock {

namespace detail {
struct Access;
}

namespace flags {
class Cache;
}

/// Feature flags in Flipper's Redis layout, read from a copy in memory that is under a second old.
/// While Redis cannot be read, the last values stand. Thread-safe; copies share the same values.
class Flags {
 public:
  /// Reads the flags once, or throws, and then keeps them fresh from a thread of its own.
  explicit Flags(std::string_view redis_url);

  /// `if_undefined` answers for a flag that was never enabled or disabled, or was removed.
  bool enabled(std::string_view name, bool if_undefined = false) const;
  /// `actor` is a Flipper id, such as `User;42`.
  bool enabled_for(std::string_view name, std::string_view actor, bool if_undefined = false) const;

 private:
  friend struct detail::Access;

  explicit Flags(std::shared_ptr<const flags::Cache> cache) : cache_{std::move(cache)} {}

  std::shared_ptr<const flags::Cache> cache_;
};

}  // namespace interlock
