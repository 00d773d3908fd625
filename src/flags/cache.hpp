#pragma once

#include <chrono>
#include <memory>
#include <mutex>

#include <interlock/flags.hpp>
#include <interlock/time.hpp>

#include "flags/flag.hpp"
#include "support/access.hpp"

namespace interlock::flags {

/// Ruby's Flipper announces no change, so the flags are read this often to see one within 1 s.
inline constexpr Duration refresh_interval = std::chrono::milliseconds{400};

/// The flags as last read. Any thread may read. One thread replaces them, a read at a time, so an
/// older read can never overwrite a newer one.
class Cache {
 public:
  std::shared_ptr<const FlagSet> get() const {
    const std::lock_guard lock{mutex_};
    return flags_;
  }

  void replace(FlagSet flags) {
    auto fresh = std::make_shared<const FlagSet>(std::move(flags));
    const std::lock_guard lock{mutex_};
    flags_.swap(fresh);
  }

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const FlagSet> flags_ = std::make_shared<const FlagSet>();
};

/// Flags that show whatever the cache holds.
inline Flags flags_of(std::shared_ptr<const Cache> cache) {
  return detail::Access::make<Flags>(std::move(cache));
}

}  // namespace interlock::flags
