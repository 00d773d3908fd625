#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <interlock/time.hpp>

#include "job/deduplication.hpp"
#include "store/lot.hpp"

namespace interlock::store {

/// Where a job goes when it leaves its batch, and what goes with it.
struct Fate {
  enum class Place {
    nowhere,
    /// The front of its queue or lot, to be the next one out.
    front,
    /// The back of its queue or lot.
    back,
    schedule,
    retry,
    dead,
  };

  /// One more run, if a duplicate was turned away while this job held its key.
  struct Rerun {
    std::string jid;
    std::string payload;
  };

  /// Whether it takes more memory in Redis than the job did in flight.
  bool grows() const { return place > Place::back; }

  Place place = Place::nowhere;
  std::string payload{};
  /// For the sorted sets.
  Time score{};
  /// Null for the queue.
  std::shared_ptr<const Lot> lot{};

  std::optional<job::DeduplicationKey> frees{};
  std::optional<Rerun> rerun{};
  /// The jid of a resumable job whose cursor is no longer needed.
  std::optional<std::string> forgets_cursor{};
};

/// What has become of some jobs of one batch.
struct Settlement {
  struct Entry {
    std::uint32_t index;
    /// Null for a job that simply finished.
    const Fate* fate;
  };

  std::int64_t batch;
  std::string_view queue;
  /// By rising index.
  std::vector<Entry> entries{};
  /// Whether every other job of the batch is settled. Entries without a fate may then be left out.
  bool ends_batch = false;
  /// How many Redis has confirmed as settled. If a failover has undone any of that, the batch is
  /// left as it is, for its holder's audit to hand back.
  std::size_t settled_before = 0;
};

}  // namespace interlock::store
