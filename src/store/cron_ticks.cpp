#include "store/cron_ticks.hpp"

#include <fmt/format.h>

#include "store/push_call.hpp"
#include "store/scripts.hpp"
#include "support/time.hpp"

namespace interlock::store {

using redis::Command;

std::string cron_id(std::string_view name, std::string_view expression) {
  return fmt::format("{}\n{}", name, expression);
}

std::vector<std::chrono::sys_seconds> begin_cron(const Partition& partition,
                                                 std::span<const std::string> ids,
                                                 std::chrono::sys_seconds now) {
  std::vector<Command> commands;
  Command read{"HMGET", partition.keys.cron_ticks()};
  for (const std::string& id : ids) {
    commands.emplace_back("HSETNX", partition.keys.cron_ticks(), id,
                          now.time_since_epoch().count());
    read.add(id);
  }
  commands.push_back(std::move(read));
  const std::vector<redis::Reply> replies = partition.database.call(commands);
  std::vector<std::chrono::sys_seconds> ticks;
  ticks.reserve(ids.size());
  for (const redis::Reply& tick : replies.back().elements) {
    ticks.push_back(std::chrono::floor<std::chrono::seconds>(from_epoch_seconds(tick.number())));
  }
  return ticks;
}

std::optional<Receipt> record_tick(const Partition& partition, std::string_view id,
                                   std::chrono::sys_seconds tick, const job::NewJob* job) {
  PushCall call{scripts::cron_tick, partition.keys};
  call.keys(partition.keys.cron_ticks()).add(id, tick.time_since_epoch().count());
  if (job != nullptr) call.add_job(*job);
  const redis::Reply rival = partition.database.call(call);
  if (rival.is_nil()) return std::nullopt;
  return receipt_for(job != nullptr ? job->jid : "", rival.text);
}

Time redis_time(const Partition& partition) {
  const Command ask = Command{scripts::now}.keys(partition.keys.cron_ticks());
  return from_epoch_seconds(partition.database.call(ask).number() / 1000);
}

}  // namespace interlock::store
