#pragma once

// Adds a file's jobs once, however often it is interrupted and begun again. Each partition counts
// the jobs that it takes in the same step, and a job always goes to the same partition.

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>

#include "store/enqueue/sorted_sets.hpp"
#include "store/inspect/traces.hpp"

namespace interlock::store {

/// A job to put back exactly as it was.
struct Restoration {
  std::string payload;
  /// Unset for the back of `queue`.
  std::optional<SortedSet> set{};
  std::string score{};
  std::string queue{};
  Traces traces{};
};

struct EarlierImport {
  std::int64_t added = 0;
  bool is_finished = false;
  bool is_again = false;
};

/// The latest import of the file that has this digest, if Redis remembers one. It changes nothing.
std::optional<EarlierImport> find_import(Store& store, const std::string& digest);

class Import {
 public:
  /// Goes on with the import of the file that has this digest, or begins it. With `again`, the jobs
  /// that earlier imports added do not count, except those of an unfinished one that had `again`.
  Import(Store& store, const std::string& digest, bool again);

  bool is_finished() const { return is_finished_; }
  /// How many jobs were in when this object was made.
  std::int64_t added_before() const { return added_before_; }

  /// Takes the file's next jobs, at most a page of them. Returns how many were not in yet.
  std::int64_t add(std::span<const Restoration> jobs);
  void finish();

 private:
  const Partition& partition_for(const Restoration& job, unsigned turn);
  int shards_of(std::string_view queue);

  Store& store_;
  std::string record_;
  std::string run_;
  bool is_finished_ = false;
  std::int64_t added_before_ = 0;
  /// The number of the last job that was given to `add`, and of the last that each partition had.
  std::int64_t number_ = 0;
  std::map<const Partition*, std::int64_t> last_numbers_;
  std::map<std::string, int, std::less<>> shards_;
};

}  // namespace interlock::store
