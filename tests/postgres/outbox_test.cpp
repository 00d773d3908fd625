#include <array>
#include <csignal>

#include <interlock/outbox.hpp>

#include "postgres/postgres_server.hpp"
#include "postgres/schema.hpp"
#include "server/worker_registry.hpp"
#include "support/engine.hpp"
#include "support/redis_topologies.hpp"

namespace interlock::postgres {
namespace {

using namespace std::chrono_literals;
using test::field;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

class Outbox : public test::Engine {
 protected:
  Outbox() {
    install_outbox(database);
    options.queues = {{"unused"}};
  }
  ~Outbox() override { servers.clear(); }

  /// By default it never polls, so only a notification can wake it.
  Server& start_relay(Duration poll = 1h) {
    if (registry_of(workers).tasks.empty()) add_relay(workers, {server.url(), poll});
    return start();
  }
  bool is_empty() { return database.query("TABLE interlock_outbox").empty(); }
  std::vector<std::string> queued_fields(std::string_view name) {
    std::vector<std::string> values = queued();
    for (std::string& value : values) value = field(value, name);
    return values;
  }
  ChildOptions command(std::vector<std::string> words) {
    words.insert(words.begin(), INTERLOCK_BINARY_DIR "/interlock");
    return {words, {{"DATABASE_URL", server.url()}, {"REDIS_URL", proxy.url()}}, folder.path()};
  }

