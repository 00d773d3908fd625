#include "clickhouse/sync/sync_checks.hpp"

#include <fmt/format.h>

#include "clickhouse/sync/events.hpp"
#include "clickhouse/sync/sync.hpp"
#include "support/text.hpp"

namespace interlock::clickhouse {
namespace {

using cli::Findings;

void check_sync(Findings& findings, Site& site, const std::string& subject,
                const std::string& name) {
  const SyncOptions& options = sync_named(site.options, name);
  const Destination destination{site.clickhouse(), TableName::parse(options.table)};
  {
    const auto postgres = site.postgres();
    const postgres::Transaction only_reading{*postgres, "READ ONLY"};
    const Fitting fitting{site.clickhouse(), destination,
                          Events{*postgres, options, 0, 1}.columns()};
  }

  const Status::Sync status = sync_status(site, name);
  if (status.rejected_rows > 0) {
    findings.warn(subject,
                  fmt::format("it has set {} aside: {}", count_of(status.rejected_rows, "row"),
                              status.problem.value_or("")),
                  fmt::format("Make the table fit, and run `interlock clickhouse sync {} "
                              "--retry-rejected`.",
                              name));
  } else if (status.problem) {
    throw Error{*status.problem};
  } else {
    findings.ok(subject, fmt::format("it can run exactly once, and has {} to send",
                                     count_of(status.pending_events, "event")));
  }
}

}  // namespace

void check_syncs(Findings& findings, Site& site) {
  for (const auto& sync : site.options.syncs) {
    const std::string subject = "sync " + sync.first;
    findings.attempt(subject, "Change the tables, or the entry under clickhouse.syncs.",
                     [&] { check_sync(findings, site, subject, sync.first); });
  }
}

}  // namespace interlock::clickhouse
