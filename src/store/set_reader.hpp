#pragma once

// Reads sorted sets of any size a page at a time, while servers go on changing them. A job that
// stays in its place throughout is read once.

#include <cstdint>
#include <list>
#include <optional>
#include <string>
#include <vector>

#include "store/page_size.hpp"
#include "store/sorted_sets.hpp"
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

std::int64_t size_of(const Partitions& partitions, SortedSet set);

}  // namespace interlock::store
