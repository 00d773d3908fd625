#include "admin/activity.hpp"

#include <fmt/format.h>

#include "support/engine.hpp"

namespace interlock::test {
namespace {

using namespace std::chrono_literals;
using admin::by_minute;
using admin::by_ten_minutes;

struct Activity : Engine {
  admin::Activity total_of(const std::string& name, admin::Resolution resolution = by_minute) {
    return admin::read_class_totals(store, resolution, 10)[name];
  }
};

TEST_F(Activity, AServerThatStopsHasPublishedEveryRun) {
  add("Odd|Name \"quoted\"", {}, [](Context&) { std::this_thread::sleep_for(2ms); });
  add("Failing", {}, [](Context&) { throw std::runtime_error{"no"}; });
  enqueue_numbers("Odd|Name \"quoted\"", 20);
  enqueue_numbers("Failing", 3);
  start();
  ASSERT_EVENTUALLY(started.size() == 23);
  servers.clear();

  for (const admin::Resolution resolution : {by_minute, by_ten_minutes}) {
    const admin::Activity fine = total_of("Odd|Name \"quoted\"", resolution);
    EXPECT_EQ(fine.processed, 20);
    EXPECT_EQ(fine.failed, 0);
    EXPECT_GE(fine.mean_time(), 1900us);
    EXPECT_EQ(fine.waits, 20);
    EXPECT_EQ(total_of("Failing", resolution).failed, 3);
  }
  admin::Activity overall;
  admin::Activity failing;
  for (const auto& each : admin::OverallHistory{store, by_minute}.read(9)) overall += each.activity;
  for (const auto& each : admin::read_class_history(store, "Failing", by_minute, 9)) {
    failing += each.activity;
  }
  EXPECT_EQ(overall.processed, 23);
  EXPECT_EQ(failing.processed, 3);
  EXPECT_EQ(failing.mean_time(), std::nullopt);
  for (const std::string& key : keys("j|*")) EXPECT_GT(redis.call("TTL", key).integer, 0);
}

TEST_F(Activity, HistoryUsesTheKeysOfSidekiq) {
  // 2027-01-02 05:07:30 UTC.
  const Time time{1'798'866'450s};
  redis.call("HSET", "j|20270102|5:7", "Seven|p", 4, "Seven|ms", 40, "Both|p", 1, "Both|x", 9);
  redis.call("HSET", "j|270102|5:07", "Both|p", 2);
  store::add_activity(store, by_minute, time, {{"Both", {5, 1, 0.25}}});
  store::add_activity(store, by_ten_minutes, time, {{"Both", {5}}});

  EXPECT_THAT(redis.strings("HMGET", "j|270102|5:07", "Both|p", "Both|f", "Both|ms"),
              ::testing::ElementsAre("7", "1", "250"));
  EXPECT_EQ(redis.call("HGET", "j|270102|5:0", "Both|p").text, "5");
  store::ActivityByClass read = store::read_activity(store, by_minute, {&time, 1}).at(0);
  EXPECT_EQ(read["Both"].processed, 8);
  EXPECT_EQ(read["Seven"].mean_time(), 10ms);
}

TEST_F(Activity, ALiveRateSpreadsEachPulseOverItsSpan) {
  // Whenever it is read, the window lies wholly within a pulse from the future.
  const std::string id =
      fmt::format("{}-0", to_milliseconds((wall_now() + 500s).time_since_epoch()));
  redis.call("XADD", "stat:pulses", id, "span", 1'000'000, "counts",
             "\"A\" 3000 1000 4 3000 6\n\"B\" 500 0 0 0 0\n");
  const admin::LiveActivity live = admin::read_live_activity(store);
  EXPECT_DOUBLE_EQ(live.overall.processed, 3.5);
  EXPECT_DOUBLE_EQ(live.by_class.at("A").failed, 1);
  EXPECT_EQ(live.by_class.at("A").mean_time, 2ms);
  EXPECT_EQ(live.by_class.at("A").mean_wait, 2ms);
}

TEST_F(Activity, AFullRedisStillGetsPulsesAndLaterItsHistory) {
  add("Slow", {}, [&](Context&) { latch.wait(); });
  enqueue_numbers("Slow", 1);
  start();
  ASSERT_EVENTUALLY(started.size() == 1);
  redis.call("CONFIG", "SET", "maxmemory", 1);
  latch.open();
  ASSERT_EVENTUALLY(admin::read_live_activity(store, 10s).by_class["Slow"].processed > 0);
  ASSERT_EVENTUALLY(log.count({"cannot publish activity", "OOM"}) == 1);
  EXPECT_EQ(total_of("Slow").processed, 0);
  redis.call("CONFIG", "SET", "maxmemory", 0);
  ASSERT_EVENTUALLY(total_of("Slow").processed == 1);
}

}  // namespace
}  // namespace interlock::test
