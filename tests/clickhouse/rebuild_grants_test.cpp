// Rebuilds and verifications under a login with only the grants that the manual lists.

#include "clickhouse/login.hpp"
#include "clickhouse/rebuild_fixture.hpp"

namespace interlock::test::rebuilds {
namespace {

std::vector<std::string> grants_for(std::initializer_list<const char*> groups) {
  std::vector<std::string> all;
  for (const char* group : groups) {
    for (std::string& grant : grants_in("docs/clickhouse.md", group))
      all.push_back(std::move(grant));
  }
  return all;
}

class RebuildGrants : public ClickHouseTest {
 protected:
  void create_views(const LimitedLogin& login) {
    settings.url = login.url();
    ch = clickhouse::Client{login.administrator_url()};
    sql(fmt::format(
        "CREATE TABLE events (kind UInt8, n UInt32) ENGINE = MergeTree ORDER BY kind SETTINGS "
        "non_replicated_deduplication_window = 10, enable_block_number_column = 1, "
        "enable_block_offset_column = 1;"
        "CREATE TABLE target {} SETTINGS non_replicated_deduplication_window = 10;"
        "CREATE TABLE overall AS target SETTINGS non_replicated_deduplication_window = 0;"
        "CREATE MATERIALIZED VIEW mv TO target AS {};"
        "CREATE MATERIALIZED VIEW overall_mv TO overall AS SELECT * FROM target;"
        "INSERT INTO events VALUES (1, 1), (2, 2); UPDATE events SET n = 5 WHERE kind = 1",
        summing.definition, summing.query));
  }
};

TEST_F(RebuildGrants, SufficeToVerify) {
  const LimitedLogin login{grants_for({"-- Every login", "-- Verifying views"})};
  create_views(login);
  EXPECT_EQ(warehouse().verify("mv").missing, 1);
}

TEST_F(RebuildGrants, SufficeToRebuild) {
  const LimitedLogin login{
      grants_for({"-- Every login", "-- Verifying views", "-- Rebuilds, with the group above"})};
  create_views(login);
  warehouse().rebuild(
      "mv", {.query = "SELECT kind, count() AS rows, 2 * sum(n) AS n FROM events GROUP BY kind",
             .assume_no_retries = true});
  warehouse().rebuild("mv");
  sql("INSERT INTO events VALUES (3, 3)");
  EXPECT_EQ(value("SELECT sum(n) FROM overall"), "20");
}

}  // namespace
}  // namespace interlock::test::rebuilds
