#include <fmt/format.h>

#include <interlock/doctor.hpp>

#include "clickhouse/migrate/migration_status.hpp"
#include "clickhouse/rebuild/views.hpp"
#include "clickhouse/status.hpp"
#include "clickhouse/sync/sync_checks.hpp"
#include "support/time.hpp"
#include "support/url.hpp"

namespace interlock::clickhouse {
namespace {

void check_server(Findings& findings, const Options& options) {
  const Client client{options.url};
  const Row server = client.select({"SELECT version(), currentDatabase()"})[0];
  const Url url = Url::parse(options.url, "the ClickHouse URL");
  findings.ok("clickhouse", fmt::format("{} answers for the database {}, and is version {}",
                                        url.host, server.text(1), server.text(0)));
  if (options.cluster && client
                             .select({"SELECT 1 FROM system.clusters WHERE cluster = {name:String}",
                                      {{"name", *options.cluster}}})
                             .empty()) {
    findings.fail("clickhouse", "it knows no cluster " + *options.cluster,
                  "Set clickhouse.cluster to a name from system.clusters.");
  }
  if (url.scheme == "https") {
    check_served_certificate(findings, "clickhouse tls", url.host, url.port.value_or(8443));
  } else {
    check_plain_connection(findings, "clickhouse tls", url.host,
                           "Use https:// in CLICKHOUSE_URL, unless the network itself is private.");
  }
}

}  // namespace

std::vector<Finding> checks(Invocation& invocation, const Options& options) {
  Findings findings;
  if (options.url.empty()) {
    if (options.syncs.empty() && options.views.empty()) return {};
    findings.fail("clickhouse", "there are syncs or views, and no ClickHouse",
                  "Set CLICKHOUSE_URL, such as http://localhost:8123/database.");
    return findings.all();
  }
  std::optional<Site> site;
  if (!findings.attempt("clickhouse", "Start ClickHouse, or correct CLICKHOUSE_URL.",
                        [&] { check_server(findings, options); }) ||
      !findings.attempt(
          "clickhouse", "Give it the Redis that the servers use, where writers register.", [&] {
            site.emplace(options, invocation.redis_url(), invocation.server_options().leases);
          })) {
    return findings.all();
  }

  findings.attempt("clickhouse migrations", "Correct that, and check again.",
                   [&] { check_migrations(findings, *site); });
  check_syncs(findings, *site);
  for (const auto& view : options.views) {
    const std::string subject = "view " + view.first;
    findings.attempt(subject, "Change the view, or the entry under clickhouse.views.",
                     [&] { check_view(findings, *site, subject, view.first); });
  }
  return findings.all();
}

}  // namespace interlock::clickhouse
