#include "cells/release_guard.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "cells/comparison.hpp"
#include "cells/table.hpp"

namespace interlock::cells {
namespace {

/// So few are never a large share of one column's claims.
constexpr std::int64_t a_few = 10;

struct Share {
  std::int64_t orphans = 0;
  std::int64_t claims = 0;
};

/// The values among the dirty values that are claimed, and that no row holds.
std::vector<const DirtyValues::value_type*> orphans_among(const CellState& cell,
                                                          const DirtyValues& dirty_values) {
  std::vector<const DirtyValues::value_type*> claimed;
  std::vector<const Bucket*> buckets;
  for (const auto& dirty : dirty_values) {
    if (dirty.second.former_holders.empty()) continue;
    claimed.push_back(&dirty);
    buckets.push_back(&dirty.first);
  }
  if (claimed.empty()) return claimed;
  const auto holders = holders_of(cell, *cell.pool.take(), buckets);
  std::erase_if(claimed, [&](const auto* dirty) { return holders.contains(dirty->first); });
  return claimed;
}

// The row of an unfinished reconciliation says so under the empty model, which no claim can have.
void record_stop(const CellState& cell, const std::string& release) {
  cell.pool.take()->query(
      "INSERT INTO interlock_claim_cursor (model, attribute, source_id) VALUES ('', $1, '') "
      "ON CONFLICT (only_row) DO UPDATE SET model = '', attribute = $1, source_id = ''",
      release);
}

void forget_stop(const CellState& cell) {
  cell.pool.take()->query("DELETE FROM interlock_claim_cursor WHERE model = ''");
}

}  // namespace

void ReleaseGuard::check(const DirtyValues& dirty_values) {
  const std::int64_t orphans = std::ssize(orphans_among(cell_, dirty_values));
  if (!allowance_ || orphans > *allowance_) survey();
  allowance_ = allowance_.value_or(0) - orphans;
}

void ReleaseGuard::survey() {
  Share all;
  std::vector<std::string> large;
  for (const Claimable& claimable : cell_.options.claims) {
    Share share;
    for (Comparison comparison{cell_, claimable}; !comparison.done(); after_page()) {
      // A claim under a lease is changing, and its row may not be committed yet.
      DirtyValues dirty_values = comparison.next_page();
      for (const ClaimRecord& record : comparison.records()) {
        record.lease ? void(dirty_values.erase(record.claim.bucket)) : void(++share.claims);
      }
      share.orphans += std::ssize(orphans_among(cell_, dirty_values));
    }
    if (share.orphans > a_few && share.orphans * 10 > share.claims) {
      large.push_back(fmt::format("{} of the {} claims on {}.{}", share.orphans, share.claims,
                                  claimable.model, claimable.column));
    }
    all = {all.orphans + share.orphans, all.claims + share.claims};
  }
  if (large.empty() && all.orphans > 1 && all.orphans * 2 > all.claims) {
    large.push_back(fmt::format("{} of the {} claims", all.orphans, all.claims));
  }

  if (!large.empty()) {
    const std::string release =
        fmt::format("no row in the database holds {}", fmt::join(large, ", or "));
    record_stop(cell_, release);
    if (!confirm_) {
      throw ReleaseStopped{fmt::format(
          "stopped before releasing claims of cell {}: {}. If {} is this cell's database, confirm "
          "with `interlock claims reconcile`",
          cell_.options.id, release, cell_.pool.take()->describe())};
    }
    confirm_(release);
  }
  forget_stop(cell_);
  allowance_ = all.orphans + a_few;
}

std::optional<std::string> stopped_release(postgres::Connection& database) {
  const postgres::Result stop =
      database.query("SELECT attribute FROM interlock_claim_cursor WHERE model = ''");
  return stop.empty() ? std::nullopt : std::optional{stop[0].text(0)};
}

}  // namespace interlock::cells
