#include <future>

#include <interlock/errors.hpp>

#include "admin/cancel.hpp"
#include "cli/console.hpp"
#include "store/cancels.hpp"
#include "store/processes.hpp"
#include "support/engine.hpp"
#include "support/victim.hpp"

namespace interlock::test {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

struct Cancelling : Engine {
  Cancelling() { interlock.environment["REDIS_URL"] = redis.url(); }

  admin::Cancelled cancel(const std::string& jid) { return admin::cancel_job(store, {"ann"}, jid); }
  bool has_ended_as(const std::string& jid, const std::string& status) {
    return log.count({jid, R"("job_status":")" + status + '"'}) == 1;
  }
  /// No job, and nothing that a job or a cancel leaves behind.
  bool is_all_gone() {
    return nothing_in_flight() && queued().empty() && parked() == 0 && members("retry").empty() &&
           members("schedule").empty() && members("dead").empty() && keys("it-*").empty() &&
           keys("interlock:dedup:*").empty() && store::read_cancels(store).empty();
  }
  bool victim_has_started(int jobs) { return redis.call("SCARD", "started").integer == jobs; }

  Console interlock;
};

TEST_F(Cancelling, StopsARunningJobAndNoOther) {
  add("A", {}, [](Context& job) { job.sleep_for(1h); });
  const Server& server = start();
  const std::string jid = enqueue("A", 1).jid;
  enqueue("A", 2);
  ASSERT_EVENTUALLY(started.size() == 2);
  EXPECT_EQ(cancel(jid).process, server.identity());
  ASSERT_EVENTUALLY(has_ended_as(jid, "cancelled") && store::read_cancels(store).empty());
  servers.clear();
  ASSERT_EQ(queued().size(), 1);
  EXPECT_EQ(field(queued()[0], "args"), "[2]");
}

TEST_F(Cancelling, HoldsWhateverTheJobDoesNext) {
  const std::vector<std::function<Outcome()>> endings{
      [] { return Outcome::done(); }, []() -> Outcome { throw Error{"no"}; },
      []() -> Outcome { throw RedisError{"away"}; }, [] { return Outcome::snooze(0s); },
      [] { return Outcome::kill("bad"); }};
  workers.add({"Deaf", {}, [&](Context& job) {
                 started.add("");
                 latch.wait();
                 return endings.at(std::stoul(std::string{job.arguments()[0]}))();
               }});
  options.concurrency = 5;
  start();
  std::vector<std::string> jids(endings.size());
  for (int number = 0; std::string & jid : jids) jid = enqueue("Deaf", number++).jid;
  ASSERT_EVENTUALLY(started.size() == jids.size());
  for (const std::string& jid : jids) cancel(jid);
  latch.open();
  ASSERT_EVENTUALLY(has_ended_as(jids[0], "done") &&
                    log.count({R"("job_status":"cancelled")"}) == 4 && is_all_gone());
  EXPECT_EQ(started.size(), jids.size());
}

TEST_F(Cancelling, FollowsAJobThatFailsBeforeItsServerHears) {
  add("A", {}, [&](Context& job) {
    const std::string jid{job.jid()};
    EXPECT_TRUE(
        eventually([&]() -> bool { return store::are_cancelled(partition, {&jid, 1}).front(); }));
    throw Error{"no"};
  });
  start();
  const std::string jid = enqueue("A", 1).jid;
  ASSERT_EVENTUALLY(started.size() == 1);
  cancel(jid);
  EXPECT_THAT(members("retry"), ElementsAre());
  ASSERT_EVENTUALLY(is_all_gone());
}

TEST_F(Cancelling, HoldsAfterTheRetryHasBeenDecided) {
  add("A", {}, [&](Context& job) {
    const auto wait_when_released = [&](Notes* notes) {
      notes->add("");
      latch.wait();
    };
    job.attach<std::shared_ptr<Notes>>(&finished, wait_when_released);
    throw Error{"no"};
  });
  start();
  const std::string jid = enqueue("A", 1).jid;
  ASSERT_EVENTUALLY(finished.size() == 1);
  cancel(jid);
  latch.open();
  ASSERT_EVENTUALLY(nothing_in_flight());
  EXPECT_THAT(members("retry"), ElementsAre());
}

TEST_F(Cancelling, HoldsBetweenFetchAndStart) {
  add("A");
  workers.add_gate("slow", [&](const Context&) {
    finished.add("");
    latch.wait();
    return Verdict{};
  });
  start();
  const std::string jid = enqueue("A", 1).jid;
  ASSERT_EVENTUALLY(finished.size() == 1);
  auto cancelled = std::async(std::launch::async, [&] { return cancel(jid); });
  ASSERT_EVENTUALLY(store::read_cancels(store).contains(jid));
  await_version(store::read_controls_version(store));
  latch.open();
  cancelled.get();
  ASSERT_EVENTUALLY(has_ended_as(jid, "cancelled") && is_all_gone());
  EXPECT_EQ(started.size(), 0);
}

TEST_F(Cancelling, HoldsWhileAHookDelaysTheStart) {
  add("A");
  workers.before_run([&](Context&) {
    finished.add("");
    latch.wait();
    return std::optional<Outcome>{};
  });
  start();
  const std::string jid = enqueue("A", 1).jid;
  ASSERT_EVENTUALLY(finished.size() == 1);
  cancel(jid);
  latch.open();
  ASSERT_EVENTUALLY(has_ended_as(jid, "cancelled") && is_all_gone());
  EXPECT_EQ(started.size(), 0);
}

TEST_F(Cancelling, AServerThatStartsLaterDoesNotRunTheJob) {
  add("A", {.idempotent = true});
  const std::string jid = enqueue("A", 1).jid;
  enqueue("A", 2);
  store::add_cancel(store, partition, jid);
  start();
  ASSERT_EVENTUALLY(has_ended_as(jid, "cancelled") && is_all_gone());
  EXPECT_THAT(started.all(), ElementsAre("2"));
}

TEST_F(Cancelling, HoldsForAJobThatWaitsUnderALimit) {
  add("A", {.limit = {.concurrency = 1}}, [&](Context&) { latch.wait(); });
  start();
  enqueue("A", 1);
  ASSERT_EVENTUALLY(started.size() == 1);
  const std::string jid = enqueue("A", 2).jid;
  enqueue("A", 3);
  cancel(jid);
  latch.open();
  ASSERT_EVENTUALLY(is_all_gone());
  EXPECT_THAT(started.all(), ElementsAre("1", "3"));
}

TEST_F(Cancelling, HoldsForJobsThatKeepMoving) {
  workers.add({"Restless", {}, [&](Context& job) {
                 job.checkpoint(1);
                 return Outcome::snooze(0s);
               }});
  add("Yields", {.time_budget = 1us}, [&](Context& job) { job.checkpoint(1); });
  options.concurrency = 1;
  options.log.level = LogLevel::warn;
  start();
  std::vector<std::string> jids(6);
  for (int number = 0; std::string & jid : jids)
    jid = enqueue(++number % 2 == 0 ? "Restless" : "Yields").jid;
  for (const std::string& jid : jids) {
    // A search can miss a job that moves this quickly, and then says so.
    ASSERT_EVENTUALLY(interlock.attempt({"jobs", "cancel", jid}).errors.find("there is no job") ==
                      std::string::npos);
  }
  ASSERT_EVENTUALLY(is_all_gone());
}

TEST_F(Cancelling, TakesTheJobFromADeadServer) {
  add("Unique",
      {.idempotent = true, .deduplication = {.strategy = Deduplication::Strategy::until_executed}});
  const std::string jid = enqueue("Unique", 1).jid;
  const std::string other = enqueue("Wait", 2).jid;
  Victim victim{redis};
  ASSERT_EVENTUALLY(victim_has_started(2));
  victim.kill();
  EXPECT_THAT(interlock({"jobs", "cancel", jid}), HasSubstr("Deleted"));
  EXPECT_THAT(queued(), ElementsAre(HasSubstr(other)));
  cancel(other);
  EXPECT_TRUE(is_all_gone());
}

TEST_F(Cancelling, OutlastsAFrozenServer) {
  const std::string jid = enqueue("Wait", 1).jid;
  const Victim victim{redis};
  ASSERT_EVENTUALLY(victim_has_started(1));
  victim.signal(SIGSTOP);
  cancel(jid);
  EXPECT_TRUE(is_all_gone());
  redis.call("DEL", "started");
  victim.signal(SIGCONT);
  ASSERT_EVENTUALLY(victim.printed(jid + ": interrupted") || victim.printed(jid + ": cancelled"));
  enqueue("Trace", 2);
  ASSERT_EVENTUALLY(redis.call("SCARD", "finished").integer == 1 && is_all_gone());
  EXPECT_THAT(redis.strings("SMEMBERS", "started"), ElementsAre("2"));
}

TEST_F(Cancelling, SaysSoWhenAServerDoesNotConfirmAndHoldsOnceItHears) {
  const std::string jid = enqueue("Wait", 1).jid;
  const Victim victim{redis, Victim::Patient{}};
  ASSERT_EVENTUALLY(victim_has_started(1));
  victim.signal(SIGSTOP);
  EXPECT_THAT(interlock.attempt({"jobs", "cancel", jid}), FailsWith(1, "has not confirmed"));
  victim.signal(SIGCONT);
  ASSERT_EVENTUALLY(victim.printed(jid + ": cancelled") && is_all_gone());
}

TEST_F(Cancelling, SaysSoWhenAnEarlierReleaseHoldsTheJob) {
  const std::string jid = enqueue("Wait", 1).jid;
  const Victim victim{redis, Victim::Patient{}};
  ASSERT_EVENTUALLY(victim_has_started(1));
  victim.signal(SIGSTOP);
  const std::string key =
      store.home().keys.process(store::read_processes(store).at(0).info.identity);
  ASSERT_EVENTUALLY(redis.call("HSET", key, "info", R"({"interlock":"0.1.0"})").integer == 0);
  EXPECT_THAT(interlock.attempt({"jobs", "cancel", jid}), FailsWith(1, "of an earlier release"));
}

TEST_F(Cancelling, SidekiqsMarkStopsAResumableJobAtItsCursorOrItsCheckpoint) {
  add("Reads", {}, [&](Context& job) {
    latch.wait();
    EXPECT_EQ(job.cursor<int>(), -1);
  });
  add("Saves", {}, [&](Context& job) {
    latch.wait();
    job.checkpoint(1);
  });
  start();
  for (const char* name : {"Reads", "Saves"})
    redis.call("HSET", partition.keys.cursor(enqueue(name).jid), "cancelled", 1798903076);
  latch.open();
  ASSERT_EVENTUALLY(log.count({R"("job_status":"cancelled")"}) == 2 && is_all_gone());
  EXPECT_EQ(finished.size(), 0);
}

TEST_F(Cancelling, TheirNumberIsBoundedAndSpentOnesMakeRoom) {
  redis::Command fill{"HSET", store.home().keys.cancels()};
  for (std::int64_t jid = 0; jid < store::most_cancels; ++jid) fill.add(jid, "");
  store.database.call(fill);
  EXPECT_THAT([&] { store::add_cancel(store, partition, "a"); },
              ThrowsMessage<Error>(HasSubstr("nothing was changed")));
  EXPECT_THAT(keys("it-*"), ElementsAre());
  EXPECT_GT(store::remove_spent_cancels(store, store::read_cancels(store)), 0);
  store::add_cancel(store, partition, "a");
  while (store::read_cancels(store).size() > 1)
    store::remove_spent_cancels(store, store::read_cancels(store));
  EXPECT_EQ(store::remove_spent_cancels(store, store::read_cancels(store)), 0);
}

}  // namespace
}  // namespace interlock::test
