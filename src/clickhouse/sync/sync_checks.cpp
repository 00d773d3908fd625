#include "clickhouse/sync/sync_checks.hpp"

#include <fmt/format.h>

#include "clickhouse/mirror/mirror.hpp"
#include "clickhouse/sync/event_sync.hpp"
#include "clickhouse/sync/sync_status.hpp"
#include "support/text.hpp"

namespace interlock::clickhouse {
namespace {

void check_sync(Findings& findings, Site& site, const std::string& subject,
                const std::string& name) {
  const bool is_mirror = !sync_named(site.options, name).mirror.empty();
  if (!is_mirror) {
    const EventSync unused{site, name};
  } else if (const auto warning = check_mirror(site, name)) {
    findings.warn(subject, *warning,
                  "Read the mirror with FINAL, in a plain or a refreshable view.");
  }

  const SyncStatus status = sync_status(site, name);
  if (status.is_failing) {
    findings.warn(subject, *status.problem,
                  fmt::format("Remove the cause, and run `interlock clickhouse sync {}`.", name));
  } else if (status.rejected_rows > 0) {
    findings.warn(subject,
                  fmt::format("it has set {} aside: {}", count_of(status.rejected_rows, "row"),
                              status.problem.value_or("")),
                  fmt::format("Make the table fit, and run `interlock clickhouse sync {} "
                              "--retry-rejected`.",
                              name));
  } else {
    findings.ok(subject, fmt::format("{}, and has {} to send",
                                     !is_mirror            ? "it sends each row once or stops"
                                     : status.rows_to_copy ? "it is copying its table"
                                                           : "it follows its table",
                                     count_of(status.pending_events, "event")));
  }
}

void check_forgotten_mirrors(Findings& findings, const Site& site) {
  for (const std::string& name : installed_mirrors(*site.postgres())) {
    const auto sync = site.options.syncs.find(name);
    if (sync != site.options.syncs.end() && !sync->second.mirror.empty()) continue;
    findings.warn(
        "sync " + name, "its trigger collects events, but this configuration has no such mirror",
        fmt::format("If no other one has, run `interlock clickhouse sync {} --uninstall`.", name));
  }
}

}  // namespace

void check_syncs(Findings& findings, Site& site) {
  for (const auto& sync : site.options.syncs) {
    const std::string subject = "sync " + sync.first;
    findings.attempt(subject, "Change the tables, or the entry under clickhouse.syncs.",
                     [&] { check_sync(findings, site, subject, sync.first); });
  }
  if (site.options.database_url.empty()) return;
  findings.attempt("syncs", "Start PostgreSQL, or correct DATABASE_URL.", [&] {
    if (may_have_syncs(site)) check_forgotten_mirrors(findings, site);
  });
}

}  // namespace interlock::clickhouse
