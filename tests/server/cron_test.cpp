#include <csignal>
#include <set>

#include "store/clock.hpp"
#include "store/enqueue/cron_ticks.hpp"
#include "support/engine.hpp"
#include "support/ruby.hpp"
#include "support/victim.hpp"

namespace interlock {
namespace {

using namespace std::chrono_literals;
using std::chrono::sys_seconds;
using test::field;

class Cron : public test::Engine {
 protected:
  static Job job(std::string_view name) {
    return {.class_name = std::string{name}, .queue = "ticks"};
  }

  sys_seconds now() { return std::chrono::floor<std::chrono::seconds>(store::redis_now(ticks_)); }

  /// As a server does whose Redis shows that time.
  bool fire(const std::string& id, sys_seconds time, std::string_view ruby_key = "") {
    Job tick = job("A");
    tick.jid = job::new_jid();
    const job::NewJob encoded = job::encode(tick, time);
    return store::record_tick(ticks_, {id, time, "", {}, ruby_key}, &encoded).has_value();
  }

  sys_seconds sync(const store::CronSetting& setting, bool is_starting = false) {
    return store::sync_cron(ticks_, {&setting, 1}, is_starting).at(0).last;
  }

  void set_last_tick(const std::string& id, sys_seconds time) {
    redis.call("HSET", redis.key("interlock:cron", "ticks"), id, time.time_since_epoch().count());
  }

