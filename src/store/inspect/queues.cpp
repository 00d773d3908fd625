#include "store/inspect/queues.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <interlock/errors.hpp>

#include "job/fields.hpp"
#include "job/payload.hpp"
#include "redis/info.hpp"
#include "store/clock.hpp"
#include "store/inspect/list_reader.hpp"
#include "store/shards.hpp"
#include "support/text.hpp"
#include "support/time.hpp"

namespace interlock::store {
namespace {

using redis::Command;

void require_safe(std::string_view place, const redis::Info& info) {
  if (info.is_too_old()) {
    throw ConfigError{fmt::format("Redis at {} is version {}, and Interlock needs 7.0 or later",
                                  place, printable(info.version()))};
  }
  // The volatile policies spare jobs, which have no expiry.
  const std::string policy = info.text("maxmemory_policy");
  if (policy.starts_with("allkeys") && info.text("maxmemory") != "0") {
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

void list_queues(Store& store, std::span<const QueueOption> queues) {
  Command add{"SADD", store.home().keys.queues()};
  for (const QueueOption& queue : queues) add.add(queue.name);
  if (!queues.empty()) store.database.call(add);
}

std::vector<std::int64_t> queue_lengths(redis::Database& database,
                                        std::span<const std::string> keys) {
  std::vector<Command> counts;
  counts.reserve(keys.size());
  for (const std::string& key : keys) counts.emplace_back("LLEN", key);
  std::vector<std::int64_t> lengths;
  for (const redis::Reply& reply : database.attempt(counts)) {
    if (!reply.is_error("WRONGTYPE")) redis::throw_if_refused(counts[lengths.size()], reply);
    lengths.push_back(reply.integer);
  }
  return lengths;
}

std::vector<QueueState> read_queues(Store& store, std::span<const std::string> names) {
  const std::vector<Shards> shards = read_shards(store, names);
  std::vector<QueueState> queues;
  std::vector<std::string> keys;
  std::vector<std::size_t> owners;
  for (std::size_t index = 0; index < names.size(); ++index) {
    queues.push_back({.name = names[index], .shards = shards[index].in_use});
    for (int shard = 0; shard < shards[index].ever; ++shard) {
      keys.push_back(store.partition(names[index], shard).keys.queue(names[index]));
      owners.push_back(index);
    }
  }
  std::vector<std::string> waiting;
  std::vector<QueueState*> waiting_in;
  for (std::size_t index = 0; const std::int64_t length : queue_lengths(store.database, keys)) {
    queues[owners[index]].size += length;
    if (length > 0) {
      waiting.push_back(keys[index]);
      waiting_in.push_back(&queues[owners[index]]);
    }
    ++index;
  }
  if (waiting.empty()) return queues;
  const Time now = redis_now(store.partition(waiting_in.front()->name));
  for (std::size_t index = 0; auto& page : oldest_pages(store.database, waiting, 1)) {
    // Large jobs come one at a time.
    const std::string text =
        page.empty() ? oldest_job(store.database, waiting[index]) : std::move(page.front());
    const auto oldest = job::Payload::try_parse(text);
    const Time since = oldest ? oldest->time(job::field::enqueued_at).value_or(now) : now;
    Duration& latency = waiting_in[index++]->latency;
    latency = std::max(latency, now - since);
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
                 redis::Info{info.text});
  }
}

}  // namespace interlock::store
