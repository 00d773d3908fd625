// Redis, the network and the server's own process going wrong.

#include <csignal>

#include <fmt/format.h>

#include "server/maintenance/recovery.hpp"
#include "store/inflight/ack.hpp"
#include "store/inflight/exchange.hpp"
#include "store/processes.hpp"
#include "support/engine.hpp"
#include "support/redis_topologies.hpp"
#include "support/victim.hpp"
#include "support/waiting.hpp"

namespace interlock {
namespace {

using namespace std::chrono_literals;
using test::field;
using test::numbers;
using test::Victim;

class Faults : public test::Engine {
 protected:
  /// Takes jobs as a server would that then died at once.
  std::vector<store::InFlightList> fetch_as_dead_server(int lists, std::size_t size) {
    redis.call("ZADD", "interlock:holders", 1, "ghost");
    std::vector<store::InFlightList> fetched;
    for (std::int64_t number = 0; number < lists;) {
      store::Exchange exchange{partition, "ghost", number};
      exchange.fetch(std::vector<QueueOption>{{"default"}}, size);
      fetched.push_back(exchange.send().lists.at(0));
    }
    return fetched;
  }

  std::int64_t size_of(std::string_view set) { return redis.call("SCARD", set).integer; }
};

TEST_F(Faults, JobsOfAFetchWhoseReplyWasLostStillRunOnce) {
  add("A");
  options.redis_url = proxy.url();
  enqueue_numbers("A", 50);
  proxy.drop_reply_holding(R"("args":[0])");
  options.concurrency = 1;
  start();
  ASSERT_EVENTUALLY(finished.size() == 50 && nothing_in_flight());
  EXPECT_EQ(proxy.replies_dropped(), 1);
  EXPECT_EQ(finished.all(), numbers(50));
}

TEST_F(Faults, AJobThatWakesAnIdleServerRunsThoughTheReplyIsLost) {
  add("A");
  options.redis_url = proxy.url();
  start();
  ASSERT_EVENTUALLY(redis.call("CLIENT", "LIST").text.find("cmd=blmove") != std::string::npos);
  proxy.drop_reply_holding(R"("args":[0])");
  enqueue("A", 0);
  ASSERT_EVENTUALLY(finished.size() == 1 && nothing_in_flight());
  EXPECT_EQ(proxy.replies_dropped(), 1);
  EXPECT_TRUE(queued().empty());
}

TEST_F(Faults, AServerThatLostItsHeartbeatListensOnNewConnections) {
  options.redis_url = proxy.url();
  options.heartbeat_timeout = 1s;
  add("A");
  proxy.delay_reply_to("BLMOVE");
  start();
  ASSERT_EVENTUALLY(proxy.is_delaying());
  redis.signal(SIGSTOP);
  std::this_thread::sleep_for(options.heartbeat_timeout);
  redis.signal(SIGCONT);
  ASSERT_EVENTUALLY(log.count({"the heartbeat had run out"}) > 0);
  // The first connection never answers, and is not given up for its silence before 15 s.
  const auto listens_again = [&] { return test::calls_of(redis, "blmove") > 1; };
  EXPECT_TRUE(test::eventually(listens_again, 14s));
}

TEST_F(Faults, AMoveWhoseReplyWasLostHappensOnce) {
  add("A", {.time_budget = 1ns},
      [](Context& job) { job.cursor<int>() ? void() : job.checkpoint(1); });
  options.redis_url = proxy.url();
  start();
  proxy.drop_reply_to("resumed_count");
  enqueue("A");
  ASSERT_EVENTUALLY(finished.size() >= 1 && nothing_in_flight() && queued().empty());
  servers.clear();
  EXPECT_EQ(proxy.replies_dropped(), 1);
  EXPECT_EQ(started.size(), 2);
}

TEST_F(Faults, AJobThatEndsWhileRedisIsAwayDoesNotRunAgain) {
  add("A", {}, [&](Context&) { latch.wait(); });
  options.heartbeat_timeout = 20s;
  Server& server = start();
  enqueue("A", 0);
  ASSERT_EVENTUALLY(started.size() == 1);
  redis.stop();
  latch.open();
  ASSERT_EVENTUALLY(log.count({"cannot fetch and acknowledge"}) == 1);
  EXPECT_FALSE(server.ready());
  redis.start();
  enqueue("A", 1);
  ASSERT_EVENTUALLY(finished.size() == 2 && nothing_in_flight() && server.ready());
  EXPECT_EQ(started.all(), numbers(2));
}

TEST_F(Faults, LiveServersDoNotReapEachOtherAfterAnOutage) {
  add("A", {}, [&](Context&) { latch.wait(); });
  options.heartbeat_timeout = 4s;
  options.concurrency = 1;
  Server& first = start();
  enqueue("A", 0);
  ASSERT_EVENTUALLY(started.size() == 1);
  options.redis_url = proxy.url();
  Server& second = start();
  enqueue("A", 1);
  ASSERT_EVENTUALLY(started.size() == 2);

  redis.stop();
  proxy.cut();
  // The outage has to outlast both heartbeats.
  const SteadyTime overdue = steady_now() + options.heartbeat_timeout;
  ASSERT_EVENTUALLY(!first.ready() && !second.ready() && steady_now() > overdue);
  redis.start();
  ASSERT_EVENTUALLY(first.ready());
  proxy.restore();
  ASSERT_EVENTUALLY(second.ready());
  latch.open();
  ASSERT_EVENTUALLY(finished.size() == 2 && nothing_in_flight());
  EXPECT_TRUE(queued().empty());
  EXPECT_EQ(started.size(), 2);
}

TEST_F(Faults, AServerThatIsCutOffStopsItsJobs) {
  add("A", {}, [](Context& job) { job.sleep_for(1h); });
  options.redis_url = proxy.url();
  options.heartbeat_timeout = 2s;
  start();
  enqueue("A");
  ASSERT_EVENTUALLY(started.size() == 1);
  proxy.cut();
  ASSERT_EVENTUALLY(log.count({"lost_heartbeat"}) == 1);
  proxy.restore();
  ASSERT_EVENTUALLY(started.size() == 2);
  EXPECT_TRUE(members("retry").empty());
}

TEST_F(Faults, AFullRedisIsDrainedAndKeepsFailedJobsInFlight) {
  add("Fails", {}, [](Context&) { throw std::runtime_error{"no"}; });
  add("A");
  enqueue("Fails", -1);
  enqueue_numbers("A", 2000);
  redis.call("CONFIG", "SET", "maxmemory", 1);
  // It is not ready once Redis has refused the failed job.
  servers.emplace_back(workers, options);
  ASSERT_EVENTUALLY(finished.size() == 2000 && keys("interlock:batch:*").size() == 1 &&
                    log.count({"out of memory"}) == 1);
  EXPECT_TRUE(members("retry").empty());
  redis.call("CONFIG", "SET", "maxmemory", 0);
  ASSERT_EVENTUALLY(members("retry").size() == 1 && nothing_in_flight());
  EXPECT_EQ(started.size(), 2001);
}

TEST_F(Faults, AServerCarriesOnWhenRedisLosesEverything) {
  add("A");
  start();
  redis.call("FLUSHALL");
  redis.call("SCRIPT", "FLUSH");
  enqueue_numbers("A", 20);
  ASSERT_EVENTUALLY(finished.size() == 20 && nothing_in_flight());
}

TEST_F(Faults, AListThatRedisBringsBackIsNotStranded) {
  add("A");
  const std::string identity = start().identity();
  redis.call("RPUSH", partition.keys.in_flight(identity, 0), R"({"class":"A","args":[]})");
  redis.call("HSET", partition.keys.owned(identity), 0, redis.key("queue:default"));
  ASSERT_EVENTUALLY(finished.size() == 1 && nothing_in_flight());
}

TEST_F(Faults, AMoveThatRedisUndoesDoesNotLoseTheJob) {
  add("Long", {}, [&](Context&) { latch.wait(); });
  add("Fails", {}, [](Context&) { throw std::runtime_error{"no"}; });
  enqueue("Long", 0);
  enqueue("Fails", 1);
  const std::string failing = queued().at(1);
  start();
  ASSERT_EVENTUALLY(members("retry").size() == 1);
  redis.call("DEL", "retry");
  redis.call("LSET", keys("interlock:batch:*").at(0), 1, failing);
  latch.open();
  ASSERT_EVENTUALLY(members("retry").size() == 1 && nothing_in_flight());
}

TEST_F(Faults, ARetrySetThatIsUnusableHoldsUpOnlyFailedJobs) {
  add("Fails", {}, [](Context&) { throw std::runtime_error{"no"}; });
  add("A");
  start();
  redis.call("SET", "retry", "somebody else's");
  enqueue("Fails");
  ASSERT_EVENTUALLY(log.count({"cannot store failed", "WRONGTYPE"}) == 1);
  enqueue("A");
  ASSERT_EVENTUALLY(finished.size() == 1);
  redis.call("DEL", "retry");
  ASSERT_EVENTUALLY(members("retry").size() == 1 && nothing_in_flight());
  EXPECT_EQ(started.size(), 2);
}

TEST_F(Faults, AScriptThatRedisCutsShortLosesNoJob) {
  add("A");
  Server& server = start();
  for (const char* command : {"lpush", "hset", "ltrim", "evalsha"}) {
    const std::size_t errors = log.count({R"("severity":"ERROR")"});
    client.enqueue_in(1h, job_for("A", command));
    redis.call("ACL", "SETUSER", "default", std::string{"-"} + command);
    redis.call("ZADD", "schedule", 1, redis.strings("ZRANGE", "schedule", 0, 0).at(0));
    ASSERT_EVENTUALLY(log.count({R"("severity":"ERROR")"}) > errors);
    redis.call("ACL", "SETUSER", "default", "+@all");
    ASSERT_EVENTUALLY(finished.count({command}) > 0 && nothing_in_flight() && server.ready())
        << command;
  }
}

TEST_F(Faults, ASpoiltCounterStopsNothing) {
  add("A");
  redis.call("SET", "stat:processed", "12.5");
  const std::string process = store.home().keys.process(start().identity());
  enqueue("A");
  ASSERT_EVENTUALLY(redis.call("HGET", process, "processed").text == "1");
}

TEST_F(Faults, AJobThatEndsWhileItIsBeingRecoveredStaysFinished) {
  enqueue_numbers("A", 2);
  const store::InFlightList list = fetch_as_dead_server(1, 2).front();
  const store::InFlightPage page = store::read_list_page(partition, "ghost", list.number, 0);
  const redis::Command recovery =
      server::recover_command(partition.keys, "ghost", list.number, "default", page, {});
  const store::Ack first_done{list.number, "default", {{0, nullptr}}};
  store.database.call(
      store::ack_command(partition.keys, "ghost", list.number + 1, {&first_done, 1}));
  EXPECT_EQ(store::Acked::from(store.database.call(recovery)).moved, 1);
  EXPECT_EQ(store::Acked::from(store.database.call(recovery)).moved, 0);
  ASSERT_EQ(queued().size(), 1);
  EXPECT_EQ(field(queued()[0], "args"), "[1]");
}

TEST_F(Faults, NoFetchPassesAListThatItsOwnerHasNotSeen) {
  enqueue_numbers("A", 4);
  const std::int64_t unseen = fetch_as_dead_server(1, 1).front().number;
  const std::vector<QueueOption> queues{{"default"}};
  std::int64_t number = unseen;
  const auto fetch = [&](std::int64_t newest_seen, bool as_watcher) {
    store::Exchange exchange{partition, "ghost", number};
    as_watcher ? exchange.fetch_once(queues, newest_seen) : exchange.fetch(queues, 1, newest_seen);
    return exchange.send();
  };
  for (const bool as_watcher : {false, true}) {
    const store::Exchange::Answer answer = fetch(0, as_watcher);
    EXPECT_TRUE(answer.lists.empty());
    EXPECT_EQ(answer.unseen_list, unseen);
  }
  const std::int64_t next = fetch(unseen, true).lists.at(0).number;
  const store::Ack done{next, "default", {}, true};
  store.database.call(store::ack_command(partition.keys, "ghost", ++number, {&done, 1}));
  EXPECT_EQ(field(fetch(unseen, false).lists.at(0).payloads.at(0), "args"), "[2]");
}

TEST_F(Faults, ManyOrphansAreRecoveredInOrderAndInBoundedSteps) {
  enqueue_numbers("A", 20'000);
  fetch_as_dead_server(20, 1000);
  redis.call("CONFIG", "RESETSTAT");
  EXPECT_EQ(server::recover(partition, "ghost"), 20'000);
  EXPECT_THAT(redis.call("INFO", "commandstats").text,
              ::testing::HasSubstr("cmdstat_rpush:calls=20,"));
  for (int number = 0; const std::string& job : queued()) {
    ASSERT_EQ(field(job, "args") + field(job, "interrupted_count"), fmt::format("[{}]0", number++));
  }
  EXPECT_THAT(keys("interlock:*"), ::testing::ElementsAre("interlock:recovered:ghost"));
  EXPECT_GT(redis.call("PTTL", partition.keys.recovered("ghost")).integer, 0);
}

TEST_F(Faults, KillsLoseNoJob) {
  enqueue_numbers("Trace", 3000);
  for (std::int64_t kill = 1; kill <= 2; ++kill) {
    Victim victim{redis};
    ASSERT_EVENTUALLY(size_of("finished") >= kill * 500);
    victim.kill();
  }
  const Victim survivor{redis};
  ASSERT_EVENTUALLY(size_of("finished") == 3000 && nothing_in_flight());
  ASSERT_EVENTUALLY(store::all_owners(partition).size() == 1 && size_of("processes") == 1);
  EXPECT_TRUE(members("dead").empty());
}

TEST_F(Faults, AFrozenServerStopsItsJobsAndStartsNoneThatItHadFetched) {
  enqueue("Wait", -1);
  enqueue_numbers("Trace", 20'000);
  Victim frozen{redis};
  ASSERT_EVENTUALLY(size_of("finished") >= 200);
  frozen.signal(SIGSTOP);
  {
    const Victim other{redis};
    ASSERT_EVENTUALLY(size_of("finished") == 20'000 && store::all_owners(partition).size() == 1);
    redis.call("SET", "go", 1);
    ASSERT_EVENTUALLY(size_of("finished") == 20'001 && nothing_in_flight());
  }
  for (const char* key : {"go", "finished"}) redis.call("DEL", key);
  frozen.signal(SIGCONT);
  ASSERT_EVENTUALLY(frozen.printed("lost_heartbeat") && frozen.printed("heartbeat had run out"));
  enqueue("Trace", 20'000);
  ASSERT_EVENTUALLY(redis.call("SISMEMBER", "finished", 20'000).integer == 1 &&
                    nothing_in_flight());
  // Only jobs that were on a thread at the freeze may have ended since.
  EXPECT_LE(size_of("finished"), 10);
}

}  // namespace
}  // namespace interlock
