#pragma once

#include <deque>
#include <map>
#include <memory>
#include <string>

#include "store/parking/parked_queue.hpp"
#include "support/time.hpp"

namespace interlock::server {

/// A class has a parked queue in each of its queues and shards, and they share the slots of one
/// limit. This passes those slots from parked queue to parked queue within a process, which would
/// otherwise leave them idle until Redis listed the next parked queue, or leave them with the first
/// for good. Not thread-safe.
class SlotRotation {
 public:
  using ParkedQueuePointer = std::shared_ptr<const store::ParkedQueue>;

  /// The parked queue's bucket is about to ask for slots. Returns false if it has had its turn, and
  /// should take no more jobs for now.
  bool asks(const ParkedQueuePointer& parked_queue, SteadyTime now);

  struct Standing {
    bool holds_slots;
    /// It has parked jobs and got no slot for them, or has had its turn.
    bool waits;
    /// It has no use for further slots.
    bool is_done;
  };
  /// The bucket has its answer. Returns the parked queue that should try next, or null.
  ParkedQueuePointer answered(const ParkedQueuePointer& parked_queue, Standing standing,
                              SteadyTime now);

 private:
  struct Line {
    /// Those that hold slots or are asking for them, and whether another has finished since they
    /// last asked.
    std::map<store::ParkedClass, bool> holders;
    std::deque<ParkedQueuePointer> waiting;
    SteadyTime turn_began;
  };

  /// By class and by the parked queues' name.
  std::map<std::pair<std::string, std::string>, Line> lines_;
};

}  // namespace interlock::server
