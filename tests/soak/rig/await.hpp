#pragma once

#include <functional>
#include <stdexcept>
#include <string>
#include <thread>

#include <interlock/errors.hpp>

#include "support/eventually.hpp"

namespace interlock::soak {

/// Ends the run: the system has not come back from a fault, or the rig cannot go on.
struct Stuck : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// An Error counts as "not yet", since some service is often away.
inline void await(const std::string& what, const std::function<bool()>& condition) {
  std::string obstacle;
  const auto holds = [&] {
    try {
      return condition();
    } catch (const Error& cause) {
      obstacle = std::string{"; the last error was: "} + cause.what();
      return false;
    }
  };
  if (!test::eventually(holds)) throw Stuck{"gave up waiting until " + what + obstacle};
}

/// Until it does not throw.
inline void insist(const std::string& what, const std::function<void()>& action) {
  await(what, [&] {
    action();
    return true;
  });
}

}  // namespace interlock::soak
