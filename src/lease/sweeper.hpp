#pragma once

#include <list>
#include <mutex>
#include <optional>

#include "lease/store.hpp"
#include "support/waiting.hpp"

namespace interlock::lease {

/// Erases copies that nobody holds once their store answers again, so that they do not block their
/// keys until they lapse. Thread-safe. Its thread starts with the first copy.
class Sweeper {
 public:
  void add(Store& store, const Claim& claim);

 private:
  struct Leftover {
    Store* store;
    Claim claim;
    SteadyTime added;
  };

  void sweep();

  std::mutex mutex_;
  std::list<Leftover> leftovers_;
  std::optional<Repeater> repeater_;
};

}  // namespace interlock::lease
