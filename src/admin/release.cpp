#include "admin/release.hpp"

#include <algorithm>

#include "admin/jobs.hpp"
#include "server/maintenance/recovery.hpp"
#include "store/inflight/owners.hpp"
#include "store/inspect/page_size.hpp"
#include "store/parking/parking.hpp"
#include "store/shards.hpp"

namespace interlock::admin {
namespace {

using store::Partition;

std::int64_t count_orphans(const Partition& partition) {
  std::int64_t count = 0;
  for (const std::string& owner : store::overdue_owners(partition)) {
    for_each_in_flight_page(partition, owner, [&](std::span<FoundJob> page) {
      count += std::ssize(page);
      return true;
    });
  }
  return count;
}

void unpark_all(const Partition& partition, const Tally& tally) {
  for (const store::ParkedClass& parked_class : store::parked_classes(partition)) {
    store::for_each_parked_queue(
        partition, parked_class, [&](const store::ParkedQueue& parked_queue, std::int64_t length) {
          // No more than there were, or it would never end beside a server that parks them again.
          for (std::int64_t moved = 1; length > 0 && moved > 0; length -= moved) {
            moved = store::unpark(partition, parked_queue,
                                  std::min(length, 2 * store::PageSize::most_jobs));
            tally(moved);
          }
          return true;
        });
  }
}

}  // namespace

std::set<std::string> live_servers(Store& store) {
  const std::vector<std::string> all = store::all_owners(store.home());
  std::set<std::string> live{all.begin(), all.end()};
  for (const std::string& owner : store::overdue_owners(store.home())) live.erase(owner);
  return live;
}

Stranded find_stranded(Store& store) {
  Stranded found{.parked = count_jobs(store, {JobSet::parked})};
  for (const Partition* partition : store::partitions_of(store)) {
    found.orphaned += count_orphans(*partition);
  }
  return found;
}

// Orphans go second, and so ahead: some of them came out of a parked queue.
Stranded release_stranded(Store& store, const Author& author) {
  Stranded released;
  const auto release = [&](const Tally& tally) {
    for (const Partition* partition : store::partitions_of(store)) {
      unpark_all(*partition, tally);
      for (const std::string& owner : store::overdue_owners(*partition)) {
        const std::int64_t count = server::recover(*partition, owner);
        released.orphaned += count;
        tally(count);
      }
    }
  };
  const std::int64_t total =
      audited(store, author.entry("jobs release", "parked and orphaned"), release);
  released.parked = total - released.orphaned;
  return released;
}

}  // namespace interlock::admin
