// Redis's clock decides, whatever the hosts' say, and with or without a server.

#include <fmt/format.h>

#include "cli/console.hpp"
#include "flags/flag_store.hpp"
#include "store/inflight/owners.hpp"
#include "support/engine.hpp"
#include "support/shifted_clock.hpp"
#include "support/victim.hpp"

namespace interlock {
namespace {

using namespace std::chrono_literals;
using enum store::Control::Kind;
using test::Victim;
using ::testing::HasSubstr;
using ::testing::Not;

class Clocks : public test::Engine {
 protected:
  Clocks() { interlock.environment["REDIS_URL"] = redis.url(); }

  std::int64_t size_of(std::string_view set) { return redis.call("SCARD", set).integer; }
  /// How long from now the first job of the set is due, by the true time.
  Duration due_in(std::string_view set) {
    return from_epoch_seconds(redis.call("ZRANGE", set, 0, 0, "WITHSCORES")[1].number()) -
           wall_now();
  }

  flags::FlagStore flags{redis.database()};
  test::Console interlock;
};

TEST_F(Clocks, ADropThatExpiredWithNoServerUpCountsForNothing) {
  const test::ShiftedClock clock{redis};
  add("A");
  interlock({"drop", "A", "--for", "10m", "--yes"});
  const std::string flag = flags.key("drop_sidekiq_jobs_A");
  EXPECT_EQ(redis.call("HGET", flag, "boolean").text, "true");
  clock.set(11min);
  // This is all that Flipper reads.
  EXPECT_TRUE(redis.call("HGETALL", flag).elements.empty());
  EXPECT_THAT(interlock({"why", "A"}), Not(HasSubstr("dropped")));
  EXPECT_THAT(interlock({"flag", "list"}), Not(HasSubstr("drop_sidekiq_jobs_A")));

  enqueue_numbers("A", 500);
  start();
  ASSERT_EVENTUALLY(queued().empty() && nothing_in_flight());
  EXPECT_EQ(finished.size(), 500);
}

TEST_F(Clocks, EveryKindOfControlEndsWithNoServerUp) {
  add("A");
  const Time past = wall_now() - 1s;
  for (const auto kind : {drop, defer, pause, limit}) {
    set_control({.kind = kind, .target = "A", .until = past, .limit = {.rate = Rate{1, 1h}}});
  }
  set_control({.kind = pause_queue, .target = "default", .until = past});
  // As an earlier release left it, with no end of its own.
  flags.enable("drop_sidekiq_jobs_A");
  EXPECT_THAT(interlock({"why", "A"}), Not(HasSubstr("set by")));

  enqueue_numbers("A", 500);
  start();
  ASSERT_EVENTUALLY(queued().empty() && nothing_in_flight());
  EXPECT_EQ(finished.size(), 500);
}

TEST_F(Clocks, ChangingTheFlagOfATimedDropTakesItsEndAway) {
  interlock({"drop", "A", "--for", "10m", "--yes"});
  interlock({"flag", "enable", "drop_sidekiq_jobs_A", "--percentage-of-time", "10"});
  EXPECT_EQ(redis.call("PTTL", flags.key("drop_sidekiq_jobs_A")).integer, -1);
}

TEST_F(Clocks, AServerThatIsAnHourAheadReleasesAndLiftsNothingEarly) {
  interlock({"pause", "Wait", "--for", "30m"});
  client.enqueue_in(30min, make_job("Trace", 0));
  const Victim ahead{redis, "3600"};
  for (int number = 1; number <= 3; ++number) {
    client.enqueue_in(500ms, make_job("Trace", number));
    ASSERT_EVENTUALLY(redis.call("SISMEMBER", "finished", number).integer == 1);
  }
  EXPECT_EQ(members("schedule").size(), 1);
  EXPECT_THAT(interlock({"why", "Wait"}), HasSubstr("it is paused"));
}

TEST_F(Clocks, AServerThatIsAnHourOffStoresRedissTime) {
  set_control({defer, "Trace"});
  for (const char* skew : {"3600", "-3600"}) {
    const Victim server{redis, skew};
    enqueue("Trace", 0);
    ASSERT_EVENTUALLY(members("schedule").size() == 1 && nothing_in_flight());
    EXPECT_THAT(due_in("schedule"), ::testing::AllOf(::testing::Gt(1min), ::testing::Lt(6min)));
    redis.call("DEL", "schedule");
  }
}

TEST_F(Clocks, DelaysAndControlsCountFromRedissTime) {
  const test::ShiftedClock clock{redis};
  clock.set(1h);
  client.enqueue_in(10min, make_job("A", 0));
  interlock({"enqueue", "A", "[1]", "--in", "10m"});
  EXPECT_EQ(members("schedule").size(), 2);
  EXPECT_GT(due_in("schedule"), 65min);

  interlock({"pause", "A", "--for", "10m"});
  EXPECT_GT(store::read_controls(store).at(0).until, wall_now() + 65min);
}

TEST_F(Clocks, ARateLimitGoesOnAfterRedissClockWasAhead) {
  const test::ShiftedClock clock{redis};
  add("A", {.limit = {.rate = Rate{20}}});
  enqueue_numbers("A", 5000);
  start();
  for (const auto shift : {0s, 3600s, 0s}) {
    clock.set(shift);
    const std::size_t before = finished.size();
    ASSERT_EVENTUALLY(finished.size() > before + 5);
  }
}

TEST_F(Clocks, ParkedJobsGoOnAfterRedissClockWasAhead) {
  const test::ShiftedClock clock{redis};
  clock.set(1h);
  enqueue_numbers("Limited", 3);
  Victim first{redis};
  ASSERT_EVENTUALLY(size_of("started") == 2 && parked() == 1);
  first.kill();

  // It died with a heartbeat that ends in an hour, and with the slots.
  clock.set(0s);
  redis.call("SET", "go", 1);
  const Victim second{redis};
  ASSERT_EVENTUALLY(size_of("finished") == 3 && nothing_in_flight());
}

TEST_F(Clocks, AJumpOfRedissClockStopsNoRunningJob) {
  const test::ShiftedClock clock{redis};
  add("A", {}, [](Context& job) { job.sleep_for(1h); });
  add("B");
  options.concurrency = 2;
  start();
  start();
  enqueue_numbers("A", 3);
  ASSERT_EVENTUALLY(started.size() == 3);
  clock.set(1h);
  ASSERT_EVENTUALLY(store::overdue_owners(partition).empty());
  enqueue("B");
  ASSERT_EVENTUALLY(finished.size() == 1);
  EXPECT_EQ(started.size(), 4);
  EXPECT_EQ(log.count({"heartbeat had run out"}), 0);
}

TEST_F(Clocks, AServerThatMayHaveMissedAResumeDropsNothing) {
  add("A");
  set_control({drop, "A"});
  start();
  // It can no longer read the controls, and the operator's next change goes unseen.
  const std::string version = store.home().keys.controls_version();
  redis.database().call(
      std::array{redis::Command{"DEL", version}, redis::Command{"SADD", version, 1}});
  ASSERT_EVENTUALLY(enqueue("A") && log.count({R"("job_status":"deferred")"}) > 0);
  redis.database().call(redis::Command{"DEL", version});
  clear_control(drop, "A");
  ASSERT_EVENTUALLY(finished.size() > 0);
}

}  // namespace
}  // namespace interlock
