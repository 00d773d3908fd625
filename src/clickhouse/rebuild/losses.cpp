#include "clickhouse/rebuild/losses.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "support/spelling.hpp"

namespace interlock::clickhouse::rebuild {
namespace {

/// Sums of floats in another order differ by less than this share.
constexpr double rounding = 1e-6;

}  // namespace

Allowance Allowance::of(const Stage& stage, const Options& all, const ViewOptions& own,
                        const RebuildOptions& request) {
  Allowance allowance;
  std::optional<double> configured;
  for (const View& view : stage.views) {
    const ViewOptions options = options_of(all, view.name.name, own);
    if (all.views.contains(view.name.name)) {
      configured = std::min(configured.value_or(1), options.max_loss);
    }
    allowance.assumes_no_retries &= request.assume_no_retries || options.assume_no_retries;
    if (!request.allow_history_loss && !options.allow_history_loss &&
        allowance.forgetting.empty()) {
      allowance.forgetting = view.forgetting();
    }
  }
  if (!request.accept_differences) allowance.share = configured.value_or(own.max_loss);
  return allowance;
}

std::string describe(const TableDifferences& differences) {
  std::string text = fmt::format(
      "{}{}: of {}, {} removed and {} changed; {} added", differences.table,
      differences.is_sampled ? ", going by a sample" : "", count_of(differences.keys, "key"),
      differences.removed, differences.changed, differences.added);
  for (const auto& [name, before, after] : differences.totals) {
    if (before == after || (differences.removed + differences.changed + differences.added) == 0)
      continue;
    text += fmt::format("; {} from {:.15g} to {:.15g}", name, before, after);
  }
  return text;
}

std::string excess_loss(const Comparison& comparison, double share) {
  const TableDifferences& differences = comparison.counts;
  const auto say = [&](double lost, std::string_view what) {
    return fmt::format("{:.3g}% of {} in {} would go, and {:.3g}% may", 100 * lost, what,
                       differences.table, 100 * share);
  };
  const auto keys = static_cast<double>(differences.keys);
  const auto removed = static_cast<double>(differences.removed);
  if (removed > share * keys) return say(removed / keys, "the keys");
  for (std::size_t at = 0; const auto& [name, before, after] : differences.totals) {
    const Shrinkage& shrinkage = comparison.shrinkages.at(at++);
    const double overall = std::abs(before) < rounding ? 0 : (before - after) / before;
    const double by_key = shrinkage.whole < rounding ? 0 : shrinkage.lost / shrinkage.whole;
    const double lost = std::min(std::max(overall, by_key), 1.0);
    if (lost > share + rounding) return say(lost, "the total of " + name);
  }
  const double doubtful = std::min(removed + static_cast<double>(comparison.unexplained), keys);
  if (doubtful > share * keys) {
    return fmt::format(
        "{:.3g}% of the keys in {} would go, or change with no total to show what they keep, and "
        "{:.3g}% may",
        100 * doubtful / keys, differences.table, 100 * share);
  }
  return "";
}

}  // namespace interlock::clickhouse::rebuild
