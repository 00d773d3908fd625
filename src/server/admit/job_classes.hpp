#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "job/payload.hpp"
#include "server/admit/policy_source.hpp"
#include "server/fetch/partition_state.hpp"
#include "server/observe/job_metrics.hpp"

namespace interlock::server {

/// All that admission needs to know about one class in one queue, under one policy. Immutable.
struct JobClass {
  /// The parked queue of that job under the class's limit, which it must have.
  ParkedQueuePointer limited_queue(const job::Payload& payload) const;

  store::ParkedClass names;
  /// Null for an unknown class.
  const WorkerDefinition* worker;
  JobMetrics& metrics;
  /// That of the policy.
  std::uint64_t generation;
  /// Null while nothing holds the class back.
  std::unique_ptr<const gates::Rules> rules;
  ParkedQueuePointer paused_queue;
  ParkedQueuePointer unkeyed_queue;
  /// Those of every class. Null while there are none.
  std::shared_ptr<const store::Cancels> cancels;
};

/// The classes that a server has met, and their metrics. Thread-safe.
class JobClasses {
 public:
  struct Key {
    bool operator==(const Key&) const = default;

    std::string_view queue;
    std::string_view class_name;
    int shard;
  };

  JobClasses(const Workers& workers, const PolicySource& policy)
      : workers_{workers}, policy_{policy} {}

  /// Leaves `job_class` as it is, without a lock, if it is still the right one.
  void find(const FetchedList& list, const job::Payload& payload,
            std::shared_ptr<const JobClass>& job_class) {
    const Key key{list.jobs.queue, payload.class_name(), list.partition->keys.shard()};
    if (!job_class || job_class->generation != policy_.generation() ||
        key_of(job_class->names) != key) {
      job_class = look_up(key);
    }
  }

  void expose(telemetry::Exposition& out);
  /// Since the server started.
  store::JobCounts counts();
  /// What has happened since the last call. Only one thread at a time may call it.
  store::ActivityByClass take_activity();

 private:
  struct Entry {
    const store::ParkedClass names;
    const WorkerDefinition* const worker = nullptr;
    JobMetrics metrics{};
    /// The part of `metrics` that `take_activity` has given out.
    store::Activity taken{};
    /// The mutex guards it.
    std::shared_ptr<const JobClass> job_class{};
  };

  struct Hash {
    std::size_t operator()(const Key& key) const;
  };

  static Key key_of(const store::ParkedClass& names) {
    return {names.queue, names.class_name, names.shard};
  }
  std::shared_ptr<const JobClass> look_up(const Key& key);
  std::shared_ptr<const JobClass> make_class(const Key& key, Entry& entry) const;
  Entry* entry_for(const Key& key);
  std::vector<Entry*> entries();

  const Workers& workers_;
  const PolicySource& policy_;
  std::mutex mutex_;
  /// Each key is a view of its entry's names. No entry is ever removed.
  std::unordered_map<Key, std::unique_ptr<Entry>, Hash> entries_;
  std::size_t unknown_count_ = 0;
  /// For unknown classes, once there have been too many to remember each.
  Entry overflow_{{"", "unknown"}};
  bool has_overflowed_ = false;
};

}  // namespace interlock::server
