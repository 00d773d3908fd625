#pragma once

#include <cstdint>
#include <set>
#include <string_view>

#include "store/inflight/owners.hpp"

namespace interlock::server {

/// The command that returns a page of a dead owner's in-flight list to its queue, with the blame
/// that is due. The jobs at the `cancelled` offsets are deleted instead. The first page ends the
/// list, so it has to go last.
redis::Command recover_command(const store::Keyspace& keys, std::string_view owner,
                               std::int64_t list, std::string_view queue,
                               const store::InFlightPage& page, const store::Evidence& evidence,
                               const std::set<std::size_t>& cancelled = {});

/// Recovers every job of an overdue owner, a page at a time, and removes it. Several servers may do
/// so at once. Returns how many jobs this call put back.
std::int64_t recover(const store::Partition& partition, std::string_view owner);

}  // namespace interlock::server
