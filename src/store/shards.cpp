#include "store/shards.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <interlock/errors.hpp>

#include "redis/slots.hpp"
#include "store/inspect/queues.hpp"
#include "store/scripts.hpp"
#include "support/random.hpp"
#include "support/text.hpp"

namespace interlock::store {
namespace {

using redis::Command;

constexpr Duration refresh_interval = std::chrono::seconds{5};

Command read_command(const Keyspace& keys) {
  return Command{"HMGET", keys.shard_counts(), "in_use", "ever"};
}

Shards to_shards(const redis::Reply& counts) {
  const auto count = [&](std::size_t field) {
    return static_cast<int>(std::clamp<double>(counts[field].number(), 1, most_shards));
  };
  return {count(0), count(1)};
}

/// The replicas get their time to confirm it, but it stands even if they do not.
void write_and_wait(Store& store, const Command& command) {
  const redis::Answer answer = store.database.send({.commands = {&command, 1}, .confirm = true});
  redis::throw_if_refused(command, answer.replies.front());
}

}  // namespace

std::vector<Shards> read_shards(Store& store, std::span<const std::string> queues) {
  if (!store.database.is_cluster()) return std::vector<Shards>(queues.size());
  Partitions firsts;
  for (const std::string& queue : queues) firsts.push_back(&store.partition(queue));
  std::vector<Shards> shards;
  for (const redis::Reply& counts : ask_each(firsts, read_command)) {
    shards.push_back(to_shards(counts));
  }
  return shards;
}

void set_shards(Store& store, std::string_view queue, int count) {
  require_name("a queue's name", queue);
  if (count < 1 || count > most_shards) {
    throw ConfigError{fmt::format("a queue can have from 1 to {} shards", most_shards)};
  }
  if (!store.database.is_cluster()) {
    throw ConfigError{fmt::format("shards spread a queue over a Cluster, and Redis at {} is none",
                                  store.database.describe())};
  }
  enlist_queue(store, queue);
  write_and_wait(
      store,
      Command{scripts::set_shards}.keys(store.partition(queue).keys.shard_counts()).add(count));
}

// The mark comes second, so a queue that has it is listed, and needs the home partition no more.
Shards enlist_queue(Store& store, std::string_view queue) {
  const Keyspace& keys = store.partition(queue).keys;
  const redis::Reply counts = store.database.call(read_command(keys));
  if (counts[0].is_nil()) {
    write_and_wait(store, Command{"SADD", store.home().keys.queues(), queue});
    store.database.call(Command{"HSETNX", keys.shard_counts(), "in_use", 1});
  }
  return to_shards(counts);
}

Partitions partitions_of(Store& store, std::span<const std::string> queues) {
  if (!store.database.is_cluster()) return {&store.home()};
  Partitions partitions;
  for (std::size_t index = 0; const Shards& shards : read_shards(store, queues)) {
    for (int shard = 0; shard < shards.ever; ++shard) {
      partitions.push_back(&store.partition(queues[index], shard));
    }
    ++index;
  }
  return partitions;
}

Partitions partitions_of(Store& store, const std::optional<std::string>& queue) {
  if (!store.database.is_cluster()) return {&store.home()};
  return partitions_of(store, queue ? std::vector{*queue} : queue_names(store));
}

int choose_shard(int shards, const std::optional<job::DeduplicationKey>& key, unsigned turn) {
  // The name ends in a digest.
  if (key) turn = redis::hash_slot(std::string_view{key->name}.substr(key->name.rfind(':') + 1));
  return static_cast<int>(turn % shards);
}

// Processes that each enqueue one job must not all begin with the same shard.
Router::Router(Store& for_store)
    : store{for_store}, turn_{static_cast<unsigned>(random_fraction() * redis::slot_count)} {}

const Partition& Router::route(std::string_view queue,
                               const std::optional<job::DeduplicationKey>& key, unsigned turn) {
  if (!store.database.is_cluster()) return store.home();
  return store.partition(queue, choose_shard(shards_of(queue), key, turn));
}

int Router::shards_of(std::string_view queue) {
  std::optional<int> last_known;
  {
    const std::lock_guard lock{mutex_};
    if (const auto found = known_.find(queue); found != known_.end()) {
      const SteadyTime now = steady_now();
      if (now < found->second.good_until) return found->second.shards;
      // One caller asks again, while the others go on.
      found->second.good_until = now + refresh_interval;
      last_known = found->second.shards;
    }
  }
  try {
    const int shards = enlist_queue(store, queue).in_use;
    const std::lock_guard lock{mutex_};
    known_[std::string{queue}] = {shards, steady_now() + refresh_interval};
    return shards;
  } catch (const OutcomeUnknown& cause) {
    if (!last_known) throw RedisUnavailable{cause.what()};
  } catch (const RedisError&) {
    if (!last_known) throw;
  }
  // The failure has used up the interval.
  const std::lock_guard lock{mutex_};
  known_.find(queue)->second.good_until = steady_now() + 4 * refresh_interval;
  return *last_known;
}

}  // namespace interlock::store
