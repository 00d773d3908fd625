// What `doctor` and the dashboard get from the module.

#include <interlock/outbox.hpp>

#include "cli/console.hpp"
#include "cli/panels.hpp"
#include "postgres/postgres_server.hpp"

namespace interlock::test {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

struct WatchingPostgres : ::testing::Test {
  std::string doctor(const std::string& url) {
    interlock.environment = {{"DATABASE_URL", url}, {"REDIS_URL", ""}};
    return interlock.attempt({"doctor"}).output;
  }
  void fill_outbox() {
    postgres::install_outbox(database);
    database.script(
        "INSERT INTO interlock_outbox (class, created_at) VALUES ('Mail', now() - interval '1h');"
        "INSERT INTO interlock_outbox_parked SELECT *, 'too large' FROM interlock_outbox");
  }

  PostgresServer server;
  postgres::Connection database{server.url()};
  Console interlock;
};

TEST_F(WatchingPostgres, DoctorChecksTheServerAndTheOutbox) {
  EXPECT_THAT(doctor("mysql://localhost/other"), Not(HasSubstr("postgres")));
  EXPECT_THAT(doctor(server.url()),
              AllOf(ContainsRegex("ok +postgres .*version 1"), HasSubstr("fsync is off"),
                    ContainsRegex("ok +outbox +there is none")));
  fill_outbox();
  EXPECT_THAT(doctor(server.url()), AllOf(HasSubstr("1 job, the oldest for 1h"),
                                          HasSubstr("Redis can never take 1 job")));

  database.script(
      "CREATE ROLE app LOGIN; GRANT SELECT ON ALL TABLES IN SCHEMA public TO app;"
      "ALTER ROLE app SET default_transaction_read_only = on");
  const std::string as_app = "postgres://app:hunter2@127.0.0.1:" + std::to_string(server.port());
  EXPECT_THAT(doctor(as_app + "/postgres"),
              AllOf(ContainsRegex("failure +postgres .*takes no writes"),
                    HasSubstr(R"(GRANT DELETE ON interlock_outbox TO "app";)")));
  EXPECT_THAT(
      doctor(as_app + "/nothing"),
      AllOf(ContainsRegex("failure +postgres .*\n.*DATABASE_URL"), Not(HasSubstr("hunter2"))));
  database.script("UPDATE interlock_schemas SET version = 99");
  EXPECT_THAT(doctor(server.url()), ContainsRegex("failure +outbox .*\n.*Upgrade Interlock"));
}

TEST_F(WatchingPostgres, PanelsShowTheBacklogAndOutlastARestart) {
  EXPECT_TRUE((Panels{postgres::extension(), ""}.empty()));
  Panels panels{postgres::extension(), "",
                Setting::load(interlock.folder.write("file.yml", "database_url: " + server.url()))};
  ASSERT_EVENTUALLY_SHOWS(panels["Backlog"], HasSubstr("There is no outbox"));
  fill_outbox();
  ASSERT_EVENTUALLY_SHOWS(panels["Parked jobs"], ContainsRegex("class=Mail .* error=too large"));
  server.stop();
  ASSERT_EVENTUALLY_SHOWS(panels["Backlog"], HasSubstr("cannot connect"));
  server.start();
  ASSERT_EVENTUALLY_SHOWS(panels["Backlog"], ContainsRegex("waiting=1 oldest_s=1h.* parked=1"));
}

}  // namespace
}  // namespace interlock::test
