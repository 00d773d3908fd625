#pragma once

// Reads lists of any length a page at a time, while servers go on taking from them. A job that
// stays in its list throughout is read once. An oversized one comes as a stand-in.

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "store/inspect/page_size.hpp"
#include "store/inspect/stand_in.hpp"
#include "store/store.hpp"

namespace interlock::store {

/// A queue or a parked queue, oldest first. It ends even if jobs keep arriving.
class ListReader {
 public:
  ListReader(const Partition& partition, std::string key, std::int64_t skip = 0);

  /// Empty at the end.
  std::vector<std::string> next();
  /// Of the last job that `next` gave. No other job of a page can be a stand-in.
  const Location& location() const { return location_; }

 private:
  std::vector<std::string> read_plainly(std::int64_t most);
  std::vector<std::string> read_by_script(std::int64_t most);

  const Partition& partition_;
  Location location_;
  std::int64_t skip_;
  std::optional<std::int64_t> remaining_;
  std::optional<std::string> last_;
  std::int64_t last_count_ = 0;
  std::int64_t jobs_read_ = 0;
  std::shared_ptr<redis::Connection> connection_;
};

/// The jobs of an in-flight list, the oldest first and without the acknowledged ones. It ends if
/// the in-flight list does.
class InFlightReader {
 public:
  InFlightReader(const Partition& partition, std::string_view owner, std::int64_t number)
      : partition_{partition},
        location_{.key = partition.keys.in_flight(owner, number), .index = -1} {}

  /// Empty at the end.
  std::vector<std::string> next();
  const Location& location() const { return location_; }

 private:
  const Partition& partition_;
  Location location_;
};

/// Up to `most` of each list's oldest jobs, oldest first, in one round trip. The lists share a
/// budget of bytes, so a page may be empty although its list is not.
std::vector<std::vector<std::string>> oldest_pages(redis::Database& database,
                                                   std::span<const std::string> keys,
                                                   std::int64_t most = PageSize::most_jobs);
/// The newest first.
std::vector<std::string> newest_page(redis::Database& database, const std::string& key);
/// Empty if there is none.
std::string oldest_job(redis::Database& database, const std::string& key);

}  // namespace interlock::store
