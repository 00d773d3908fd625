#pragma once

#include <cstdint>
#include <string_view>

#include "store/holders.hpp"

namespace interlock::server {

/// The command that returns one batch of a dead holder to the front of its queue, counting the
/// crash against the jobs that may have caused it. `trial` is the job that it was running alone.
redis::Command recover_command(const store::Keyspace& keys, std::string_view holder,
                               const store::Batch& batch, bool crashed,
                               std::optional<store::JobPosition> trial);

/// Recovers every job of an overdue holder, a batch at a time, and removes it. Several servers
/// may do so at once. Returns how many jobs this call put back.
std::int64_t recover(store::Store& store, std::string_view holder);

}  // namespace interlock::server
