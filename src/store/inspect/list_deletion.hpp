#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "store/store.hpp"

namespace interlock::store {

/// Which jobs a deletion takes, and who hears of it.
struct Deletion {
  std::function<bool(std::string_view payload)> doomed;
  /// Called with the count whenever jobs have left the list.
  std::function<void(std::int64_t)> deleted;
  std::function<bool()> wants_more = [] { return true; };
  /// The last so many jobs that were doomed are not deleted, and may be asked about again.
  std::function<void(std::int64_t)> reconsider = [](std::int64_t) {};
};

/// Deletes jobs of a queue or a parked queue in bounded steps, from the newest to the oldest. It
/// waits for any other deletion from that list, passes over jobs that are pushed meanwhile unless
/// it loses its place, and ends however many there are. Between any two steps the list is in order.
///
/// Redis cannot reach into the middle of a long list quickly. From there on, the jobs that stay are
/// copied to a second list, which replaces the first in one step. If Redis has no room for that,
/// the jobs are deleted in place, in slower steps.
void delete_from_list(const Partition& partition, const std::string& key, const Deletion& deletion);

}  // namespace interlock::store
