#pragma once

#include <utility>

namespace interlock::detail {

/// The one way in to the private side of a public class, each of which names this as a friend.
struct Access {
  template <class Public, class... Parts>
  static Public make(Parts&&... parts) {
    return Public(std::forward<Parts>(parts)...);
  }

  template <class Public>
  static auto& state_of(Public& object) {
    return object.state();
  }
};

}  // namespace interlock::detail
