#pragma once

// Reads sorted sets of any size a page at a time, while servers go on changing them. A job that
// stays in its place throughout is read once. An oversized one comes as a stand-in.

#include <cstdint>
#include <list>
#include <optional>
#include <string>
#include <vector>

#include "store/enqueue/sorted_sets.hpp"
#include "store/inspect/page_size.hpp"
#include "store/store.hpp"

namespace interlock::store {

struct ScoredJob {
  std::string payload;
  /// As Redis writes it, so that it goes back exactly.
  std::string score;
};

/// A sorted set, earliest first.
class SetReader {
 public:
  SetReader(const Partition& partition, SortedSet set, std::int64_t skip)
      : partition_{partition}, key_{key_of(partition.keys, set)}, skip_{skip} {}

  struct Page {
    std::vector<ScoredJob> jobs;
    /// The score of the next job, if that did not fit a strict budget.
    std::optional<double> left_out;
  };

  /// At the end it has neither. A strict budget of bytes is never passed, even by a single job.
  Page next(std::optional<std::int64_t> strict_budget);

 private:
  const Partition& partition_;
  std::string key_;
  std::int64_t skip_;
  std::optional<std::string> last_score_;
  /// Kept only while more jobs have that score.
  std::optional<std::string> last_payload_;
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
    /// Returns whether it has a job left.
    bool refill(std::optional<std::int64_t> strict_budget);

    const Partition* partition;
    SetReader reader;
    /// What was read and not yet passed on, the earliest last.
    std::vector<ScoredJob> ahead{};
    /// Of its next job, which may be too large to have been read. Unset until a refill.
    std::optional<double> score{};
  };

  std::list<Part> parts_;
};

std::int64_t size_of(const Partitions& partitions, SortedSet set);

}  // namespace interlock::store
