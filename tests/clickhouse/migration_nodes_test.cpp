// Migrations behind a load balancer, and on a stand-in for a Replicated database.

#include <future>

#include <sys/socket.h>

#include "cli/panels.hpp"
#include "clickhouse/migration_fixture.hpp"
#include "clickhouse/two_nodes.hpp"

namespace interlock::test {
namespace {

using namespace std::chrono_literals;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

class BalancedMigrations : public ClickHouseTest {
 protected:
  BalancedMigrations() {
    settings.url = nodes.url();
    nodes.create_shared_table("t", "(n UInt32)");
  }

  /// In place of the replicated table, which these servers cannot have.
  void share_history() const {
    nodes.create_shared_table(
        "interlock_migrations",
        "(sequence UInt64, version UInt64, name String, state String, direction String, checksum "
        "String, done Array(String), error String, at DateTime64(3, 'UTC') DEFAULT now64(3))");
  }
  std::string on(std::size_t node, const std::string& query) const {
    return nodes.client(node).select({query})[0].text(0);
  }
  std::string numbers_in_t() const { return on(0, "SELECT arraySort(groupArray(n)) FROM t"); }

  /// Expects a migration to wait for a dead writer's statement, on either node.
  void expect_wait_on_each_node() {
    for (const std::size_t node : {0, 1}) {
      const Program writer{
          {.argv = {"curl", "-s", nodes.url(node) + "&query_id=interlock-writer-dead", "-d",
                    "SELECT sleepEachRow(0.1) FROM numbers(3000) SETTINGS max_block_size = 1"}}};
      const std::string is_writer = " WHERE query_id = 'interlock-writer-dead'";
      ASSERT_EVENTUALLY(on(node, "SELECT count() FROM system.processes" + is_writer) == "1");
      migration(fmt::format("{}_add", node + 1), "INSERT INTO t VALUES (1)");
      Program migrator{command({"clickhouse", "migrate"})};
      ASSERT_EVENTUALLY_SHOWS(migrator.errors(), HasSubstr("query interlock-writer-dead"));
      EXPECT_EQ(on(0, "SELECT count() FROM t"), std::to_string(node));
      nodes.client(node).execute({"KILL QUERY" + is_writer});
      EXPECT_TRUE(migrator.wait().success()) << migrator.errors();
    }
  }

  TwoNodes nodes;
};

TEST_F(BalancedMigrations, AreRefusedUnlessTheNodesShareTheirHistory) {
  migration("1_add", "INSERT INTO t VALUES (1)");
  EXPECT_REFUSED(warehouse().migrate(), Error, "leads to 2 ClickHouse nodes");
  for (const std::size_t node : {0, 1}) {
    EXPECT_EQ(on(node, "SELECT groupArray(name) FROM system.tables WHERE database = 'shop'"),
              "['t']");
  }

  // A history on one node is found from either, and its migration does not run on the other.
  clickhouse::Options direct = settings;
  direct.url = nodes.url(1);
  clickhouse::Warehouse{direct, redis.url()}.migrate();
  for (int attempt = 0; attempt < 2; ++attempt) {
    EXPECT_EQ(warehouse().status().migrations.at(0).state, "applied");
    EXPECT_REFUSED(warehouse().migrate(), Error, "do not share the table interlock_migrations");
    clickhouse::Client{nodes.url()}.select({"SELECT 'the next request goes to the other node'"});
  }
  EXPECT_EQ(numbers_in_t(), "[1]");
}

TEST_F(BalancedMigrations, KeepAFileOnOneNode) {
  share_history();
  migration("1_session", R"(
    SET max_threads = 7;
    INSERT INTO t SELECT getSetting('max_threads');
    CREATE TEMPORARY TABLE staged (n UInt32);
    INSERT INTO staged VALUES (10);
    SELECT 1;
    INSERT INTO t SELECT n + getSetting('max_threads') FROM staged)");
  migration("2_add", "INSERT INTO t VALUES (2)");
  EXPECT_EQ(warehouse().migrate().size(), 2);
  EXPECT_THAT(warehouse().migrate(), IsEmpty());
  EXPECT_EQ(numbers_in_t(), "[2,7,17]");

  nodes.execute_on_both("CREATE TABLE own (n UInt32) ENGINE = MergeTree ORDER BY n");
  migration("3_add", "INSERT INTO t VALUES (3)");
  for (const char* statement :
       {"CREATE TABLE u (n UInt32) ENGINE = Log", "ALTER TABLE own ADD COLUMN m UInt8",
        "INSERT INTO own VALUES (1)"}) {
    migration("4_one_node", statement);
    EXPECT_REFUSED(warehouse().migrate(), Error, "would change only one of the 2 nodes");
  }
  EXPECT_EQ(numbers_in_t(), "[2,7,17]");
}

TEST_F(BalancedMigrations, WaitForADeadWriterOnAnyNode) {
  share_history();
  expect_wait_on_each_node();
}

TEST_F(BalancedMigrations, WaitForADeadWriterOnAHostThatTheUrlDoesNotReach) {
  share_history();
  nodes.create_shared_table("interlock_redis", "(sequence UInt64, address String, id String)");
  settings.url = nodes.url(0);
  project.write("interlock.yml", "clickhouse: {cluster: pair}");
  expect_wait_on_each_node();
}

class ProxiedMigrations : public Migrations {
 protected:
  ProxiedMigrations() : Migrations{true} {}
};

TEST_F(ProxiedMigrations, OutlastAnIdleTimeout) {
  const Balancer impatient{{database.port()}, 3s};
  settings.url = impatient.url_of(database) + "&http_headers_progress_interval_ms=100";
  migration("1_slow",
            "INSERT INTO t SELECT number + sleepEachRow(0.1) FROM numbers(40) SETTINGS "
            "max_block_size = 1");
  warehouse().migrate();

  // ClickHouse reports no progress for a mutation.
  sql("SYSTEM STOP MERGES t");
  migration("2_mutation", "ALTER TABLE t DELETE WHERE n > 1");
  auto migrating = std::async([&] { warehouse().migrate(); });
  EXPECT_TRUE(eventually([&] {
    return value("SELECT count() FROM system.mutations WHERE create_time < now() - 3") == "1";
  }));
  sql("SYSTEM START MERGES t");
  migrating.get();
  EXPECT_EQ(numbers_in_t(), "[0,1]");
}

/// A real server, behind a front that answers for it as ClickHouse's source has a Replicated
/// database do.
class ReplicatedDatabaseMigrations : public ProxiedMigrations {
 protected:
  ReplicatedDatabaseMigrations() {
    settings.url = front.url() + "?database=" + database.name();
    settings.cluster = "nearby";
  }

