// Drop, defer, pause, and users' own gates.

#include <atomic>

#include <fmt/format.h>

#include "flags/flag_store.hpp"
#include "support/engine.hpp"
#include "support/victim.hpp"

namespace interlock {
namespace {

using namespace std::chrono_literals;
using test::field;
using test::numbers;
using ::testing::HasSubstr;
using enum store::Control::Kind;

class Switches : public test::Engine {
 protected:
  void await_flags() { await_version(store::record_change(store, {})); }

  flags::FlagStore flag_store{redis.database()};
  std::atomic<bool> holds = true;
};

TEST_F(Switches, DropWinsOverDeferAndBothAreLoggedAndCounted) {
  add("A");
  add("B");
  Server& server = start();
  flag_store.disable("run_sidekiq_jobs_A");
  await_flags();
  push_raw(R"({"class":"A","args":[],"jid":"first","retry":3,"retry_count":1})");
  for (const char* count : {"1", "2"}) {
    ASSERT_EVENTUALLY(log.count({R"("job_status":"deferred")",
                                 fmt::format(R"("deferred_count":{})", count)}) == 1 &&
                      members("schedule").size() == 1);
    const std::string job = members("schedule")[0];
    EXPECT_EQ(field(job, "jid") + field(job, "retry_count") + field(job, "deferred_count"),
              fmt::format("\"first\"1{}", count));
    const Time due = from_epoch_seconds(redis.call("ZSCORE", "schedule", job).number());
    EXPECT_NEAR(to_seconds(due - wall_now()), 300, 60);
    if (count[0] == '2') flag_store.enable("drop_sidekiq_jobs_A");
    await_flags();
    make_due("schedule");
  }
  enqueue("B", 0);
  ASSERT_EVENTUALLY(log.count({R"("job_status":"dropped")"}) == 1 && finished.size() == 1 &&
                    nothing_in_flight());
  EXPECT_EQ(started.size(), 1);
  EXPECT_TRUE(members("schedule").empty());
  EXPECT_THAT(server.metrics(),
              AllOf(HasSubstr(R"(sidekiq_jobs_skipped_total{action="deferred",worker="A"} 2)"),
                    HasSubstr(R"(sidekiq_jobs_skipped_total{action="dropped",worker="A"} 1)")));
}

TEST_F(Switches, APercentageAppliesToEachRun) {
  // These jobs meet the gates twice: before and after their key is freed.
  add("A", {.idempotent = true});
  flag_store.set_percentage_of_actors("run_sidekiq_jobs_A", 30);
  start();
  enqueue_numbers("A", 2000);
  ASSERT_EVENTUALLY(finished.size() + redis.call("ZCARD", "schedule").integer == 2000);
  EXPECT_NEAR(static_cast<double>(finished.size()), 600, 150);
}

TEST_F(Switches, AControlEndsByItself) {
  add("A");
  set_control({.kind = defer, .target = "A", .until = wall_now() + 1s});
  enqueue("A");
  start();
  ASSERT_EVENTUALLY(finished.size() == 1);
  EXPECT_TRUE(keys("flipper_features").empty());
  EXPECT_EQ(store::read_audit(store, 9).at(0).action, "defer expired");
}

TEST_F(Switches, UnreadableFlagsKeepTheirLastValuesAndHoldAStartingServer) {
  add("A");
  set_control({drop, "A"});
  start();
  redis.call("RENAME", "flipper_features", flag_store.key("aside"));
  redis.call("SET", "flipper_features", "broken");
  ASSERT_EVENTUALLY(log.count({"cannot read the flags"}) == 1);
  Server& late = servers.emplace_back(workers, options);
  ASSERT_EVENTUALLY(log.count({"cannot read the flags"}) == 2);
  EXPECT_FALSE(late.ready());

  enqueue_numbers("A", 20);
  ASSERT_EVENTUALLY(log.count({R"("job_status":"dropped")"}) == 20);
  EXPECT_EQ(started.size(), 0);
  redis.call("RENAME", flag_store.key("aside"), redis.key("flipper_features"));
  ASSERT_EVENTUALLY(late.ready());
}

TEST_F(Switches, ASlowReadOfTheFlagsDoesNotUndoADrop) {
  add("A");
  flag_store.disable("drop_sidekiq_jobs_A");
  options.redis_url = proxy.url();
  start();
  proxy.delay_reply_to("drop_sidekiq_jobs_A");
  ASSERT_EVENTUALLY(proxy.is_delaying());
  const std::int64_t version = store::set_control(store, {drop, "A"}, std::nullopt);
  proxy.end_delay();
  await_version(version);
  enqueue("A");
  ASSERT_EVENTUALLY(log.count({R"("job_status":"dropped")"}) == 1);
}

TEST_F(Switches, APauseParksJobsWholeAndReleasesThemInOrder) {
  add("A");
  add("Other");
  options.concurrency = 1;
  options.release_rate.reset();
  start();
  set_control({pause, "A"});
  enqueue_numbers("A", 3000);
  client.enqueue_in(1h, make_job("A", -1));
  const std::vector<std::string> scheduled =
      redis.strings("ZRANGE", "schedule", 0, -1, "WITHSCORES");
  ASSERT_EVENTUALLY(parked() == 3000);
  EXPECT_EQ(started.size(), 0);

  servers.clear();
  start();
  clear_control(pause, "A");
  ASSERT_EVENTUALLY(finished.size() == 3000 && keys("interlock:lot*").empty());
  EXPECT_EQ(finished.all(), numbers(3000));
  EXPECT_EQ(redis.strings("ZRANGE", "schedule", 0, -1, "WITHSCORES"), scheduled);
  EXPECT_TRUE(keys("interlock:parked").empty());
}

TEST_F(Switches, EqualJobsInAPausedQueueBothRunAsTheyWere) {
  test::Notes seen;
  add("A", {}, [&](Context& job) { seen.add(std::string{job.payload()}); });
  set_control({pause_queue, "default"});
  start();
  const std::vector<std::string> jobs{R"({"class":"A","args":[1],"jid":"x","retry_count":2})",
                                      R"({"class":"A", "args":[1],"jid":"y"})"};
  for (const std::string& job : jobs) push_raw(job);
  ASSERT_EVENTUALLY(parked() == 2);
  clear_control(pause_queue, "default");
  ASSERT_EVENTUALLY(seen.size() == 2);
  EXPECT_THAT(seen.all(), ::testing::UnorderedElementsAreArray(jobs));
}

TEST_F(Switches, ReleaseIsPacedAndStopsForANewPause) {
  add("A");
  options.concurrency = 1;
  start();
  set_control({pause, "A"});
  enqueue_numbers("A", 50);
  ASSERT_EVENTUALLY(parked() == 50);
  set_control({.kind = pace, .target = "A", .limit = {.rate = Rate{1, 1h}}});
  clear_control(pause, "A");
  ASSERT_EVENTUALLY(finished.size() == 1);
  set_control({pause, "A"});
  set_control({.kind = pace, .target = "A"});
  EXPECT_EQ(parked(), 49);
  clear_control(pause, "A");
  ASSERT_EVENTUALLY(finished.size() == 50);
  EXPECT_EQ(finished.all(), numbers(50));
}

TEST_F(Switches, AStrategyPausesItsWorkersAndAFailingOneChangesNothing) {
  workers.add_pause_strategy("maintenance", [&](const Flags& flags) {
    if (flags.enabled("broken")) throw std::runtime_error{"cannot tell"};
    return holds.load();
  });
  add("A", {.pause_strategy = "maintenance"});
  enqueue("A");
  start();
  ASSERT_EVENTUALLY(parked() == 1 && log.count({R"("pause_control.strategy":"maintenance")"}) == 1);
  flag_store.enable("broken");
  ASSERT_EVENTUALLY(log.count({"stay paused: cannot tell"}) == 1);
  holds = false;
  await_flags();
  EXPECT_EQ(started.size(), 0);
  flag_store.remove("broken");
  ASSERT_EVENTUALLY(finished.size() == 1);
}

TEST_F(Switches, UsersGatesDeferParkAndMayFail) {
  workers.add_gate("broken", [](const Context&) -> Verdict { throw std::runtime_error{"oops"}; });
  workers.add_gate("database_health", [&](const Context& job) {
    if (!holds) return Verdict::run();
    return job.class_name() == "Parks" ? Verdict::park() : Verdict::defer(1h);
  });
  add("Parks");
  add("Defers");
  options.concurrency = 1;
  start();
  enqueue("Defers");
  enqueue_numbers("Parks", 100);
  // Some have been tried again by now, and have gone back to the front.
  ASSERT_EVENTUALLY(log.count({R"("job_status":"paused")"}) > 100 && parked() == 100);
  EXPECT_EQ(field(members("schedule").at(0), "deferred_by"), R"("database_health")");
  EXPECT_EQ(started.size(), 0);
  holds = false;
  ASSERT_EVENTUALLY(finished.size() == 100);
  EXPECT_EQ(finished.all(), numbers(100));
}

TEST_F(Switches, KillsWhileParkingAndReleasingLoseAndDoubleNothing) {
  constexpr std::int64_t count = 20'000;
  const auto finished_count = [&] { return redis.call("SCARD", "finished").integer; };
  set_control({pause, "Trace"});
  enqueue_numbers("Trace", count);
  {
    test::Victim victim{redis};
    ASSERT_EVENTUALLY(parked() > 0);
    victim.kill();
  }
  test::Victim victim{redis};
  // A recovery can move jobs between the looks at the queue and at those in flight.
  ASSERT_EVENTUALLY(parked() == count && queued().empty() && nothing_in_flight());
  EXPECT_TRUE(keys("started").empty());

  clear_control(pause, "Trace");
  ASSERT_EVENTUALLY(finished_count() > 0);
  victim.kill();
  const test::Victim survivor{redis};
  ASSERT_EVENTUALLY(finished_count() == count && nothing_in_flight() && parked() == 0);
}

}  // namespace
}  // namespace interlock
