#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "store/parking/parked_queue.hpp"

namespace interlock::store {

/// The name of every key that holds jobs or their bookkeeping. docs/storage.md has the formats.
///
/// A single Redis has one keyspace, with Sidekiq's names. On a Cluster the same names stand behind
/// a hash tag: one for each shard of each queue, and one for what belongs to no queue.
class Keyspace {
 public:
  using Name = std::string_view;

  Keyspace() = default;
  static Keyspace of_cluster();
  static Keyspace of_shard(Name queue, int shard);

  /// Empty unless this is a shard.
  const std::string& only_queue() const { return only_queue_; }
  int shard() const { return shard_; }
  bool is_whole() const { return tag_.empty(); }
  bool is_shard() const { return !only_queue_.empty(); }
  /// Whether that queue's jobs, or some of them, are here.
  bool holds(Name queue) const { return is_whole() || queue == only_queue_; }
  /// The queue that a job goes to from here, if its payload names `wanted`.
  Name queue_for(Name wanted) const { return is_shard() ? only_queue_ : wanted; }
  std::uint16_t hash_slot() const;
  bool operator==(const Keyspace& other) const { return tag_ == other.tag_; }

  // Sidekiq's keys.
  std::string queues() const { return key("queues"); }
  std::string queue(Name name) const { return key("queue:", name); }
  std::string schedule() const { return key("schedule"); }
  std::string retry() const { return key("retry"); }
  std::string dead() const { return key("dead"); }
  std::string processes() const { return key("processes"); }
  std::string process(Name identity) const { return key(identity); }
  std::string work(Name identity) const { return key(identity, ":work"); }
  /// What Sidekiq up to 6.4.1 calls `work`.
  std::string workers(Name identity) const { return key(identity, ":workers"); }
  std::string signals(Name identity) const { return key(identity, "-signals"); }
  std::string statistic(Name name) const { return key("stat:", name); }
  std::string daily_statistic(Name name, Name date) const { return key("stat:", name, ":", date); }
  std::string cursor(Name jid) const { return key("it-", jid); }

  // Jobs in flight.
  std::string owners() const { return key("interlock:holders"); }
  std::string owned(Name identity) const { return key("interlock:held:", identity); }
  std::string recovered(Name identity) const { return key("interlock:recovered:", identity); }
  std::string heartbeat_timeouts() const { return key("interlock:timeouts"); }
  std::string in_flight(Name identity, std::int64_t number) const {
    return key("interlock:batch:", identity, ":", std::to_string(number));
  }
  std::string crashed_jobs(Name class_name) const { return key("interlock:crashed:", class_name); }

  // Parked jobs and the limits that they wait for.
  std::string parked_classes() const { return key("interlock:parked"); }
  std::string parked_queues(const ParkedClass& parked_class) const {
    return key("interlock:lots:", parked_class.id());
  }
  std::string parked_queue(const ParkedQueue& parked_queue) const {
    return key("interlock:lot:", parked_queue.parked_class.id(), parked_queue.name);
  }
  std::string slots(const ParkedQueue& parked_queue) const {
    return limit_key("interlock:slots:", parked_queue);
  }
  std::string rate(const ParkedQueue& parked_queue) const {
    return limit_key("interlock:rate:", parked_queue);
  }

  /// Written only to learn whether writes are confirmed.
  std::string probe() const { return key("interlock:probe"); }
  std::string shard_counts() const { return key("interlock:shards"); }
  std::string deduplication(Name name) const { return key("interlock:dedup:", name); }
  std::string duplicate_count() const { return key("interlock:duplicates"); }
  std::string cron_ticks() const { return key("interlock:cron"); }
  std::string controls() const { return key("interlock:controls"); }
  std::string controls_version() const { return key("interlock:controls:version"); }
  std::string cancels() const { return key("interlock:cancels"); }
  std::string audit() const { return key("interlock:audit"); }

  // What operators' commands keep while they work. Each of these expires.
  std::string deletion_lock(Name list) const { return key("interlock:deleting:", list); }
  std::string returned_jobs(Name list) const { return key("interlock:returned:", list); }
  std::string deletion_copy(Name list) const { return key("interlock:kept:", list); }
  std::string export_copy(Name nonce) const { return key("interlock:export:", nonce); }
  std::string import_run(Name digest) const { return key("interlock:import:", digest); }
  std::string import_progress(Name run) const { return key("interlock:imported:", run); }

  /// The inverse of `queue`.
  std::string queue_name(Name queue_key) const {
    return std::string{queue_key.substr(queue("").size())};
  }

 private:
  template <class... Parts>
  std::string key(const Parts&... parts) const {
    std::string joined;
    joined.reserve((tag_.size() + ... + Name{parts}.size()));
    joined.append(tag_);
    (joined.append(parts), ...);
    return joined;
  }

  /// A limit spans all the queues of its class.
  std::string limit_key(Name prefix, const ParkedQueue& parked_queue) const {
    return key(prefix, parked_queue.name, ":", parked_queue.parked_class.class_name);
  }

  std::string tag_;
  std::string only_queue_;
  int shard_ = 0;
};

}  // namespace interlock::store
