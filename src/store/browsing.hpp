#pragma once

// Reads sets of any size a page at a time, while servers go on changing them. A job that stays in
// its place throughout is read once.

#include <cstdint>
#include <functional>
#include <list>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "store/sorted_sets.hpp"
#include "store/store.hpp"

namespace interlock::store {

/// How many jobs one step may handle so that Redis is busy for about a millisecond.
class PageSize {
 public:
  static constexpr std::int64_t most_jobs = 250;
  static constexpr std::int64_t most_bytes = std::int64_t{256} * 1024;

  std::int64_t get() const { return jobs_; }
  void learn_from(const redis::Reply& page);

 private:
  std::int64_t jobs_ = 4;
};

struct ScoredJob {
  std::string payload;
  /// As Redis writes it, so that it goes back exactly.
  std::string score;
};

/// A sorted set, earliest first.
class SetReader {
 public:
  SetReader(const Partition& partition, SortedSet set, std::int64_t skip = 0)
      : partition_{partition}, key_{key_of(partition.keys, set)}, skip_{skip} {}

  /// Empty at the end.
  std::vector<ScoredJob> next();

 private:
  std::vector<ScoredJob> read(const redis::Command& command);
  std::vector<ScoredJob> read_after_last();

  const Partition& partition_;
  std::string key_;
  std::int64_t skip_;
  std::optional<ScoredJob> last_;
  /// Whether the last page had a single score.
  bool is_in_tie_ = false;
  PageSize page_;
};

/// One sorted set of several partitions, as if it were one. Equal scores go by partition.
class MergedSetReader {
 public:
  struct Job : ScoredJob {
    const Partition* partition;
  };

  MergedSetReader(const Partitions& partitions, SortedSet set, std::int64_t skip);

  /// Empty at the end.
  std::vector<Job> next();

 private:
  struct Part {
    void refill();

    const Partition* partition;
    SetReader reader;
    /// What was read and not yet passed on, the earliest last.
    std::vector<ScoredJob> ahead{};
    double score = 0;
  };

  std::list<Part> parts_;
};

/// A queue or a lot, oldest first. It ends even if jobs keep arriving.
class ListReader {
 public:
  ListReader(const Partition& partition, std::string key, std::int64_t skip = 0);

  /// Empty at the end.
  std::vector<std::string> next();

 private:
  std::vector<std::string> read(std::int64_t depth, std::int64_t count);
  std::vector<std::string> read_after_last();

  const Partition& partition_;
  std::string key_;
  /// How many jobs lay between the old end and the next page, when we last looked.
  std::int64_t depth_;
  std::int64_t remaining_;
  std::optional<std::string> last_;
  PageSize page_;
};

/// About a page of each list's oldest jobs, oldest first, in two round trips for all the lists.
std::vector<std::vector<std::string>> oldest_pages(redis::Database& database,
                                                   std::span<const std::string> keys);

std::int64_t size_of(const Partitions& partitions, SortedSet set);
std::int64_t list_length(const Partition& partition, const std::string& key);

/// Each lot of a class that has jobs, with their number, until `visit` returns false. A limit with
/// a key argument can make any number of lots. Returns whether it got to the end.
bool for_each_lot(const Partition& partition, const ParkedClass& owner,
                  const std::function<bool(const Lot&, std::int64_t jobs)>& visit);

}  // namespace interlock::store
