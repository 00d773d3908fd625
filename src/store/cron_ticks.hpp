#pragma once

#include <chrono>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <interlock/client.hpp>

#include "job/new_job.hpp"
#include "store/store.hpp"

namespace interlock::store {

/// Names an entry together with its expression, so that a changed schedule has missed nothing.
std::string cron_id(std::string_view name, std::string_view expression);

/// The last tick recorded for each entry. An entry that has none starts at `now`.
std::vector<std::chrono::sys_seconds> begin_cron(const Partition& partition,
                                                 std::span<const std::string> ids,
                                                 std::chrono::sys_seconds now);

/// Records a tick and enqueues its job, if it has one. No value if another server was first.
std::optional<Receipt> record_tick(const Partition& partition, std::string_view id,
                                   std::chrono::sys_seconds tick, const job::NewJob* job);

/// The one clock that all servers of a partition share.
Time redis_time(const Partition& partition);

}  // namespace interlock::store
