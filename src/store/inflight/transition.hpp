#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <interlock/time.hpp>

#include "store/effects.hpp"
#include "store/parking/parked_queue.hpp"

namespace interlock::store {

/// Where a job goes when it leaves its in-flight list, and what goes with it.
struct Transition {
  enum class Destination {
    nowhere,
    /// The front of its queue or parked queue, to be the next one out.
    front,
    /// The back of its queue or parked queue.
    back,
    schedule,
    retry,
    dead,
  };

  /// Whether it takes more memory in Redis than the job did in flight.
  bool grows() const { return destination > Destination::back; }
  /// Of the payloads that it carries.
  std::size_t bytes() const {
    std::size_t total = payload.size();
    for (const Effect& effect : effects) {
      const auto* frees = std::get_if<FreeKey>(&effect);
      if (frees != nullptr && frees->rerun) total += frees->rerun->payload.size();
    }
    return total;
  }

  Destination destination = Destination::nowhere;
  std::string payload{};
  /// For the sorted sets.
  Time score{};
  /// Null for the queue.
  std::shared_ptr<const ParkedQueue> parked_queue{};
  /// Stored in one step with the move, and so exactly once.
  std::vector<Effect> effects{};
};

/// What has become of some jobs of one in-flight list.
struct Ack {
  struct Entry {
    std::uint32_t index;
    /// Null for a job that simply finished.
    const Transition* transition;
  };

  std::int64_t list;
  std::string_view queue;
  /// By rising index.
  std::vector<Entry> entries{};
  /// Whether every other job of the in-flight list is acknowledged. Entries without a transition
  /// may then be left out.
  bool ends_list = false;
  /// How many Redis has confirmed as acknowledged. If a failover has undone any of that, the
  /// in-flight list is left as it is, for its owner's audit to hand back.
  std::size_t acked_before = 0;
};

}  // namespace interlock::store
