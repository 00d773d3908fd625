#include "postgres/checks.hpp"

#include <fmt/format.h>
#include <libpq-fe.h>

#include <interlock/doctor.hpp>

#include "postgres/outbox.hpp"
#include "support/spelling.hpp"
#include "support/time.hpp"

namespace interlock::postgres {
namespace {

using namespace std::chrono_literals;

void check_server(Findings& findings, Connection& database) {
  const auto setting = [&](const char* name) {
    return database.query("SELECT current_setting($1)", name)[0].text(0);
  };
  const std::string name = database.describe();
  const int version = PQserverVersion(database.native()) / 10'000;
  if (version < 13) {
    findings.fail("postgres", fmt::format("{} is version {}", name, version),
                  "Upgrade to PostgreSQL 13 or later, and for syncs to 14.");
  } else if (setting("transaction_read_only") == "on") {
    findings.fail("postgres", name + " takes no writes",
                  "Point DATABASE_URL at the primary, with default_transaction_read_only off.");
  } else {
    findings.ok("postgres", fmt::format("{} answers, and is version {}", name, version));
  }

  if (PQsslInUse(database.native()) == 1) {
    findings.ok("postgres tls", "the connection is encrypted");
  } else {
    check_plain_connection(findings, "postgres tls", PQhost(database.native()),
                           "Turn ssl on in PostgreSQL and add sslmode=verify-full to "
                           "DATABASE_URL, unless the network itself is private.");
  }
  for (const char* safeguard : {"fsync", "synchronous_commit"}) {
    if (setting(safeguard) != "off") continue;
    findings.warn("postgres", fmt::format("{} is off, so a crash can undo commits", safeguard),
                  fmt::format("Turn {} on.", safeguard));
  }
}

void check_outbox(Findings& findings, Connection& database) {
  if (installed_version(database, outbox_schema()) == 0) {
    return findings.ok("outbox", "there is none; `interlock outbox install` would make one");
  }
  if (!check_schema(findings, database, outbox_schema())) return;
  const Result rights = database.query(
      "SELECT name, wanted FROM (VALUES ('interlock_outbox', 'SELECT'), ('interlock_outbox', "
      "'UPDATE'), ('interlock_outbox', 'DELETE'), ('interlock_outbox_parked', 'SELECT'), "
      "('interlock_outbox_parked', 'INSERT')) AS needs (name, wanted) "
      "WHERE NOT has_table_privilege(name, wanted)");
  if (!rights.empty()) {
    std::string grants;
    for (const Row row : rights) {
      grants += fmt::format("GRANT {} ON {} TO {}; ", row.view(1), row.view(0),
                            database.identifier(PQuser(database.native())));
    }
    grants.pop_back();
    return findings.fail("outbox", "this role may not relay it", grants);
  }

  const OutboxStatus status = outbox_status(database);
  if (status.oldest_age > 1min) {
    findings.warn("outbox",
                  fmt::format("it holds {}, the oldest for {}", count_of(status.waiting, "job"),
                              format_duration(*status.oldest_age)),
                  "Start a server with this DATABASE_URL, or read in its log why it cannot relay.");
  } else {
    findings.ok("outbox", "no job has waited in it for long");
  }
  if (status.parked > 0) {
    findings.warn("outbox", fmt::format("Redis can never take {}", count_of(status.parked, "job")),
                  "See why with `interlock outbox parked`, and then use `interlock outbox retry`.");
  }
}

}  // namespace

bool check_schema(Findings& findings, Connection& database, const Schema& schema) {
  const std::string name{schema.name};
  const bool is_newer = installed_version(database, schema) > schema.version();
  return findings.attempt(
      name, is_newer ? "Upgrade Interlock." : fmt::format("Run `interlock {} install`.", name),
      [&] { require_installed(database, schema); });
}

std::vector<Finding> checks(const std::string& url) {
  Findings findings;
  std::optional<Connection> database;
  if (findings.attempt("postgres", "Start PostgreSQL, or correct DATABASE_URL.",
                       [&] { check_server(findings, database.emplace(url)); })) {
    findings.attempt("outbox", "Give this role the rights to Interlock's tables.",
                     [&] { check_outbox(findings, *database); });
  }
  return findings.all();
}

}  // namespace interlock::postgres
