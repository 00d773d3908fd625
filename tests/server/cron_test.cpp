#include <csignal>
#include <set>

#include "store/cron_ticks.hpp"
#include "support/engine.hpp"
#include "support/victim.hpp"

namespace interlock {
namespace {

using namespace std::chrono_literals;
using test::field;

class Cron : public test::Engine {
 protected:
  static Job job(std::string_view name) {
    return {.class_name = std::string{name}, .queue = "ticks"};
  }
};

TEST_F(Cron, FiveServersWithSkewedClocksAndAFreezeEnqueueOneJobPerTick) {
  std::list<test::Victim> fleet;
  for (const char* skew : {"-10", "-5", "+0", "+5", "+10"}) fleet.emplace_back(redis, skew);
  const auto ticks = [&] { return redis.call("LLEN", "queue:ticks").integer; };
  ASSERT_EVENTUALLY(ticks() >= 1 && redis.call("SCARD", "processes").integer == 5);
  fleet.back().signal(SIGSTOP);
  const std::int64_t at_freeze = ticks();
  ASSERT_EVENTUALLY(ticks() >= at_freeze + 3);
  fleet.back().signal(SIGCONT);
  ASSERT_EVENTUALLY(ticks() >= at_freeze + 5);
  fleet.clear();

  // Each job carries the time at which it was enqueued, by Redis's clock.
  std::set<std::int64_t> seconds;
  for (const std::string& payload : queued("ticks"))
    seconds.insert(std::stoll(field(payload, "args").substr(1)));
  EXPECT_EQ(std::ssize(seconds), ticks());
}

TEST_F(Cron, AMissedTickRunsOnceUnlessTheEntryOptsOut) {
  const std::string yearly = "0 0 1 1 * UTC";
  workers.add_cron({.name = "late", .cron = yearly, .job = job("Late")});
  workers.add_cron({.name = "skips", .cron = yearly, .job = job("Skips"), .catch_up = false});
  workers.add_cron({.name = "new", .cron = yearly, .job = job("New")});
  workers.add_cron({.name = "off", .cron = yearly, .job = job("Off"), .enabled = false});
  for (const char* name : {"late", "skips", "off"}) {
    redis.call("HSET", redis.key("interlock:cron", "ticks"), store::cron_id(name, yearly),
               1'500'000'000);
  }
  start();
  start();
  ASSERT_EVENTUALLY(log.count({"cron tick"}) == 2);
  servers.clear();
  ASSERT_EQ(queued("ticks").size(), 1);
  EXPECT_EQ(field(queued("ticks")[0], "class"), R"("Late")");
}

TEST_F(Cron, ATickIsRecordedOnlyWithItsJob) {
  workers.add_cron({.name = "a", .cron = "0 0 1 1 * UTC", .job = job("A")});
  redis.call("HSET", redis.key("interlock:cron", "ticks"), store::cron_id("a", "0 0 1 1 * UTC"),
             1'500'000'000);
  redis.call("SET", "queue:ticks", "not a list");
  start();
  ASSERT_EVENTUALLY(log.count({"cannot enqueue cron jobs"}) == 1);
  redis.call("DEL", "queue:ticks");
  ASSERT_EVENTUALLY(redis.call("LLEN", "queue:ticks").integer == 1);
}

TEST_F(Cron, ABadEntryIsRefusedWhenItIsAdded) {
  EXPECT_REFUSED(workers.add_cron({"a", "15 6 31 4 *", job("A")}), ConfigError, "cron entry \"a\"");
  EXPECT_REFUSED(workers.add_cron({"a", "@daily", {"A", "{"}}), ConfigError, "argument list");
}

}  // namespace
}  // namespace interlock
