// Each part of the module, under a login with only the grants that the manual lists for it.

#include <fmt/format.h>

#include "clickhouse/login.hpp"

namespace interlock::test {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

class Grants : public ClickHouseTest {
 protected:
  /// `ch` and `sql` keep every right.
  void log_in(std::initializer_list<const char*> purposes, std::vector<std::string> grants = {}) {
    for (const char* purpose : purposes) {
      for (std::string& grant : grants_in("docs/clickhouse.md", fmt::format("-- {}", purpose))) {
        grants.push_back(std::move(grant));
      }
    }
    settings.url = login_.emplace(grants).url();
    ch = clickhouse::Client{login_->administrator_url()};
    sql("CREATE TABLE t (n UInt32) ENGINE = MergeTree ORDER BY n");
  }
  ~Grants() override { servers.clear(); }

 private:
  std::optional<LimitedLogin> login_;
};

TEST_F(Grants, SufficeForAServerWithWriters) {
  log_in({"Every login"});
  EXPECT_REFUSED(clickhouse::Client{settings.url}.select({"SELECT * FROM t"}), Error,
                 "ACCESS_DENIED");
  add("Load", {.writes_to_clickhouse = true});
  start_with_module();
  ASSERT_EVENTUALLY(value("EXISTS TABLE interlock_redis") == "1" &&
                    value("SELECT count() FROM interlock_redis") == "1");

  migration("1_half", "SELECT 1; SELEC 2");
  EXPECT_REFUSED(warehouse().migrate(), Error, "could overlook another tool's history");
  clickhouse::Options administrator = settings;
  administrator.url.erase(administrator.url.rfind('&'));
  EXPECT_REFUSED((clickhouse::Warehouse{administrator, redis.url()}.migrate()), Error, "parked");
  redis.call("DEL", "interlock:clickhouse:half_applied",
             redis.key("interlock:clickhouse:redis_id"));
  ASSERT_EVENTUALLY(!keys("interlock:clickhouse:half_applied").empty());
}

TEST_F(Grants, AWriterWithoutThemRunsAndItsServerWarns) {
  log_in({}, {"GRANT INSERT ON elsewhere.*"});
  add("Load", {.writes_to_clickhouse = true});
  start_with_module();
  enqueue("Load", 1);
  ASSERT_EVENTUALLY(finished.size() == 1 && log.count({"cannot record this Redis", "grant"}) == 1);
}

TEST_F(Grants, SufficeForMigrations) {
  // The last is what the files' own statements need.
  log_in({"Every login", "Migrations"}, {"GRANT INSERT, ALTER DELETE ON analytics.t"});
  sql("CREATE TABLE schema_migrations ENGINE = Log AS SELECT 1 AS version, 0 AS dirty, 1 AS "
      "sequence;"
      "CREATE MATERIALIZED VIEW interlock_rebuild_left TO schema_migrations AS SELECT n AS version "
      "FROM t");
  migration("1_old", "INSERT INTO t VALUES (1)");
  migration("2_new", "SET max_threads = 1; INSERT INTO t SELECT 2 + count() FROM t",
            "ALTER TABLE t DELETE WHERE n = 2");
  warehouse().baseline();
  warehouse().migrate();
  EXPECT_THAT(select("SELECT n FROM t"), ElementsAre("2"));
  warehouse().rollback();
  EXPECT_EQ(value("SELECT count() FROM t"), "0");
  EXPECT_EQ(cli({"clickhouse", "migrate", "--abandon"}).code, 0);
  EXPECT_EQ(cli({"clickhouse", "status"}).code, 0);
  EXPECT_THAT(cli({"doctor"}).text,
              AllOf(HasSubstr("pending: 2_new"), Not(HasSubstr("ACCESS_DENIED"))));
}

TEST_F(Grants, SufficeToSearchACluster) {
  log_in({"Every login", "Migrations", "Clusters, Replicated databases and Cloud"});
  // The tables are made first, because this server refuses ON CLUSTER.
  migration("1_first", "SELECT 1");
  warehouse().migrate();
  project.write("interlock.yml", "clickhouse: {cluster: alone}");
  migration("2_second", "SELECT 2");
  EXPECT_THAT(cli({"clickhouse", "migrate"}).text, HasSubstr("1 migration applied"));
  EXPECT_THAT(cli({"doctor"}).text, HasSubstr("none of 2 is pending"));
}

}  // namespace
}  // namespace interlock::test
