#include "cells/comparison.hpp"

#include <algorithm>

#include "cells/table.hpp"

namespace interlock::cells {
namespace {

constexpr std::size_t rows_in_a_page = 1000;

DirtyValues differences(const std::vector<Claim>& local, const std::vector<ClaimRecord>& remote) {
  DirtyValues dirty_values;
  std::vector<bool> matched(local.size());
  for (const ClaimRecord& record : remote) {
    const Claim& claim = record.claim;
    const auto row = std::ranges::lower_bound(local, claim.source, {}, &Claim::source);
    if (row != local.end() && row->source == claim.source && row->bucket == claim.bucket &&
        row->subject == claim.subject && !record.lease) {
      matched[row - local.begin()] = true;
    } else {
      dirty_values[claim.bucket].former_holders.insert(claim.source);
    }
  }
  for (std::size_t index = 0; index < local.size(); ++index) {
    if (!matched[index]) dirty_values.try_emplace(local[index].bucket);
  }
  return dirty_values;
}

}  // namespace

DirtyValues Comparison::next_page() {
  Table::Page page = Table{*cell_.pool.take(), claimable_}.after(position_, rows_in_a_page);
  RecordPage remote =
      cell_.patient->records({claimable_.source, {claimable_.bucket}, position_, page.through});
  if (remote.truncated) {
    page.through = remote.records.at(remote.records.size() - 1).claim.source.id;
    std::erase_if(page.claims, [&](const Claim& claim) { return claim.source.id > page.through; });
  }
  rows_ = std::ssize(page.claims);
  records_ = std::move(remote.records);
  done_ = page.through.empty();
  position_ = std::move(page.through);
  return differences(page.claims, records_);
}

}  // namespace interlock::cells
