#pragma once

// A cancel has two parts. Its mark is Sidekiq's field `cancelled`, beside the job's cursor, and
// goes in the same step as the job. Its entry in the home partition is how servers hear of it.

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "store/store.hpp"

namespace interlock::store {

/// The keys of each cancelled job's partition, by its jid.
using Cancels = std::map<std::string, Keyspace, std::less<>>;

/// Every server keeps them all in memory.
inline constexpr std::int64_t most_cancels = 10'000;

/// Returns the version of the controls that a server reports once it has applied the cancel. Throws
/// Error if there are too many.
std::int64_t add_cancel(Store& store, const Partition& partition, std::string_view jid);
Cancels read_cancels(Store& store);

/// Whether each of these jobs has the mark, from us or from Sidekiq's `cancel!`.
std::vector<bool> are_cancelled(const Partition& partition, std::span<const std::string> jids);

/// Removes the entries whose marks have gone with their jobs, or have expired. It looks at a sample
/// if there are many. Returns how many it removed.
std::int64_t remove_spent_cancels(Store& store, const Cancels& cancels);

}  // namespace interlock::store
