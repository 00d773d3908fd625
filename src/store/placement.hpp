#pragma once

// Where jobs are and may go, for callers that need not know which kind of Redis this is.

#include <span>
#include <string>
#include <string_view>

#include <interlock/job.hpp>

#include "store/store.hpp"

namespace interlock::store {

/// Those of the queues whose lists are in a partition that `partitions_of` gave for them.
std::span<const std::string> queues_in(const Partition& partition,
                                       std::span<const std::string> queues);
/// The queue of every job in the partition, or nothing if only their payloads say.
const std::string& implied_queue(const Partition& partition);

/// False only for a queue that has no jobs. Ask before reading one whose name a stranger may have
/// made up, because a Store keeps each partition that it has been asked for.
bool may_hold_jobs(Store& store, const std::string& queue);

/// Whether `set_shards` can split a queue.
bool has_shards(Store& store);

/// Throws InvalidJob if the job has a retry queue that it could never move to.
void require_reachable_retry_queue(Store& store, const Job& job);

/// Makes a trial write wherever the queue's jobs go. Throws RedisError unless it is confirmed.
void require_confirmed_writes(Store& store, const std::string& queue);

}  // namespace interlock::store
