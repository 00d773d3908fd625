// Concurrency and rate limits, and deduplication.

#include <atomic>

#include <fmt/format.h>

#include "server/worker_registry.hpp"
#include "support/engine.hpp"
#include "support/victim.hpp"

namespace interlock {
namespace {

using namespace std::chrono_literals;
using test::numbers;
using Kind = store::Control::Kind;
using enum Deduplication::Strategy;

/// The most jobs that were ever inside at once.
class Crowd {
 public:
  void stay(const std::function<void()>& meanwhile) {
    const int now = ++inside_;
    for (int most = most_; most < now && !most_.compare_exchange_weak(most, now);) {
    }
    meanwhile();
    --inside_;
  }
  int most() const { return most_; }

 private:
  std::atomic<int> inside_ = 0;
  std::atomic<int> most_ = 0;
};

class Limits : public test::Engine {
 protected:
  ~Limits() override {
    latch.open();
    servers.clear();
  }

  bool leaves_nothing() {
    return nothing_in_flight() && keys("interlock:lot*").empty() &&
           keys("interlock:slots*").empty();
  }

  std::array<Crowd, 5> crowds;
};

TEST_F(Limits, ConcurrencyIsExactAcrossServersAndLostReplies) {
  add("A", {.limit = {.concurrency = 3}}, [&](Context& job) {
    crowds[0].stay([&] {
      latch.wait();
      job.sleep_for(job.arguments()[0].back() == '0' ? 2ms : 0ms);
    });
  });
  start();
  start();
  options.redis_url = proxy.url();
  start();
  enqueue_numbers("A", 3000);
  ASSERT_EVENTUALLY(crowds[0].most() >= 3);
  latch.open();
  for (int drops = 1; drops <= 10; ++drops) {
    proxy.drop_reply_to("interlock:slots");
    ASSERT_EVENTUALLY(proxy.replies_dropped() == drops || finished.size() == 3000);
  }
  ASSERT_EVENTUALLY(finished.size() == 3000 && leaves_nothing());
  EXPECT_EQ(crowds[0].most(), 3);
  EXPECT_EQ(started.size(), 3000);
}

TEST_F(Limits, TheQueuesOfAClassTakeTurnsWithItsSlots) {
  add("A", {.limit = {.concurrency = 1}}, [&](Context& job) { job.sleep_for(5ms); });
  options.queues = {{"default"}, {"other"}};
  // More than could be done before the test gives up.
  enqueue_numbers("A", 30'000);
  start();
  ASSERT_EVENTUALLY(parked() > 20'000);
  Job latecomer = job_for("A", "latecomer");
  latecomer.queue = "other";
  client.enqueue(latecomer);
  ASSERT_EVENTUALLY(finished.count({"latecomer"}) == 1);
  const std::size_t then = finished.size();
  ASSERT_EVENTUALLY(finished.size() > then + 1);
}

TEST_F(Limits, WaitingJobsOccupyNoThreadAndKeepTheirOrder) {
  add("Slow", {.limit = {.concurrency = 1}}, [&](Context&) { latch.wait(); });
  add("Other", {}, [&](Context& job) { job.log("passed"); });
  options.concurrency = 2;
  Server& server = start();
  enqueue("Slow", 0);
  ASSERT_EVENTUALLY(started.size() == 1);
  for (int number = 1; number < 200; ++number) enqueue("Slow", number);
  enqueue("Other", "other");
  ASSERT_EVENTUALLY(finished.size() == 1 && parked() == 199);
  EXPECT_THAT(
      server.metrics(),
      ::testing::HasSubstr(R"(sidekiq_concurrency_limit_deferred_jobs_total{worker="Slow"} 199)"));
  latch.open();
  ASSERT_EVENTUALLY(finished.size() == 201);
  std::vector<std::string> order = finished.all();
  order.erase(order.begin());
  EXPECT_EQ(order, numbers(200));
}

TEST_F(Limits, EachKeyHasItsOwn) {
  add("A", {.limit = {.concurrency = 2, .key_argument = 1}},
      [&](Context& job) { crowds.at(job.arguments()[1][1] - 'a').stay([&] { latch.wait(); }); });
  start();
  start();
  for (int number = 0; number < 100; ++number) {
    enqueue("A", number, std::string(1, static_cast<char>('a' + number % 5)) + "-tenant");
  }
  ASSERT_EVENTUALLY(started.size() == 10 && parked() == 90);
  EXPECT_TRUE(keys("*tenant*").empty());
  latch.open();
  ASSERT_EVENTUALLY(finished.size() == 100 && leaves_nothing());
  for (const Crowd& crowd : crowds) EXPECT_EQ(crowd.most(), 2);
}

TEST_F(Limits, AnOperatorSetsRaisesAndLiftsOne) {
  add("A", {}, [&](Context&) { latch.wait(); });
  start();
  set_control({.kind = Kind::limit, .target = "A", .limit = {.concurrency = 1}});
  enqueue_numbers("A", 9);
  ASSERT_EVENTUALLY(started.size() == 1 && parked() == 8);
  set_control({.kind = Kind::limit, .target = "A", .limit = {.concurrency = 4}});
  ASSERT_EVENTUALLY(started.size() == 4 && parked() == 5);
  clear_control(Kind::limit, "A");
  ASSERT_EVENTUALLY(started.size() == 9);
  latch.open();
  ASSERT_EVENTUALLY(finished.size() == 9 && leaves_nothing());
}

TEST_F(Limits, JobsThatWereRunningAlreadyCountUnderANewOne) {
  add("A", {}, [&](Context&) { latch.wait(); });
  start();
  enqueue_numbers("A", 3);
  ASSERT_EVENTUALLY(started.size() == 3);
  start();
  set_control({.kind = store::Control::Kind::limit, .target = "A", .limit = {.concurrency = 2}});
  ASSERT_EVENTUALLY(!keys("interlock:slots:*").empty());
  enqueue_numbers("A", 5);
  ASSERT_EVENTUALLY(parked() == 5);
  EXPECT_EQ(started.size(), 3);
  latch.open();
  ASSERT_EVENTUALLY(finished.size() == 8 && keys("interlock:slots:*").empty());
}

TEST_F(Limits, SoDoThoseThatWereRunningUnderARate) {
  add("A", {.limit = {.rate = Rate{1000}}}, [&](Context&) { latch.wait(); });
  start();
  enqueue_numbers("A", 3);
  ASSERT_EVENTUALLY(started.size() == 3);
  set_control({.kind = Kind::limit, .target = "A", .limit = {.concurrency = 2}});
  ASSERT_EVENTUALLY(!keys("interlock:slots:*").empty());
  EXPECT_EQ(redis.strings("HVALS", keys("interlock:slots:*").front()),
            std::vector<std::string>{"3"});
}

TEST_F(Limits, LiftingOneReleasesEveryKeyWithoutWaitingForItsTurn) {
  constexpr int key_count = 300;
  add("A");
  set_control({.kind = store::Control::Kind::limit,
               .target = "A",
               .limit = {.rate = Rate{1, 1h}, .key_argument = 0}});
  // The more parked queues a class has, the later each is looked at again. These make that over a
  // minute.
  redis::Command crowd{"ZADD", partition.keys.parked_queues({"default", "A"})};
  const std::int64_t later = to_milliseconds((wall_now() + 70s).time_since_epoch());
  for (int number = 0; number < 70'000; ++number)
    crowd.add(later, fmt::format("limit:#{}", number));
  start();
  enqueue_numbers("A", key_count);
  enqueue("A", 0);
  ASSERT_EVENTUALLY(std::ssize(finished.all()) + parked() == key_count + 1 && nothing_in_flight());
  redis.database().call(crowd);
  for (int number = 1; number < key_count; ++number) enqueue("A", number);
  ASSERT_EVENTUALLY(queued().empty() && nothing_in_flight());
  clear_control(store::Control::Kind::limit, "A");
  ASSERT_EVENTUALLY(finished.size() == std::size_t{2} * key_count);
}

TEST_F(Limits, TheRateHoldsAcrossServers) {
  add("A", {.limit = {.rate = Rate{200}}});
  start();
  start();
  const SteadyTime begin = steady_now();
  enqueue_numbers("A", 300);
  ASSERT_EVENTUALLY([&] {
    const auto so_far = static_cast<double>(started.size());
    EXPECT_LE(so_far, 200 * (to_seconds(steady_now() - begin) + 0.02) + 1);
    return so_far == 300;
  }());
}

TEST_F(Limits, ADeadServersSlotsComeBack) {
  const auto count = [&](const char* set) { return redis.call("SCARD", set).integer; };
  enqueue_numbers("Limited", 6);
  test::Victim victim{redis};
  ASSERT_EVENTUALLY(count("started") == 2 && parked() == 4);
  victim.kill();
  redis.call("SET", "go", 1);
  const test::Victim survivor{redis};
  ASSERT_EVENTUALLY(count("finished") == 6 && leaves_nothing());
}

class Duplicates : public test::Engine {
 protected:
  void add_unique(Deduplication::Strategy strategy, WorkerOptions worker_options = {},
                  const std::function<void(Context&)>& body = {}) {
    worker_options.idempotent = true;
    worker_options.deduplication.strategy = strategy;
    add("A", std::move(worker_options), body ? body : [&](Context&) { latch.wait(); });
  }

  bool is_free() { return keys("interlock:dedup:*").empty(); }
};

TEST_F(Duplicates, UntilExecutingAdmitsAnotherOnceTheFirstHasStarted) {
  add_unique(until_executing);
  const Receipt first = enqueue("A", 1);
  Job respelled = job_for("A");
  respelled.args = "[ 1 ]";
  const Receipt second = client.enqueue(respelled);
  EXPECT_EQ(second.status, Receipt::Status::duplicate);
  EXPECT_EQ(second.jid, first.jid);
  EXPECT_TRUE(enqueue("A", 2));
  start();
  ASSERT_EVENTUALLY(started.size() == 2);
  EXPECT_TRUE(enqueue("A", 1));
  EXPECT_EQ(redis.call("GET", "interlock:duplicates").text, "1");
}

TEST_F(Duplicates, UntilExecutedTurnsThemAwayUntilTheEnd) {
  add_unique(until_executed);
  start();
  enqueue("A", 1);
  ASSERT_EVENTUALLY(started.size() == 1);
  EXPECT_FALSE(enqueue("A", 1));
  latch.open();
  ASSERT_EVENTUALLY(is_free() && nothing_in_flight());
  EXPECT_TRUE(queued().empty());
  EXPECT_EQ(started.size(), 1);
}

TEST_F(Duplicates, RescheduleOnceRunsOnceMoreForAnyNumberOfThem) {
  add_unique(reschedule_once);
  start();
  enqueue("A", 1);
  ASSERT_EVENTUALLY(started.size() == 1);
  for (int count = 0; count < 5; ++count) EXPECT_FALSE(enqueue("A", 1));
  latch.open();
  ASSERT_EVENTUALLY(is_free() && nothing_in_flight());
  EXPECT_EQ(finished.size(), 2);
}

TEST_F(Duplicates, TheKeyIsFreedOnEveryWayOut) {
  const auto unique = [](Retry retry) {
    return WorkerOptions{.retry = retry, .idempotent = true, .deduplication = {until_executed}};
  };
  const auto fail = [](Context&) { throw std::runtime_error{"no"}; };
  add("Retried", unique(5), fail);
  add("Dead", unique(0), fail);
  add("Lost", unique(false), fail);
  add("Dropped", unique(5));
  workers.add({"Discarded", unique(5), [](Context&) { return Outcome::discard("no"); }});
  set_control({Kind::drop, "Dropped"});
  for (const auto& [name, worker] : registry_of(workers).definitions) enqueue(name);
  client.enqueue(make_job("Unknown")
                     .apply(unique(5))
                     .set("postponed_for", "unknown_class")
                     .set("postponed_since", 1));
  EXPECT_EQ(keys("interlock:dedup:*").size(), 6);
  start();
  ASSERT_EVENTUALLY(is_free());
}

TEST_F(Duplicates, AScheduledDeferredAndParkedJobIsNeverBlockedByItsOwnKey) {
  add_unique(until_executing, {.deduplication = {.including_scheduled = true}}, [](Context&) {});
  set_control({Kind::defer, "A"});
  set_control({Kind::pause, "A"});
  start();
  EXPECT_TRUE(client.enqueue_in(1h, job_for("A", 1)));
  EXPECT_FALSE(enqueue("A", 1));
  make_due("schedule");
  ASSERT_EVENTUALLY(log.count({R"("job_status":"deferred")"}) == 1 &&
                    members("schedule").size() == 1);
  clear_control(Kind::defer, "A");
  make_due("schedule");
  ASSERT_EVENTUALLY(parked() == 1);
  EXPECT_FALSE(enqueue("A", 1));
  clear_control(Kind::pause, "A");
  ASSERT_EVENTUALLY(finished.size() == 1 && is_free() && nothing_in_flight());
}

TEST_F(Duplicates, ScheduledJobsAreComparedWhenTheyAreDue) {
  add_unique(until_executed);
  EXPECT_TRUE(client.enqueue_in(1h, job_for("A", 1)));
  EXPECT_TRUE(enqueue("A", 1));
  start();
  make_due("schedule");
  ASSERT_EVENTUALLY(log.count({R"("job_status":"deduplicated")"}) == 1 && started.size() == 1);
  EXPECT_TRUE(members("schedule").empty() && queued().empty());
}

TEST_F(Duplicates, AKilledOwnersJobRunsAndThenNewOnesDo) {
  const Job job =
      make_job("Unique", 1).apply({.idempotent = true, .deduplication = {until_executed}});
  client.enqueue(job);
  test::Victim victim{redis};
  ASSERT_EVENTUALLY(!keys("started").empty());
  victim.kill();
  EXPECT_FALSE(client.enqueue(job));
  redis.call("SET", "go", 1);
  const test::Victim survivor{redis};
  ASSERT_EVENTUALLY(!keys("finished").empty() && is_free());
  EXPECT_TRUE(client.enqueue(job));
}

}  // namespace
}  // namespace interlock
