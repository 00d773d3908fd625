#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "support/waiting.hpp"

namespace interlock::cli {

/// As PID 1 of a container, this process inherits every orphan, and has to reap them. Anywhere else
/// this does nothing.
///
/// Orphans become children of the main thread, so the children of other threads, where workers run,
/// are left to those who wait for them. So are the children that the program had beforehand.
class OrphanReaper {
 public:
  OrphanReaper();

 private:
  void reap();

  std::set<std::string> earlier_children_;
  /// When each was first seen to have ended, by its name in /proc.
  std::map<std::string, SteadyTime> zombies_;
  std::optional<Repeater> repeater_;
};

}  // namespace interlock::cli
