#pragma once

#include <cstdint>
#include <string_view>

#include "store/inflight/owners.hpp"

namespace interlock::server {

/// Which jobs an owner's end counts against.
struct Blame {
  enum class Kind {
    /// It left in an orderly way.
    nobody,
    /// Any job in flight may have caused the crash, which makes it a suspect in the end.
    everybody,
    /// Only a suspect that was running alone can go further, and nobody else is then blamed.
    suspect,
  };

  Kind kind = Kind::everybody;
  /// The job on trial. Under `everybody` it had company, and its next trial will have none.
  std::optional<store::JobPosition> suspect{};
};

/// The command that returns a page of a dead owner's in-flight list to the front of its queue. The
/// first page ends the in-flight list, so it has to go last.
redis::Command recover_command(const store::Keyspace& keys, std::string_view owner,
                               std::int64_t list, std::string_view queue,
                               const store::InFlightPage& page, const Blame& blame);

/// Recovers every job of an overdue owner, a page at a time, and removes it. Several servers
/// may do so at once. Returns how many jobs this call put back.
std::int64_t recover(const store::Partition& partition, std::string_view owner);

}  // namespace interlock::server
