#include "store/keyspace.hpp"

#include <fmt/format.h>

#include "redis/database.hpp"
#include "redis/slots.hpp"

namespace interlock::store {
namespace {

using redis::slot_count;

/// A half, a quarter, three quarters, an eighth and so on of the way round the slots. However many
/// shards there are, they then lie far apart.
int distance_from_first(int shard) {
  int distance = 0;
  for (int step = slot_count / 2; shard > 0; shard /= 2, step /= 2) distance += shard % 2 * step;
  return distance;
}

// The numbers come first, because a tag ends at any `}` in the queue's name.
std::string tag_of(std::string_view queue, int shard) {
  constexpr int tolerance = 64;
  std::string tag = fmt::format("{{0:{}}}:", queue);
  const int wanted = redis::hash_slot(tag) + distance_from_first(shard);
  for (int salt = 0; shard > 0; ++salt) {
    tag = fmt::format("{{{}.{}:{}}}:", shard, salt, queue);
    if ((redis::hash_slot(tag) - wanted + 2 * slot_count) % slot_count < tolerance) break;
  }
  return tag;
}

}  // namespace

Keyspace Keyspace::of_cluster() {
  Keyspace keys;
  keys.tag_ = redis::Database::cluster_tag;
  return keys;
}

Keyspace Keyspace::of_shard(Name queue, int shard) {
  Keyspace keys;
  keys.tag_ = tag_of(queue, shard);
  keys.only_queue_ = queue;
  keys.shard_ = shard;
  return keys;
}

std::uint16_t Keyspace::hash_slot() const {
  return redis::hash_slot(tag_);
}

}  // namespace interlock::store