  test::PostgresServer server;
  Connection database{server.url()};
  Client jobs = outbox(database.native());
  test::Folder folder;
};

TEST_F(Outbox, OnlyWhatCommitsIsEnqueued) {
  start_relay();
  database.script("BEGIN");
  jobs.enqueue("Mail", "rolled back");
  database.script("ROLLBACK; BEGIN");
  const Receipt kept = jobs.enqueue("Mail", "kept");
  database.script("SAVEPOINT s");
  jobs.enqueue("Mail", "savepoint");
  database.script("ROLLBACK TO s");

  // A later id that commits first must not hide the earlier one.
  Connection other{server.url()};
  const std::string jid = other.query("SELECT interlock_enqueue('Mail', '[\"sql\"]')")[0].text(0);
  ASSERT_EVENTUALLY(queued().size() == 1);
  database.script("COMMIT");
  ASSERT_EVENTUALLY(is_empty());
  EXPECT_THAT(queued_fields("args"), ElementsAre(R"(["sql"])", R"(["kept"])"));
  EXPECT_THAT(queued_fields("jid"), ElementsAre('"' + jid + '"', '"' + kept.jid + '"'));
}

TEST_F(Outbox, AJobKeepsItsBytesAndOptions) {
  Job job{"Mail", R"([1.10,123456789012345678901234567890,"\u0000é",{"b":1,"a":2}])", "mail", 3};
  job.deduplication.emplace();
  job.set("tenant", "a\"b");
  jobs.enqueue_bulk({job, job});
  jobs.enqueue_in(1h, make_job("Later"));
  EXPECT_REFUSED(jobs.enqueue(Job{"Mail", "{}"}), InvalidJob, "not a JSON array");
  EXPECT_REFUSED(database.query("SELECT interlock_enqueue('Mail', '{}')"), Refused,
                 "args_is_an_array");
  start_relay();
  ASSERT_EVENTUALLY(is_empty());
  ASSERT_EQ(queued("mail").size(), 1);
  const std::string payload = queued("mail").front();
  EXPECT_EQ(field(payload, "args"), job.args);
  EXPECT_EQ(field(payload, "retry"), "3");
  EXPECT_EQ(field(payload, "tenant"), R"("a\"b")");
  EXPECT_EQ(members("schedule").size(), 1);
}

TEST_F(Outbox, ACommitOutlastsOutagesAndIsRepeatedUnderItsJid) {
  options.redis_url = proxy.url();
  start_relay();
  proxy.cut();
  const Receipt receipt = jobs.enqueue("Mail", "once");
  ASSERT_EVENTUALLY(log.count({"cannot relay the outbox"}) == 1);
  server.stop();
  proxy.drop_reply_to(R"("jid":")" + receipt.jid);
  proxy.restore();
  server.start();
  database = Connection{server.url()};
  ASSERT_EVENTUALLY(is_empty());
  EXPECT_THAT(queued_fields("jid"), ::testing::Each('"' + receipt.jid + '"'));
  EXPECT_EQ(queued().size(), 2);
}

TEST_F(Outbox, ARowStaysUntilAReplicaHasItsJob) {
  test::RedisServer primary{std::vector<std::string>{}};
  test::RedisServer replica{std::vector<std::string>{}};
  options.redis_url = primary.url() + "?wait_replicas=1&wait_timeout=10ms";
  start_relay();
  jobs.enqueue("Mail");
  ASSERT_EVENTUALLY(log.count({"the replicas of the queue", "do not confirm"}) == 1);
  jobs.enqueue("Mail");
  const std::int64_t trials = test::calls_of(primary, "set");
  ASSERT_EVENTUALLY(test::calls_of(primary, "set") > trials + 2);
  EXPECT_EQ(database.query("TABLE interlock_outbox").size(), 2);
  EXPECT_EQ(primary.call("LLEN", "queue:default").integer, 1);

  test::replicate(replica, primary);
  ASSERT_EVENTUALLY(is_empty());
  EXPECT_GE(replica.call("LLEN", "queue:default").integer, 3);
  servers.clear();
}

TEST_F(Outbox, ASilentPrimaryHoldsUpOnlyItsOwnQueues) {
  test::RedisCluster cluster;
  const auto key_of = [](const std::string& queue) {
    return store::Keyspace::of_shard(queue, 0).queue(queue);
  };
  const auto queue_apart_from = [&](const test::RedisServer* one, const test::RedisServer* other) {
    std::string queue = "q";
    while (&cluster.owner_of(key_of(queue)) == one || &cluster.owner_of(key_of(queue)) == other) {
      queue += 'q';
    }
    return queue;
  };
  const test::RedisServer* home = &cluster.owner_of(store::Keyspace::of_cluster().queues());
  const std::string stuck = queue_apart_from(home, home);
  test::RedisServer& silent = cluster.owner_of(key_of(stuck));
  const std::string healthy = queue_apart_from(home, &silent);
  options.redis_url = home->url() + "?timeout=1s";
  start_relay();

  silent.signal(SIGSTOP);
  jobs.enqueue(Job{.class_name = "Mail", .queue = stuck});
  ASSERT_EVENTUALLY(log.count({"cannot relay every queue"}) == 1);
  for (int count = 0; count < 3; ++count) {
    jobs.enqueue(Job{.class_name = "Mail", .queue = healthy});
    ASSERT_EVENTUALLY(database.query("TABLE interlock_outbox").size() == 1);
  }
  EXPECT_EQ(log.count({"cannot relay the outbox", "enqueueing"}), 1);
  silent.signal(SIGCONT);
  ASSERT_EVENTUALLY(is_empty());
  servers.clear();
}

TEST_F(Outbox, AKilledRelaysRowsAreFoundByPolling) {
  const Receipt receipt = jobs.enqueue("Mail");
  proxy.delay_reply_to(receipt.jid);
  test::Program victim{command({"run", "--listen", "off"})};
  ASSERT_EVENTUALLY(proxy.is_delaying()) << victim.errors();
  start_relay(20ms);
  EXPECT_FALSE(is_empty());
  victim.signal(SIGKILL);
  ASSERT_EVENTUALLY(is_empty());
  EXPECT_THAT(queued_fields("jid"), ::testing::Contains('"' + receipt.jid + '"'));
}

TEST_F(Outbox, RelaysShareABacklogWithoutRepeats) {
  start_relay();
  const Server& second = start_relay();
  database.script(
      "INSERT INTO interlock_outbox (class, args) SELECT 'Mail', json_build_array(n, "
      "repeat('x', CASE WHEN n <= 4 THEN 3000000 ELSE 1 END)) FROM generate_series(1, 7000) n");
  ASSERT_EVENTUALLY(is_empty());
  EXPECT_EQ(redis.call("LLEN", "queue:default").number(), 7000);
  ASSERT_EVENTUALLY(second.metrics().find("outbox_relayed_jobs_total 7000") != std::string::npos);
  EXPECT_THAT(second.metrics(), HasSubstr("interlock_outbox_waiting_jobs 0"));
}

TEST_F(Outbox, RowsThatAlwaysFailAreParkedAndHoldNothingUp) {
  redis.call("SET", "queue:broken", "not a list");
  database.script(
      R"(SELECT interlock_enqueue('Mail', '[1]'), interlock_enqueue('Mail', '[2]', 'broken'),
      interlock_enqueue('Mail', '[3]', options => '{"retry": "often"}'), interlock_enqueue('Mail', '[4]'))");
  start_relay();
  ASSERT_EVENTUALLY(is_empty());
  EXPECT_THAT(queued_fields("args"), ElementsAre("[1]", "[4]"));
  EXPECT_THAT(test::output_of(command({"outbox", "parked"})),
              ::testing::AllOf(HasSubstr("WRONGTYPE"), HasSubstr("often")));

  redis.call("DEL", "queue:broken");
  EXPECT_EQ(test::output_of(command({"outbox", "retry"})), "Put 2 back in the outbox.\n");
  ASSERT_EVENTUALLY(is_empty());
  EXPECT_EQ(queued("broken").size(), 1);
  EXPECT_EQ(field(test::output_of(command({"outbox", "status", "--json"})), "parked"), "1");
}

TEST_F(Outbox, TheExampleEnqueues) {
  start_relay();
  test::output_of(
      {{INTERLOCK_BINARY_DIR "/examples/example_outbox"}, {{"DATABASE_URL", server.url()}}});
  ASSERT_EVENTUALLY(queued("images").size() == 1);
  EXPECT_EQ(field(queued("images").front(), "args"), R"([1,"small"])");
}

TEST_F(Outbox, SchemasAreVersioned) {
  Connection fresh{server.create_database("fresh")};
  EXPECT_REFUSED(outbox(fresh).enqueue("Mail"), ConfigError, "interlock outbox install");
  constexpr std::array steps{"CREATE TABLE t (a int)", "ALTER TABLE t ADD b int"};
  const Schema first{"trial", std::span{steps}.first(1)};
  const Schema second{"trial", steps};
  EXPECT_EQ(install(fresh, first), 1);
  EXPECT_REFUSED(require_installed(fresh, second), ConfigError, "out of date");
  EXPECT_EQ(install(fresh, second), 1);
  EXPECT_EQ(install(fresh, second), 0);
  EXPECT_REFUSED(install(fresh, first), ConfigError, "upgrade Interlock");
  EXPECT_THAT(test::output_of(command({"outbox", "install", "--json"})),
              HasSubstr(R"("steps_run":0)"));
}

}  // namespace
}  // namespace interlock::postgres
