#include "store/queues.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <interlock/errors.hpp>

#include "job/payload.hpp"
#include "store/shards.hpp"
#include "support/text.hpp"
#include "support/time.hpp"

namespace interlock::store {
namespace {

using redis::Command;

/// Empty if the text of INFO has no such line.
std::string_view info_field(std::string_view info, std::string_view name) {
  const std::size_t line = info.find(fmt::format("\n{}:", name));
  if (line == std::string_view::npos) return "";
  info.remove_prefix(line + name.size() + 2);
  return info.substr(0, info.find('\r'));
}

void require_safe(std::string_view place, std::string_view info) {
  const std::string_view version = info_field(info, "redis_version");
  if (parse_number<int>(version.substr(0, version.find('.'))).value_or(7) < 7) {
    throw ConfigError{fmt::format("Redis at {} is version {}, and Interlock needs 7.0 or later",
                                  place, printable(version))};
  }
  // The volatile policies spare jobs, which have no expiry.
  const std::string_view policy = info_field(info, "maxmemory_policy");
  if (policy.starts_with("allkeys") && info_field(info, "maxmemory") != "0") {
    throw ConfigError{fmt::format(
        "Redis at {} has maxmemory-policy {}, so it would delete jobs when memory runs out; set "
        "it to noeviction",
        place, printable(policy))};
  }
}

}  // namespace

std::vector<std::string> queue_names(Store& store) {
  redis::Reply members = store.database.call(Command{"SMEMBERS", store.home().keys.queues()});
  std::vector<std::string> names;
  names.reserve(members.elements.size());
  for (redis::Reply& name : members.elements) names.push_back(std::move(name.text));
  std::ranges::sort(names);
  return names;
}

std::vector<QueueState> read_queues(Store& store, std::span<const std::string> names) {
  const std::vector<Shards> shards = read_shards(store, names);
  std::vector<Command> reads;
  for (std::size_t index = 0; index < names.size(); ++index) {
    for (int shard = 0; shard < shards[index].ever; ++shard) {
      const std::string key = store.partition(names[index], shard).keys.queue(names[index]);
      reads.emplace_back("LLEN", key);
      reads.emplace_back("LINDEX", key, -1);
    }
  }
  const std::vector<redis::Reply> replies = store.database.call(reads);
  const Time now = wall_now();
  std::vector<QueueState> queues;
  auto reply = replies.begin();
  for (std::size_t index = 0; index < names.size(); ++index) {
    QueueState& queue =
        queues.emplace_back(QueueState{.name = names[index], .shards = shards[index].in_use});
    for (int shard = 0; shard < shards[index].ever; ++shard, reply += 2) {
      queue.size += reply[0].integer;
      const auto oldest = job::Payload::try_parse(reply[1].text);
      const Time since = oldest ? oldest->time("enqueued_at").value_or(now) : now;
      queue.latency = std::max(queue.latency, now - since);
    }
  }
  return queues;
}

Partitions with_waiting_jobs(std::span<const Partition* const> partitions,
                             std::span<const std::string> names) {
  return where_any(partitions, [&](const Keyspace& keys) {
    Command exists{"EXISTS"};
    if (keys.is_shard()) return std::move(exists.add(keys.queue(keys.only_queue())));
    for (const std::string& name : names) exists.add(keys.queue(name));
    return exists;
  });
}

void require_safe_redis(Store& store) {
  for (const auto& [address, info] : store.database.ask_primaries(Command{"INFO"})) {
    require_safe(store.database.is_cluster() ? address.describe() : store.database.describe(),
                 info.text);
  }
}

}  // namespace interlock::store
