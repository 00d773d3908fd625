#include <csignal>
#include <future>
#include <thread>

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <interlock/client.hpp>
#include <interlock/errors.hpp>

#include "redis/cluster.hpp"
#include "redis/database.hpp"
#include "support/eventually.hpp"
#include "support/matchers.hpp"
#include "support/redis_topologies.hpp"

namespace interlock::redis {
namespace {

using test::ask;
using test::calls_of;
using test::RedisServer;

constexpr Script increment{"increment", "61636018f4e6b5817b89791bbed242f93fa089e3",
                           "return redis.call('INCR', KEYS[1])"};

bool confirmed(Database& database, const Command& command = Command{"INCR", "count"}) {
  const Answer answer = database.send({.commands = {&command, 1}, .confirm = true});
  throw_if_refused(command, answer.replies.at(0));
  return answer.confirmed;
}

/// Adds a user without INFO, ROLE and CONFIG, and returns a URL for it.
std::string restricted_url(const RedisServer& server) {
  ask(server.port(), Command{"ACL", "SETUSER", "app", "on", ">pw", "~*", "+@all", "-@dangerous"});
  return fmt::format("redis://app:pw@127.0.0.1:{}", server.port());
}

TEST(RedisUrl, ListsNodesAndSentinels) {
  const Location nodes = Location::parse("redis://:a,b@one:1, redis://two:2?timeout=2s");
  EXPECT_EQ(nodes.describe(), "one:1,two:2");
  EXPECT_EQ(nodes.servers.at(1).password, "a,b");
  EXPECT_EQ(nodes.servers.at(0).timeout, std::chrono::seconds{2});

  const Location watched = Location::parse(
      "rediss+sentinel://app:pw@one/main/2?sentinel_password=other,rediss+sentinel://two:5");
  EXPECT_EQ(watched.describe(), "main (Sentinel one:26379,two:5)");
  EXPECT_EQ(watched.servers.at(0).password, "pw");
  EXPECT_EQ(watched.servers.at(0).database, 2);
  EXPECT_EQ(watched.sentinels.at(1).password, "other");
  EXPECT_TRUE(watched.sentinels.at(1).tls);

  const std::pair<const char*, const char*> mistakes[] = {
      {"redis+sentinel://one", "must name the primary"},
      {"redis+sentinel://one/a,redis+sentinel://two/b", "differ in their path"},
      {"redis+sentinel://one:1,two:2/main", "needs a whole URL"},
      {"rediss://one,redis://two", "differ in their scheme"},
      {"redis://one?wait_replicas=all", "0 or more"}};
  for (const auto& mistake : mistakes) {
    EXPECT_REFUSED(Location::parse(mistake.first), ConfigError, mistake.second);
  }
}

TEST(Demotion, RefusedWritesRunOnceWhenTheAddressLeadsToAPrimaryAgain) {
  RedisServer server;
  const test::ReservedPort nobody;
  Database database{server.url() + "?timeout=60s"};
  const std::vector<std::vector<Command>> requests{
      {Command{"INCR", "count"}},
      {Command{increment}.keys("count")},
      {Command{"MULTI"}, Command{"INCR", "count"}, Command{"EXEC"}}};
  for (int runs = 0; const std::vector<Command>& request : requests) {
    database.call(Command{"PING"});
    server.call("REPLICAOF", "127.0.0.1", nobody.number());
    server.call("CONFIG", "RESETSTAT");
    auto write = std::async(std::launch::async, [&] { database.call(request); });
    ASSERT_EVENTUALLY(server.call("INFO", "errorstats").text.find("READONLY") != std::string::npos);
    server.call("REPLICAOF", "NO", "ONE");
    write.get();
    EXPECT_EQ(server.call("GET", "count").number(), ++runs);
  }

  auto pop =
      std::async(std::launch::async, [&] { return database.call(Command{"BRPOP", "q", 0}); });
  ASSERT_EVENTUALLY(server.call("INFO").text.find("blocked_clients:1") != std::string::npos);
  server.call("REPLICAOF", "127.0.0.1", nobody.number());
  EXPECT_REFUSED(Database{server.url()}.call(Command("INCR", "count")), RedisError, "READONLY");
  server.call("REPLICAOF", "NO", "ONE");
  server.call("LPUSH", "q", "job");
  EXPECT_EQ(pop.get()[1].text, "job");
}

TEST(ConfirmedWrites, NeedNoWaitWithoutReplicasAndNoticeANewOne) {
  RedisServer primary;
  Database database{primary.url() + "?timeout=60s&wait_timeout=30s"};
  for (int count = 0; count < 20; ++count) EXPECT_TRUE(confirmed(database));
  EXPECT_EQ(calls_of(primary, "wait"), 0);
  Database strict{primary.url() + "?wait_replicas=1&wait_timeout=10ms"};
  EXPECT_FALSE(confirmed(strict));

  RedisServer replica;
  test::replicate(replica, primary);
  primary.call("CONFIG", "RESETSTAT");
  ASSERT_EVENTUALLY(confirmed(database) && calls_of(primary, "wait") > 0);

  primary.call("CONFIG", "RESETSTAT");
  std::vector<std::jthread> threads(8);
  for (std::jthread& thread : threads) {
    thread = std::jthread{[&] {
      for (int count = 0; count < 50; ++count) EXPECT_TRUE(confirmed(database));
    }};
  }
  threads.clear();
  EXPECT_LT(calls_of(primary, "wait"), 400);
  EXPECT_EQ(replica.call("GET", "count").text, primary.call("GET", "count").text);
}

TEST(ConfirmedWrites, ReportAStalledReplicaAndForgetOneThatIsGone) {
  RedisServer primary;
  RedisServer replica;
  test::replicate(replica, primary);
  Database database{primary.url() + "?wait_timeout=100ms"};
  Database restricted{restricted_url(primary) + "?wait_timeout=100ms"};
  Database careless{primary.url() + "?wait_replicas=0"};
  ASSERT_EVENTUALLY(confirmed(database, Command{increment}.keys("count")));
  primary.call("CONFIG", "RESETSTAT");
  // One WAIT counts the replicas, and another confirms.
  ASSERT_EVENTUALLY(primary.call("CONFIG", "RESETSTAT").text == "OK" && confirmed(restricted) &&
                    calls_of(primary, "wait") == 2);

  replica.signal(SIGSTOP);
  primary.call("SCRIPT", "FLUSH");
  EXPECT_FALSE(confirmed(database, Command{increment}.keys("count")));
  EXPECT_FALSE(confirmed(restricted));
  EXPECT_TRUE(confirmed(careless));
  replica.signal(SIGKILL);
  ASSERT_EVENTUALLY(confirmed(database));
}

TEST(ConfirmedWrites, AnUnconfirmedPushIsKeptLoggedAndCounted) {
  RedisServer primary;
  RedisServer replica;
  test::replicate(replica, primary);
  EXPECT_TRUE(Client{primary.url() + "?timeout=60s&wait_timeout=30s"}.enqueue("Mail", 1).confirmed);
  EXPECT_EQ(replica.call("LLEN", "queue:default").integer, 1);

  replica.signal(SIGSTOP);
  const Client client{primary.url() + "?wait_timeout=50ms"};
  ::testing::internal::CaptureStderr();
  const Receipt receipt = client.enqueue("Mail", 2);
  EXPECT_THAT(::testing::internal::GetCapturedStderr(),
              ::testing::HasSubstr("did not confirm job " + receipt.jid));
  EXPECT_TRUE(receipt && !receipt.confirmed);
  EXPECT_EQ(client.unconfirmed_pushes(), 1);
  EXPECT_EQ(primary.call("LLEN", "queue:default").integer, 2);
}

TEST(Sentinel, LeadsAwayFromADeposedPrimaryThatStillAnswers) {
  test::RedisWithSentinel redis;
  const test::ReservedPort dead;
  Database database{fmt::format("redis+sentinel://127.0.0.1:{},{}", dead.number(), redis.url())};
  ASSERT_EVENTUALLY(confirmed(database));
  EXPECT_FALSE(database.is_cluster());

  const auto ping = [](const std::string& url) { Database{url}.call(Command{"PING"}); };
  EXPECT_REFUSED(ping(redis.url() + "x"), ConfigError, "knows no primary named \"mainx\"");
  EXPECT_REFUSED(ping(fmt::format("redis://127.0.0.1:{}", redis.sentinel_port())), ConfigError,
                 "is a Sentinel");
  EXPECT_REFUSED(ping(redis.primary.url() + "," + redis.replica.url()), ConfigError,
                 "not part of a Cluster");

  redis.fail_over();
  // Whatever is confirmed from here on must be on the new primary.
  ASSERT_EVENTUALLY(confirmed(database, Command{"SET", "key", "after"}));
  EXPECT_EQ(redis.replica.call("GET", "key").text, "after");
  const auto connection = database.dedicated_connection("key");
  connection->send(Command{"CONFIG", "GET", "port"});
  EXPECT_EQ(connection->receive()[1].number(), redis.replica.port());
}

TEST(Cluster, RoutesThroughAReshardingForARestrictedUser) {
  test::RedisCluster cluster;
  for (const char* key : {"", "a", "123456789", "{a}b", "x{}{a}", "{{a}}", "}{", "\xff{"}) {
    EXPECT_EQ(hash_slot(key),
              ask(cluster.node(0).port(), Command{"CLUSTER", "KEYSLOT", key}).integer);
  }
  restricted_url(cluster.node(1));
  restricted_url(cluster.node(2));
  Database database{restricted_url(cluster.node(0)) + "?timeout=60s"};
  EXPECT_TRUE(database.is_cluster());
  std::vector<Command> writes;
  writes.reserve(30);
  for (int key = 0; key < 30; ++key) writes.push_back(Command{increment}.keys(key));
  for (const Reply& reply : database.call(writes)) EXPECT_EQ(reply.integer, 1);
  EXPECT_EQ(database.scan("*").size(), 30);

  const Command count = Command{increment}.keys("{7}count");
  EXPECT_EQ(database.call(count).integer, 1);
  RedisServer& source = cluster.owner_of("7");
  RedisServer& target = cluster.other_than_owner_of("7");
  cluster.begin_migration("7", target);
  cluster.migrate_keys("7", target);
  ask(target.port(), Command{"SCRIPT", "FLUSH"});
  EXPECT_EQ(database.call(count).integer, 2) << "after ASK, on a node that lost the script";

  auto both = std::async(std::launch::async,
                         [&] { return database.call(Command{"MGET", "{7}count", "{7}none"}); });
  ASSERT_EVENTUALLY(ask(target.port(), Command{"INFO", "errorstats"}).text.find("TRYAGAIN") !=
                    std::string::npos);
  cluster.finish_migration("7", target);
  EXPECT_EQ(both.get()[0].text, "2");

  cluster.move_slot("7");
  EXPECT_EQ(database.call(count).integer, 3) << "after MOVED";
  ask(source.port(), Command{"CONFIG", "RESETSTAT"});
  ask(target.port(), Command{"CONFIG", "RESETSTAT"});
  EXPECT_EQ(database.call(count).integer, 4);
  EXPECT_THAT(ask(target.port(), Command{"INFO", "errorstats"}).text,
              ::testing::Not(::testing::HasSubstr("MOVED")));
}

TEST(Cluster, FollowsAFailoverOfTheOnlyNodeThatItWasGiven) {
  test::RedisCluster cluster;
  RedisServer& primary = cluster.owner_of("count");
  RedisServer& replica = cluster.add_replica(primary);
  Database database{primary.url() + "?timeout=60s&wait_timeout=30s"};
  EXPECT_TRUE(confirmed(database));
  primary.signal(SIGKILL);
  ASSERT_EVENTUALLY(!test::connect_to_loopback(primary.port()));
  auto write =
      std::async(std::launch::async, [&] { return database.call(Command{"INCR", "count"}); });
  ask(replica.port(), Command{"CLUSTER", "FAILOVER", "TAKEOVER"});
  EXPECT_EQ(write.get().integer, 2);
}

}  // namespace
}  // namespace interlock::redis
