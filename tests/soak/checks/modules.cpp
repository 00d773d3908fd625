// Guarantees 4 to 7.

#include <algorithm>
#include <set>
#include <utility>

#include <fmt/format.h>

#include "soak/checks/checks.hpp"

namespace interlock::soak {
namespace {

constexpr std::int64_t routes_bucket = 1;
constexpr std::int64_t redirects_bucket = 3;

std::int64_t count_not_in(const std::vector<std::int64_t>& these,
                          const std::vector<std::int64_t>& sorted) {
  return std::ranges::count_if(
      these, [&](std::int64_t id) { return !std::ranges::binary_search(sorted, id); });
}

std::string spell(const CellValue& value) {
  return fmt::format("{} in bucket {} of cell {}", value.value, value.bucket, value.cell);
}

}  // namespace

Verdict check_leases(const History& history) {
  Verdict verdict{"4. A lease has one holder, and its tokens grow", "grants"};
  std::vector<Hold> holds;
  // A holder that was frozen as it got its answer never had any time to count on.
  std::ranges::copy_if(history.evidence.holds, std::back_inserter(holds),
                       [](const Hold& hold) { return hold.begin < hold.end; });
  std::ranges::sort(holds, {}, &Hold::begin);
  std::map<int, Hold> previous;
  for (const Hold& hold : holds) {
    ++verdict.examined;
    const Hold before = std::exchange(previous[hold.key], hold);
    if (before.end <= hold.begin && before.token < hold.token) continue;
    verdict.fail(fmt::format("server {} held it {} with token {}, and server {} {} with token {}",
                             before.process, history.describe({before.begin, before.end}),
                             before.token, hold.process, history.describe({hold.begin, hold.end}),
                             hold.token));
  }
  return verdict;
}

Verdict check_writers(const History& history) {
  Verdict verdict{"5. No ClickHouse writer runs during a migration", "migrations"};
  verdict.examined = std::ssize(history.evidence.migrations);
  for (const JobId job : history.jobs()) {
    if (history.push_of(job).kind != Kind::writer) continue;
    for (const Run* run : history.runs_of(job)) {
      const Interval writing = history.span_of(*run);
      for (const Interval& migration : history.evidence.migrations) {
        if (!migration.meets(writing)) continue;
        verdict.fail_unless(
            history.had_fault({FaultKind::freeze, FaultKind::stall},
                              {writing.begin - settling_time, writing.end}, run->process),
            "frozen past its registration",
            [&] { return history.describe(migration) + " met " + history.describe(job); });
      }
    }
  }
  return verdict;
}

RowAudit audit_rows(std::string table, std::vector<std::int64_t> due,
                    std::vector<std::int64_t> found, std::vector<std::int64_t> committed) {
  std::ranges::sort(found);
  std::ranges::sort(committed);
  RowAudit audit{.table = std::move(table), .rows = std::ssize(found)};
  found.erase(std::ranges::unique(found).begin(), found.end());
  audit.doubled = audit.rows - std::ssize(found);
  audit.uncommitted = count_not_in(found, committed);
  std::erase_if(due, [&](std::int64_t id) { return std::ranges::binary_search(found, id); });
  audit.missing = std::ssize(due);
  return audit;
}

Verdict check_rows(const History& history) {
  Verdict verdict{"6. The synced table and the rebuilt view hold each row once", "rows"};
  for (const RowAudit& audit : history.evidence.audits) {
    verdict.examined += audit.rows;
    if (audit.missing + audit.doubled + audit.uncommitted == 0) continue;
    verdict.fail(fmt::format("{} had {} rows: {} missing, {} doubled, {} never committed",
                             audit.table, audit.rows, audit.missing, audit.doubled,
                             audit.uncommitted));
  }
  return verdict;
}

Verdict check_claims(const Claims& claims) {
  Verdict verdict{"7. Claims match what the databases committed", "rows"};
  verdict.examined = std::ssize(claims.rows);
  if (claims.open_leases > 0) verdict.fail(fmt::format("{} leases are open", claims.open_leases));

  const std::set<CellValue> rows{claims.rows.begin(), claims.rows.end()};
  const std::set<CellValue> claimed{claims.claimed.begin(), claims.claimed.end()};
  std::map<std::string, std::int64_t> owner_of_path;
  for (const CellValue& claim : claimed) {
    if (!rows.contains(claim)) verdict.fail("no row holds the claim " + spell(claim));
    if (claim.bucket != routes_bucket && claim.bucket != redirects_bucket) continue;
    if (owner_of_path.try_emplace(claim.value, claim.cell).first->second != claim.cell) {
      verdict.fail("two cells have claimed " + claim.value);
    }
  }
  for (const CellValue& row : rows) {
    if (claimed.contains(row)) continue;
    // Redirects are claimed after the commit, so another cell can have been first.
    const auto owner = owner_of_path.find(row.value);
    verdict.fail_unless(
        row.bucket == redirects_bucket && owner != owner_of_path.end() && owner->second != row.cell,
        "a redirect that the other cell has", [&] { return "nobody has claimed " + spell(row); });
  }
  return verdict;
}

}  // namespace interlock::soak