  std::string answer(std::string request) const {
    const auto has = [&](std::string_view text) { return request.find(text) != std::string::npos; };
    if (has("cloud_mode")) {
      return http_ok(fmt::format("name\tengine\tcloud\n{}\tReplicated\t0\n", database.name()));
    }
    if (has("ON CLUSTER") || has("ReplicatedMergeTree(")) {
      return http_ok("", "X-ClickHouse-Exception-Code: 36\r\n");
    }
    const bool is_ddl = has("\r\nCREATE ");
    for (const auto& [from, to] :
         {std::pair{"ReplicatedMergeTree", "MergeTree"},
          std::pair{"clusterAllReplicas('nearby', ", "view(SELECT * FROM "}}) {
      // The body keeps its length.
      const std::size_t length = std::string_view{from}.size();
      if (has(from)) request.replace(request.find(from), length, fmt::format("{:{}}", to, length));
    }
    std::string response = forward(std::move(request));
    if (!is_ddl || response.find("X-ClickHouse-Exception-Code:") != std::string::npos)
      return response;
    return http_ok(
        fmt::format("shard\treplica\tstatus\tnum_hosts_remaining\tnum_hosts_active\n"
                    "s1\tr1\tOK\t1\t0\ns1\tr2\t{}\t0\t0\n",
                    second_replica.load()));
  }

  std::string forward(std::string request) const {
    request.insert(request.find("\r\n"), "\r\nConnection: close");
    const FileDescriptor server = connect_to_loopback(database.port());
    ::send(server.get(), request.data(), request.size(), MSG_NOSIGNAL);
    std::string response;
    for (char letter = 0; ::read(server.get(), &letter, 1) == 1;) response += letter;
    return response;
  }

  std::atomic<const char*> second_replica = "OK";
  FakeClickHouse front{[this](const std::string& request) { return answer(request); }};
};

TEST_F(ReplicatedDatabaseMigrations, ReadEachReplicasStatus) {
  migration("1_table", "CREATE TABLE u (n UInt32) ENGINE = ReplicatedMergeTree ORDER BY n");
  warehouse().migrate();
  EXPECT_THAT(states(), ElementsAre("applied"));
  EXPECT_EQ(front.requests.count({"interlock_migrations (", "= ReplicatedMergeTree ORDER BY"}), 1);
  EXPECT_EQ(front.requests.count({"CREATE TABLE u", "distributed_ddl_task_timeout=-1"}), 1);
  EXPECT_GT(front.requests.count({"clusterAllReplicas('nearby', system.processes)"}), 0);

  second_replica = "QUEUED";
  migration("2_table", "CREATE TABLE v AS u");
  EXPECT_THAT([&] { warehouse().migrate(); },
              ::testing::ThrowsMessage<Error>(
                  AllOf(HasSubstr("unknown outcome"), HasSubstr("s1:r2 (QUEUED)"))));
}

}  // namespace
}  // namespace interlock::test