 private:
  const store::Partition& ticks_ = store.partition("ticks");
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
  servers.emplace_back(workers, options);
  ASSERT_EVENTUALLY(log.count({"cannot enqueue cron jobs"}) == 1);
  redis.call("DEL", "queue:ticks");
  ASSERT_EVENTUALLY(redis.call("LLEN", "queue:ticks").integer == 1);
}

TEST_F(Cron, GoesOnAfterATickFromTheFuture) {
  workers.add_cron({"a", "* * * * * * UTC", job("A")});
  const std::string id = store::cron_id("a", "* * * * * * UTC");
  set_last_tick(id, now() + 1h);
  start();
  ASSERT_EVENTUALLY(!queued("ticks").empty());

  ASSERT_TRUE(fire(id, now() + 2h));
  const std::size_t so_far = queued("ticks").size();
  ASSERT_EVENTUALLY(queued("ticks").size() >= so_far + 2);
}

TEST_F(Cron, ATickThatFiredEarlyDoesNotFireAgainAndNoneIsLost) {
  const sys_seconds start = now();
  ASSERT_TRUE(fire("a", start - 10min));
  ASSERT_TRUE(fire("a", start + 1h));
  EXPECT_EQ(sync({"a"}), start - 10min);
  EXPECT_FALSE(fire("a", start - 10min));
  EXPECT_TRUE(fire("a", start - 1min));
  EXPECT_FALSE(fire("a", start + 1h));
  EXPECT_EQ(queued("ticks").size(), 3);
}

TEST_F(Cron, AClockThatIsBrieflyBehindRepeatsNoTick) {
  const sys_seconds start = now();
  for (auto ahead = 50min; ahead < 60min; ++ahead) ASSERT_TRUE(fire("a", start + ahead));
  // The earliest of those are no longer remembered, so at first the entry waits.
  EXPECT_GT(sync({"a"}), start + 50min);
  ASSERT_EVENTUALLY(sync({"a"}) < start + 50min);
}

TEST_F(Cron, AnEntryThatWasDisabledWaitsForItsNextTick) {
  const std::string yearly = "0 0 1 1 * UTC";
  const std::string id = store::cron_id("a", yearly);
  set_last_tick(id, sys_seconds{1'500'000'000s});
  for (const bool enabled : {false, true}) {
    workers = {};
    workers.add_cron({.name = "a", .cron = yearly, .job = job("A"), .enabled = enabled});
    workers.add_cron({"witness", "* * * * * * UTC", job("Witness")});
    const std::size_t so_far = queued("ticks").size();
    start();
    ASSERT_EVENTUALLY(queued("ticks").size() > so_far);
    servers.clear();
  }
  for (const std::string& tick : queued("ticks")) EXPECT_EQ(field(tick, "class"), R"("Witness")");
}

TEST_F(Cron, AServerThatHasAnEntryDisabledCostsAnotherNoTick) {
  const sys_seconds last = now() - 1h;
  set_last_tick("a", last);
  sync({.id = "a", .enabled = false}, true);
  EXPECT_EQ(sync({"a"}), last);
}

TEST_F(Cron, ABadEntryIsRefusedWhenItIsAdded) {
  EXPECT_REFUSED(workers.add_cron({"a", "15 6 31 4 *", job("A")}), ConfigError, "cron entry \"a\"");
  EXPECT_REFUSED(workers.add_cron({"a", "@daily", {"A", "{"}}), ConfigError, "argument list");
}

class BesideSidekiqCron : public Cron {
 protected:
  static constexpr const char* each_second = "* * * * * * UTC";

  void in_ruby(const std::string& code) {
    test::ruby(redis.url(), R"(
      require "sidekiq/cron/job"
      Sidekiq.logger = nil
      Entry = Sidekiq::Cron::Job
      class Report
        include Sidekiq::Worker
        sidekiq_options queue: "reports", retry: 4
      end
      )" + code);
  }

  /// It stays alive however slow the test is.
  void list_ruby_process() {
    redis.call("HSET", "ruby:1", "info", "{}", "beat", (now() + 1h).time_since_epoch().count());
    redis.call("SADD", "processes", "ruby:1");
  }

  void start_with_witness() {
    workers.add_cron({"witness", each_second, job("Witness")});
    start();
    ASSERT_EVENTUALLY(queued("ticks").size() >= 3);
  }
};

TEST_F(BesideSidekiqCron, TicksAreRubysUntilItIsGoneAndThenHaveItsClassesOptions) {
  in_ruby(R"(Entry.create(name: "a", namespace: "billing", cron: "* * * * * * UTC", class: "Report")
             Entry.create(name: "b", cron: "* * * * * * UTC", class: "Active", queue: "active",
                          active_job: true))");
  list_ruby_process();
  workers.add_cron({"billing:a", each_second, {"Report"}});
  workers.add_cron({"b", each_second, {"Active"}});
  workers.add_cron({"shop:a", each_second, {"Report", "[1]", "namesake"}});
  start_with_witness();
  EXPECT_THAT(keys("queue:*"), ::testing::UnorderedElementsAre("queue:ticks", "queue:namesake"));

  redis.call("DEL", "ruby:1");
  ASSERT_EVENTUALLY(!queued("reports").empty() && !queued("active").empty());
  EXPECT_EQ(field(queued("reports")[0], "retry"), "4");
  EXPECT_EQ(field(queued("active")[0], "wrapped"), R"("Active")");
  EXPECT_EQ(field(queued("active")[0], "retry"), "true");
}

TEST_F(BesideSidekiqCron, ATickThatRubyHasMissedFires) {
  const std::string yearly = "0 0 1 1 * UTC";
  in_ruby(R"(%w[missed served].each { Entry.create(name: _1, cron: "0 0 1 1 * UTC", class: "Report",
                                                   queue: _1) }
             Entry.find("served").enque!)");
  list_ruby_process();
  for (const std::string name : {"missed", "served"}) {
    redis.call("DEL", "cron_job:" + name + ":enqueued");
    set_last_tick(store::cron_id(name, yearly), sys_seconds{1'500'000'000s});
    workers.add_cron({name, yearly, {"Report"}});
  }
  start_with_witness();
  EXPECT_EQ(queued("missed").size(), 1);
  EXPECT_EQ(queued("served").size(), 1);
}

TEST_F(BesideSidekiqCron, AnEntryThatIsDisabledThereDoesNotFire) {
  in_ruby(R"(Entry.create(name: "a", cron: "* * * * * * UTC", class: "Report")
             Entry.find("a").disable!)");
  workers.add_cron({"a", each_second, {"Report"}});
  start_with_witness();
  EXPECT_THAT(keys("queue:*"), ::testing::ElementsAre("queue:ticks"));
  in_ruby(R"(Entry.find("a").enable!)");
  ASSERT_EVENTUALLY(!queued("reports").empty());
}

TEST_F(BesideSidekiqCron, EachTickOfASharedEntryFiresOnce) {
  // Returns how many jobs there are once Ruby has looked at that tick.
  const auto poll = [&](sys_seconds tick) {
    return test::ruby(redis.url(), R"(
      require "sidekiq/cron/job"
      Sidekiq.logger = nil
      Sidekiq::Cron::Job.create(name: "a", cron: "0 * * * * UTC", class: "A", queue: "ticks")
      time = Time.at(5 + )" + std::to_string(tick.time_since_epoch().count()) +
                                       R"().utc
      Sidekiq::Cron::Job.find("a").test_and_enque_for_time!(time)
      print Sidekiq::Queue.new("ticks").size)");
  };
  const std::string id = store::cron_id("a", "0 * * * * UTC");
  const sys_seconds first = std::chrono::floor<std::chrono::hours>(now()) + 2h;
  EXPECT_EQ(poll(first), "1");
  EXPECT_FALSE(fire(id, first, "cron_job:a"));
  EXPECT_TRUE(fire(id, first + 1h, "cron_job:a"));
  EXPECT_EQ(poll(first + 1h), "2");
}

}  // namespace
}  // namespace interlock
