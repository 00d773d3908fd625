#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "store/store.hpp"

namespace interlock::store {

Partitions with_parked_jobs(std::span<const Partition* const> partitions);

/// The classes that have parked jobs. A server unlists a parked queue when it finds it empty.
std::vector<ParkedClass> parked_classes(const Partition& partition);

/// A parked queue is a list with its oldest job on the right, like a queue. This visits each one
/// that has jobs, with their number, until `visit` returns false; a limit with a key argument can
/// make any number of them. Returns whether it got to the end.
bool for_each_parked_queue(const Partition& partition, const ParkedClass& parked_class,
                           const std::function<bool(const ParkedQueue&, std::int64_t jobs)>& visit);

/// The parked queues that may have a job to start by now, longest waiting first.
std::vector<ParkedQueue> parked_queues_to_try(const Partition& partition,
                                              const ParkedClass& parked_class, std::size_t most);

/// Makes all of a class's parked queues due for a try, a page at a time.
void wake_parked_queues(const Partition& partition, const ParkedClass& parked_class);

/// Moves up to `most` of a parked queue's newest jobs to the front of their queue, so that
/// repeating it keeps their order. Returns how many.
std::int64_t unpark(const Partition& partition, const ParkedQueue& parked_queue, std::int64_t most);

}  // namespace interlock::store
