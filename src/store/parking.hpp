#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "store/store.hpp"

namespace interlock::store {

Partitions with_parked_jobs(std::span<const Partition* const> partitions);

/// The classes that have parked jobs. A server unlists a lot when it finds it empty.
std::vector<ParkedClass> parked_classes(const Partition& partition);

/// A lot is a list with its oldest job on the right, like a queue. This visits each one that has
/// jobs, with their number, until `visit` returns false; a limit with a key argument can make any
/// number of them. Returns whether it got to the end.
bool for_each_lot(const Partition& partition, const ParkedClass& owner,
                  const std::function<bool(const Lot&, std::int64_t jobs)>& visit);

/// The lots that may have a job to start by now, longest waiting first.
std::vector<Lot> lots_to_try(const Partition& partition, const ParkedClass& owner,
                             std::size_t most);

/// Makes all of a class's lots due for a try, a page at a time.
void wake_lots(const Partition& partition, const ParkedClass& owner);

/// Moves up to `most` of a lot's newest jobs to the front of their queue, so that repeating it
/// keeps their order. Returns how many.
std::int64_t unpark(const Partition& partition, const Lot& lot, std::int64_t most);

}  // namespace interlock::store
