// Syncs under a ClickHouse login and a PostgreSQL role that have only what the manual lists.

#include <fmt/format.h>

#include "clickhouse/login.hpp"
#include "clickhouse/sync_fixture.hpp"

namespace interlock::test {
namespace {

class SyncGrants : public ClickHouseTest {
 protected:
  /// `ch`, `sql` and `pg` keep every right.
  void log_in(std::initializer_list<const char*> purposes) {
    std::vector<std::string> grants = grants_in("docs/clickhouse.md", "-- Every login");
    for (const char* purpose : purposes) {
      std::ranges::copy(grants_in("docs/clickhouse-syncs.md", purpose), std::back_inserter(grants));
    }
    settings.url = login_.emplace(grants).url();
    ch = clickhouse::Client{login_->administrator_url()};
    pg().script(
        "CREATE ROLE owner LOGIN; CREATE ROLE runner LOGIN; GRANT CREATE ON SCHEMA public TO "
        "owner");
    use_role("owner");
  }

  void use_role(std::string_view role) {
    settings.database_url = fmt::format("host=127.0.0.1 port={} dbname=postgres user={}",
                                        postgres_server->port(), role);
  }

 private:
  std::optional<LimitedLogin> login_;
};

TEST_F(SyncGrants, SufficeForEvents) {
  log_in({"-- Syncs of events",
          "-- Tables with a partition key, a key's expression, a constraint or a default"});
  sql(fmt::format(
      "CREATE TABLE payments (id Int32, details JSON, at DateTime DEFAULT now()) ENGINE = "
      "MergeTree PARTITION BY id ORDER BY id {0};"
      "CREATE MATERIALIZED VIEW ids ENGINE = MergeTree PARTITION BY id ORDER BY id {0} AS SELECT "
      "id FROM payments",
      window));
  pg().script(
      "CREATE TABLE events AS SELECT 1 AS id, '{}'::jsonb AS details;"
      "GRANT SELECT, DELETE ON events TO owner");
  mark_as_events("events");
  settings.syncs["payments"] = {.events = "events", .table = "payments"};
  warehouse().sync("payments");
  EXPECT_EQ(value("SELECT count() FROM ids"), "1");
}

TEST_F(SyncGrants, SufficeForAMirror) {
  log_in({"-- Mirrors"});
  pg().script("CREATE TABLE builds (id int PRIMARY KEY); INSERT INTO builds VALUES (1)");
  settings.syncs["builds"] = {.table = "builds", .mirror = "builds"};
  EXPECT_REFUSED(warehouse().install_mirror("builds"), Error, "only the role postgres");
  pg().script("ALTER TABLE builds OWNER TO owner");
  warehouse().install_mirror("builds");

  pg().script(
      "GRANT SELECT ON builds TO runner; GRANT ALL ON interlock_mirror_builds_versions, "
      "interlock_mirror_builds_missed, interlock_mirror_builds, interlock_schemas, "
      "interlock_clickhouse_batches, "
      "interlock_clickhouse_rejects, "
      "interlock_clickhouse_mirrors, interlock_clickhouse_copies TO runner;"
      "ALTER TABLE builds ADD seconds int; INSERT INTO builds VALUES (2, 2)");
  use_role("runner");
  EXPECT_EQ(warehouse().verify_mirror("builds").rows, 2);
  use_role("owner");
  warehouse().uninstall_mirror("builds");
}

}  // namespace
}  // namespace interlock::test
