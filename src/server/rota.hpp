#pragma once

#include <deque>
#include <map>
#include <memory>
#include <string>

#include "store/lot.hpp"
#include "support/time.hpp"

namespace interlock::server {

/// A class has a lot in each of its queues and shards, and they share the slots of one limit. This
/// passes those slots from lot to lot within a process, which would otherwise leave them idle until
/// Redis listed the next lot, or leave them with the first for good. Not thread-safe.
class Rota {
 public:
  using LotPointer = std::shared_ptr<const store::Lot>;

  /// The lot's lane is about to ask for slots. Returns false if it has had its turn, and should
  /// take no more jobs for now.
  bool asks(const LotPointer& lot, SteadyTime now);

  struct Standing {
    bool holds_slots;
    /// It has parked jobs and got no slot for them, or has had its turn.
    bool waits;
    /// It has no use for further slots.
    bool is_done;
  };
  /// The lane has its answer. Returns the lot that should try next, or null.
  LotPointer answered(const LotPointer& lot, Standing standing, SteadyTime now);

 private:
  struct Line {
    /// Those that hold slots or are asking for them, and whether another has finished since they
    /// last asked.
    std::map<store::ParkedClass, bool> holders;
    std::deque<LotPointer> waiting;
    SteadyTime turn_began;
  };

  /// By class and by the lots' name.
  std::map<std::pair<std::string, std::string>, Line> lines_;
};

}  // namespace interlock::server
