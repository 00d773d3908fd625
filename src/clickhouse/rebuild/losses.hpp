#pragma once

#include <string>

#include "clickhouse/rebuild/comparison.hpp"
#include "clickhouse/rebuild/rebuild_plan.hpp"

namespace interlock::clickhouse::rebuild {

/// What a stage's target may lose or gain without a question.
struct Allowance {
  /// `own` is the entry of the view whose rebuild it is.
  static Allowance of(const Stage& stage, const Options& all, const ViewOptions& own,
                      const RebuildOptions& request);

  double share = 1;
  /// Why its history may be gone from a source, unless losing that has been consented to.
  std::string forgetting{};
  /// Whether it may gain rows without their inserts' tokens.
  bool assumes_no_retries = true;
};

/// Such as `db.totals: of 10 keys, 0 removed and 2 changed; 1 added; n from 30 to 31`.
std::string describe(const TableDifferences& differences);

/// What would go, if that is more than this share of the keys or of a total. Otherwise empty.
std::string excess_loss(const Comparison& comparison, double share);

}  // namespace interlock::clickhouse::rebuild
