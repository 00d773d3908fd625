#pragma once

// Looking at jobs. Everything here goes in bounded steps and flat memory, whatever a set holds.

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "store/enqueue/sorted_sets.hpp"
#include "store/inspect/stand_in.hpp"

namespace interlock::admin {

using store::Store;

/// `busy` jobs are running, or fetched and about to.
enum class JobSet { queue, schedule, retry, dead, parked, busy };

std::string_view to_string(JobSet set);
/// Throws ConfigError.
JobSet parse_job_set(std::string_view name);
std::optional<store::SortedSet> as_sorted_set(JobSet set);

struct JobFilter {
  /// An unreadable job has no class and no jid. `stored_queue` is as in FoundJob.
  bool matches(std::string_view payload, std::string_view stored_queue) const;
  /// Such as `dead, class MailJob`.
  std::string describe() const;

  JobSet set;
  std::optional<std::string> class_name{};
  std::optional<std::string> queue{};
  std::optional<std::string> jid{};
};

struct FoundJob {
  std::int64_t size() const { return store::stored_size(payload); }

  JobSet set;
  /// For an oversized job, a stand-in.
  std::string payload;
  /// Empty in a sorted set of a single Redis, where only the payload says.
  std::string queue{};
  /// In a sorted set.
  std::string score{};
  /// When it is due, when it died, or when it started to run.
  std::optional<Time> at{};
  /// The parked queue of a parked job, or the process that has a busy one.
  std::string place{};
  /// Null for a job that Ruby is running.
  const store::Partition* partition = nullptr;
  /// Where the job is that a stand-in is for.
  std::optional<store::Location> location{};
};

/// Gets one page of jobs, never an empty one, and returns whether it wants more.
using PageVisitor = std::function<bool(std::span<FoundJob>)>;

/// The oldest or earliest first, from the `skip`th match on. Queues, their shards and parked queues
/// come one after another.
void for_each_page(Store& store, const JobFilter& filter, const PageVisitor& visit,
                   std::int64_t skip = 0);
/// The jobs that one server holds in a partition. Returns false if `visit` wanted no more.
bool for_each_in_flight_page(const store::Partition& partition, const std::string& owner,
                             const PageVisitor& visit);
std::vector<FoundJob> list_jobs(Store& store, const JobFilter& filter, std::int64_t skip,
                                std::size_t most);
std::int64_t count_jobs(Store& store, const JobFilter& filter);
/// Searches every set.
std::optional<FoundJob> find_job(Store& store, const std::string& jid);

/// A queue or a parked queue.
struct JobList {
  const store::Partition& partition;
  std::string key;
  std::string queue;
  std::string parked_queue;
  std::int64_t length;
};

/// Returns whether it wants more.
using ListVisitor = std::function<bool(const JobList&)>;

/// The lists of `queue` or `parked` that may hold a match.
void for_each_list(Store& store, const JobFilter& filter, const ListVisitor& visit);

}  // namespace interlock::admin
