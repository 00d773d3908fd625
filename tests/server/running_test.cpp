// What happens to a job on a healthy server.

#include <fmt/format.h>

#include "store/processes.hpp"
#include "support/engine.hpp"

namespace interlock {
namespace {

using namespace std::chrono_literals;
using test::field;
using test::numbers;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Running = test::Engine;

void fail(Context&) {
  throw std::runtime_error{"on purpose"};
}

std::optional<Duration> at_once(int, const std::exception&) {
  return 0s;
}

struct Greet {
  static constexpr std::string_view name = "Greet";
  void perform(Context& job, int times, std::string_view whom) const {
    notes.add(fmt::format("{} {} {}", times, whom, job.attempt()));
  }
  test::Notes& notes;
};

TEST_F(Running, PassesTypedArgumentsAndExplainsAMismatch) {
  workers.add<Greet>([&] { return Greet{finished}; });
  start();
  client.enqueue<Greet>(3, "world");
  client.enqueue("Greet", 3, 4);
  ASSERT_EVENTUALLY(members("retry").size() == 1 && finished.size() == 1);
  EXPECT_THAT(finished.all(), ElementsAre("3 world 1"));
  EXPECT_EQ(field(members("retry")[0], "error_message"),
            R"("argument 2: expected string, got integer")");
}

TEST_F(Running, RunsEachOfManyJobsOnceAndLeavesNothingBehind) {
  add("A");
  enqueue_numbers("A", 20'000);
  options.log.level = LogLevel::warn;
  start();
  start();
  ASSERT_EVENTUALLY(finished.size() == 20'000);
  servers.clear();
  std::vector<std::string> ran = finished.all();
  std::ranges::sort(ran, {}, [](const std::string& number) { return std::stoi(number); });
  EXPECT_EQ(ran, numbers(20'000));
  EXPECT_EQ(redis.call("GET", "stat:processed").text, "20000");
  EXPECT_THAT(keys("*"), ::testing::Each(::testing::AnyOf("queues", ::testing::StartsWith("stat:"),
                                                          ::testing::StartsWith("j|"))));
}

TEST_F(Running, TakesStrictQueuesInOrder) {
  add("Low", {.queue = "low"});
  add("High", {.queue = "high"});
  for (int number = 300; number < 600; ++number) enqueue("Low", number);
  enqueue_numbers("High", 300);
  options.queues = {{"high"}, {"low"}};
  options.concurrency = 1;
  start();
  ASSERT_EVENTUALLY(finished.size() == 600);
  EXPECT_EQ(finished.all(), numbers(600));
}

TEST_F(Running, SharesWeightedQueuesByTheirWeights) {
  for (const char* queue : {"heavy", "light"}) {
    add(queue, {.queue = queue}, [](Context& job) { job.sleep_for(300us); });
    client.enqueue_bulk(std::vector(2000, job_for(queue, queue)));
  }
  options.queues = {{"light", 1}, {"heavy", 3}};
  options.concurrency = 2;
  start();
  ASSERT_EVENTUALLY(started.size() >= 2000);
  const std::vector<std::string> order = started.all();
  EXPECT_NEAR(static_cast<double>(std::count(order.begin(), order.begin() + 2000, "\"heavy\"")),
              1500, 150);
}

TEST_F(Running, WakesForEachOfMoreQueuesThanItBlocksOn) {
  add("A");
  for (const std::string& name : numbers(70)) options.queues.push_back({name});
  start();
  for (std::size_t count = 0; const char* queue : {"0", "63", "69"}) {
    push_raw(R"({"class":"A","args":[]})", queue);
    ++count;
    ASSERT_EVENTUALLY(finished.size() == count);
  }
}

TEST_F(Running, LeavesSlowJobsForOtherServers) {
  add("Quick");
  add("Slow", {}, [&](Context&) { latch.wait(); });
  enqueue_numbers("Quick", 3000);
  enqueue_numbers("Slow", 40);
  start();
  ASSERT_EVENTUALLY(started.size() == 3010 && queued().size() == 30);
  EXPECT_EQ(field(queued().front(), "args"), "[10]");
  start();
  ASSERT_EVENTUALLY(started.size() == 3020 && queued().size() == 20);
}

TEST_F(Running, KeepsArgumentsAndUnknownFieldsThroughEveryMove) {
  const std::string args = "[9007199254740993,18446744073709551616,1.0,[],{}]";
  add("A", {.retry = 1, .backoff = at_once}, fail);
  set_control({store::Control::Kind::pause, "A"});
  start();
  redis.call("ZADD", "schedule", 1,
             fmt::format(R"({{"class":"A","args":{},"jid":"1","odd":[1.10, "\/"]}})", args));
  ASSERT_EVENTUALLY(parked() == 1);
  clear_control(store::Control::Kind::pause, "A");
  ASSERT_EVENTUALLY(members("dead").size() == 1);
  EXPECT_EQ(started.size(), 2);
  EXPECT_EQ(field(members("dead")[0], "args"), args);
  EXPECT_EQ(field(members("dead")[0], "odd"), R"([1.10, "\/"])");
}

TEST_F(Running, KeepsJobsThatItCannotRead) {
  add("A");
  start();
  const std::string truncated = R"({"class":"A","args":[1,)";
  push_raw(truncated);
  redis.call("ZADD", "schedule", 1, "{also broken");
  ASSERT_EVENTUALLY(members("dead").size() == 2);
  EXPECT_THAT(members("dead"), ::testing::IsSupersetOf({truncated, std::string{"{also broken"}}));
}

TEST_F(Running, RetriesOnTheRetryQueueAndCallsTheHooks) {
  test::Notes hooks;
  add("A", {.retry = 2, .retry_queue = "again", .backoff = at_once}, fail);
  workers.on_error([&](const Context& job, const std::exception& error) {
    hooks.add(fmt::format("{} on {}: {}", job.attempt(), job.queue(), error.what()));
  });
  workers.on_death([&](const Context&, const std::exception&) { hooks.add("death"); });
  start();
  enqueue("A");
  ASSERT_EVENTUALLY(members("dead").size() == 1);
  servers.clear();
  EXPECT_THAT(hooks.all(), ElementsAre("1 on default: on purpose", "2 on again: on purpose",
                                       "3 on again: on purpose", "death"));
  EXPECT_EQ(redis.call("GET", "stat:failed").text, "3");
}

TEST_F(Running, AccountsForEveryJobThoughLogsAndHooksThrow) {
  add("A", {}, [](Context& job) {
    if (job.arguments()[0].back() % 2 == 0) throw 42;
  });
  workers.on_error([](const Context&, const std::exception&) { throw std::logic_error{"hook"}; });
  options.log.sink = [](std::string_view) { throw std::runtime_error{"disk"}; };
  start();
  enqueue_numbers("A", 100);
  ASSERT_EVENTUALLY(finished.size() == 50 && members("retry").size() == 50 && nothing_in_flight());
  EXPECT_EQ(started.size(), 100);
}

TEST_F(Running, ObeysTheOutcomeThatAWorkerReturns) {
  workers.add({"Snooze", {}, [](Context&) { return Outcome::snooze(1h); }});
  workers.add({"Discard", {}, [](Context&) { return Outcome::discard("the user left"); }});
  workers.add({"Kill", {}, [](Context&) { return Outcome::kill("never again"); }});
  Server& server = start();
  for (const char* name : {"Snooze", "Discard", "Kill"}) enqueue(name);
  ASSERT_EVENTUALLY(members("schedule").size() == 1 && members("dead").size() == 1 &&
                    log.count({R"("job_status":"discarded")", "the user left"}) == 1);
  EXPECT_EQ(field(members("schedule")[0], "retry_count"), "");
  EXPECT_EQ(field(members("dead")[0], "error_message"), R"("never again")");
  EXPECT_THAT(server.metrics(), HasSubstr(R"(interlock_jobs_removed_total{reason="discarded"} 1)"));
}

TEST_F(Running, TrimsTheDeadSetAndSaysSo) {
  add("A", {.retry = 0}, fail);
  redis.call("ZADD", "dead", 1, "from 1970");
  options.dead.max_jobs = 5;
  Server& server = start();
  enqueue_numbers("A", 8);
  ASSERT_EVENTUALLY(server.metrics().find(R"({reason="dead_limit"} 4)") != std::string::npos);
  EXPECT_EQ(members("dead").size(), 5);
  ASSERT_EVENTUALLY(log.count({"removed the oldest dead jobs"}) > 0);
}

TEST_F(Running, WrapsJobsInMiddlewareAndPassesTheCorrelationIdOn) {
  test::Notes order;
  for (const char* name : {"outer", "inner"}) {
    workers.use([&order, name](Context& job, const auto& next) {
      order.add(fmt::format("{} {}", name, job.field("tenant").value_or("none")));
      return next();
    });
  }
  workers.use_on_enqueue([](Job& job) { return !job.set("tenant", 7).args.empty(); });
  add("Parent", {}, [&](Context& job) {
    job.client().enqueue("Child", 1);
    client.enqueue("Child", 2);
  });
  add("Child", {}, [&](Context& job) { order.add(std::string{job.correlation_id()}); });
  options.concurrency = 1;
  start();
  client.enqueue(Job{.class_name = "Parent", .correlation_id = "request-1"});
  ASSERT_EVENTUALLY(finished.size() == 3);
  EXPECT_THAT(order.all(), ElementsAre("outer none", "inner none", "outer 7", "inner 7",
                                       "request-1", "outer none", "inner none", "request-1"));
  // On a Cluster, the server's client first asks for the queue's shards.
  const int calls = test::tests_use_cluster() ? 5 : 4;
  EXPECT_EQ(log.count({"Parent JID", fmt::format(R"("redis_calls":{},)", calls)}), 1);
}

TEST_F(Running, LogsGitLabsFieldsAndHidesArguments) {
  add("A", {.loggable_arguments = {2}}, [](Context& job) { job.log("two\nlines"); });
  start();
  push_raw(
      "{\"class\":\"A\",\"args\":[1.5,\"secret\",[\n\"shown\"]],\"jid\":\"abc\",\"retry\":true,"
      R"("severity":"fake","meta.user":"me","enqueued_at":1800000000000})");
  ASSERT_EVENTUALLY(log.count({"JID-abc"}) == 3);
  const std::string line = log.all().back();
  EXPECT_EQ(field(line, "args"), R"([1.5,"[FILTERED]",[ "shown"]])");
  EXPECT_EQ(field(line, "job_status"), R"("done")");
  EXPECT_EQ(field(line, "retry"), "25");
  EXPECT_EQ(field(line, "meta.user"), R"("me")");
  EXPECT_EQ(field(line, "enqueued_at"), R"("2027-01-15T08:00:00.000Z")");
  for (const char* name : {"time", "pid", "scheduling_latency_s", "duration_s", "cpu_s",
                           "redis_calls", "correlation_id", "completed_at", "job_size_bytes"}) {
    EXPECT_NE(field(line, name), "") << name;
  }
  EXPECT_EQ(log.count({"secret"}) + log.count({"fake"}), 0);
  EXPECT_EQ(log.count({R"(two\nlines)"}), 1);
}

TEST_F(Running, LogsTextForPeopleWithoutControlCharacters) {
  add("A", {}, [](Context&) { throw std::runtime_error{"bad \x1b[2J"}; });
  options.log.format = LogFormat::text;
  start();
  client.enqueue(Job{.class_name = "A", .args = "[1]", .jid = "abc"});
  ASSERT_EVENTUALLY(log.count({"WARN  A JID-abc: fail: ", R"(exception.message="bad \x1b[2J")"}) ==
                    1);
}

TEST_F(Running, ServesMetricsAndHealth) {
  add("A", {.feature_category = "mail"}, [&](Context&) { latch.wait(); });
  options.listen = ListenAddress{.port = 0};
  options.concurrency = 1;
  Server& server = start();
  const auto get = [&](std::string_view path) {
    return test::output_of({.argv = {"curl", "-s", "--noproxy", "*", "-w", "%{http_code}",
                                     fmt::format("http://127.0.0.1:{}{}", *server.port(), path)}});
  };
  enqueue_numbers("A", 3);
  ASSERT_EVENTUALLY(started.size() == 1);
  const std::string labels = R"({boundary="",external_dependencies="no",feature_category="mail",)";
  EXPECT_THAT(get("/metrics"), AllOf(HasSubstr("sidekiq_running_jobs" + labels +
                                               R"(queue="default",urgency="low",worker="A"} 1)"),
                                     HasSubstr(R"(sidekiq_queue_size{name="default"} 2)"),
                                     HasSubstr("sidekiq_queue_latency_seconds{"),
                                     HasSubstr("sidekiq_concurrency 1")));
  latch.open();
  ASSERT_EVENTUALLY(get("/metrics")
                        .find("sidekiq_jobs_completion_seconds_count" + labels +
                              R"(job_status="done",queue="default",urgency="low",worker="A"} 3)") !=
                    std::string::npos);
  EXPECT_EQ(get("/readyz"), "ready\n200");
  server.quiet();
  EXPECT_EQ(get("/readyz"), "not ready\nit is quiet\n503");
  EXPECT_EQ(get("/healthz"), "ok\n200");

  options.listen->port = server.port();
  EXPECT_REFUSED(start(), Error, "the port is taken");
}

TEST_F(Running, TwoServersWithTheDefaultAddressBothStart) {
  options.listen = ListenAddress{};
  const auto first = start().port();
  EXPECT_NE(start().port(), first);
}

TEST_F(Running, RefusesUnusableWorkersAndOptions) {
  add("A");
  EXPECT_REFUSED(add("A"), ConfigError, "the name is taken");
  EXPECT_REFUSED(add("B", {.limit = {.concurrency = 0}}), ConfigError, "at least 1");
  options.concurrency = 0;
  EXPECT_REFUSED(start(), ConfigError, "concurrency");
  options.concurrency = 1;
  add("C", {.pause_strategy = "missing"});
  EXPECT_REFUSED(start(), ConfigError, "\"missing\", which was not added");
}

TEST_F(Running, RefusesARedisThatEvictsJobsUnlessItHidesThat) {
  redis.call("CONFIG", "SET", "maxmemory", "1gb", "maxmemory-policy", "allkeys-lru");
  add("A");
  EXPECT_REFUSED(start(), ConfigError, "allkeys-lru, so it would delete jobs");

  redis.call("ACL", "SETUSER", "app", "on", ">pw", "~*", "+@all", "-@dangerous");
  options.redis_url = fmt::format("redis://app:pw@127.0.0.1:{}", redis.port());
  options.concurrency = 1;
  enqueue_numbers("A", 500);
  start();
  ASSERT_EVENTUALLY(finished.size() == 500);
  EXPECT_EQ(finished.all(), numbers(500));
  EXPECT_EQ(log.count({"ERROR"}), 0);
}

}  // namespace
}  // namespace interlock
