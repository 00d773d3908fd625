#pragma once

#include <chrono>
#include <functional>

namespace interlock::test {

/// Polls until `condition` holds, and returns false if it never does. The patience is far above
/// any expected wait, so that a loaded machine does not fail a test.
[[nodiscard]] bool eventually(const std::function<bool()>& condition,
                              std::chrono::seconds patience = std::chrono::seconds{60});

}  // namespace interlock::test

#define ASSERT_EVENTUALLY(...)                                                               \
  ASSERT_TRUE(::interlock::test::eventually([&] { return static_cast<bool>(__VA_ARGS__); })) \
      << "never held: " #__VA_ARGS__ "\n"
