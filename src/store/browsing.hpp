#pragma once

// Reads sets of any size a page at a time, while servers go on changing them. A job that stays in
// its place throughout is read once.

#include <cstdint>
#include <functional>
#include <optional>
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
  SetReader(Store& store, SortedSet set, std::int64_t skip = 0)
      : store_{store}, key_{key_of(store.keys, set)}, skip_{skip} {}

  /// Empty at the end.
  std::vector<ScoredJob> next();

 private:
  Store& store_;
  std::string key_;
  std::int64_t skip_;
  std::optional<ScoredJob> last_;
  PageSize page_;
};

/// A queue or a lot, oldest first. It ends even if jobs keep arriving.
class ListReader {
 public:
  ListReader(Store& store, std::string key, std::int64_t skip = 0);

  /// Empty at the end.
  std::vector<std::string> next();

 private:
  std::vector<std::string> read(std::int64_t depth, std::int64_t count);
  std::vector<std::string> read_after_last();

  Store& store_;
  std::string key_;
  /// How many jobs lay between the old end and the next page, when we last looked.
  std::int64_t depth_;
  std::int64_t remaining_;
  std::optional<std::string> last_;
  PageSize page_;
};

std::int64_t size_of(Store& store, SortedSet set);
std::int64_t list_length(Store& store, const std::string& key);

/// Each lot of a class that has jobs, with their number, until `visit` returns false. A limit with
/// a key argument can make any number of lots. Returns whether it got to the end.
bool for_each_lot(Store& store, const ParkedClass& owner,
                  const std::function<bool(const Lot&, std::int64_t jobs)>& visit);

}  // namespace interlock::store
