#pragma once

// Each check is a function of the evidence alone. docs/soak.md says what each one proves.

#include <map>
#include <string>
#include <vector>

#include "soak/checks/history.hpp"

namespace interlock::soak {

struct Verdict {
  /// A check that had nothing to look at has proved nothing.
  bool passed() const { return violations == 0 && examined > 0; }
  void fail(std::string what);
  /// Counts it under `allowance` if it is excused, and fails otherwise.
  void fail_unless(bool is_excused, const char* allowance, const auto& describe) {
    is_excused ? void(++allowed[allowance]) : fail(describe());
  }

  std::string claim;
  /// What `examined` counts.
  std::string unit;
  std::int64_t examined = 0;
  std::int64_t violations = 0;
  std::vector<std::string> examples{};
  std::map<std::string, std::int64_t> allowed{};
};

Verdict check_nothing_lost(const History& history);
Verdict check_one_place(const History& history);
Verdict check_repeats(const History& history);
Verdict check_exits_logged(const History& history);
Verdict check_exits_counted(const History& history);
Verdict check_bytes(const History& history);

Verdict check_schedule(const History& history);
Verdict check_deduplication(const History& history);
Verdict check_limit(const History& history);
Verdict check_cron(const History& history);

Verdict check_leases(const History& history);
Verdict check_writers(const History& history);
Verdict check_rows(const History& history);
Verdict check_claims(const Claims& claims);
Verdict check_leftovers(const History& history);
Verdict check_footprint(const History& history);

std::vector<Verdict> check_everything(const Evidence& evidence);

/// `due` had been delivered before `found` was read, and `committed` was read after it.
RowAudit audit_rows(std::string table, std::vector<std::int64_t> due,
                    std::vector<std::int64_t> found, std::vector<std::int64_t> committed);

}  // namespace interlock::soak
