#pragma once

// Reads queues and lots of any length a page at a time, while servers go on taking from them. A job
// that stays in its list throughout is read once.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "store/page_size.hpp"
#include "store/store.hpp"

namespace interlock::store {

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

std::int64_t list_length(const Partition& partition, const std::string& key);

}  // namespace interlock::store
