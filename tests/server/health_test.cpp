// A server that cannot do its work says so, and takes it up again by itself.

#include <csignal>

#include <fmt/format.h>

#include "cli/console.hpp"
#include "support/engine.hpp"

namespace interlock {
namespace {

using namespace std::chrono_literals;
using ::testing::AllOf;
using ::testing::HasSubstr;

class Health : public test::Engine {
 protected:
  Health() { interlock.environment["REDIS_URL"] = redis.url(); }

  /// The body and the status.
  static std::string get(std::uint16_t port, std::string_view path) {
    test::Program curl{{.argv = {"curl", "-s", "--noproxy", "*", "-w", "%{http_code}",
                                 fmt::format("http://127.0.0.1:{}{}", port, path)}}};
    curl.wait();
    return curl.output();
  }
  bool doctor_says(std::string_view text) {
    return interlock.attempt({"doctor"}).output.find(text) != std::string::npos;
  }

  test::Console interlock;
};

TEST_F(Health, AKeyOfTheWrongTypeHoldsUpOnlyItsOwnQueue) {
  for (const char* queue : {"a", "b", "c"}) add(queue, {.queue = queue});
  options.queues = {{"a"}, {"b"}, {"c"}};
  options.listen = ListenAddress{.port = 0};
  client.enqueue_in(1h, job_for("b", "due"));
  redis.call("SET", "queue:b", "x");
  enqueue_numbers("c", 20);
  make_due("schedule");
  Server& server = servers.emplace_back(workers, options);

  ASSERT_EVENTUALLY(finished.size() == 20 && log.count({"queue:b", "holds a string"}) == 1);
  EXPECT_THAT(get(*server.port(), "/readyz"), AllOf(HasSubstr("queue:b"), HasSubstr("503")));
  EXPECT_THAT(server.metrics(), HasSubstr(R"(sidekiq_queue_size{name="c"} 0)"));
  const test::Console::Result doctor = interlock.attempt({"doctor"});
  EXPECT_EQ(doctor.code, 1);
  EXPECT_THAT(doctor.output, HasSubstr(R"(queue:b" holds a string, not a list)"));
  EXPECT_THAT(interlock({"queues"}) + interlock({"stats"}), HasSubstr("c"));

  redis.call("DEL", "queue:b");
  ASSERT_EVENTUALLY(server.ready() && finished.count({"due"}) == 1);
  EXPECT_TRUE(members("dead").empty());
}

TEST_F(Health, JobsThatIgnoreTheirTimeoutShowAndFailTheProbeOnceNoThreadIsLeft) {
  add("Deaf", {.timeout = 10ms}, [&](Context&) { latch.wait(); });
  options.concurrency = 2;
  options.listen = ListenAddress{.port = 0};
  Server& server = start();
  enqueue("Deaf", 0);
  ASSERT_EVENTUALLY(log.count({"Deaf JID-", ": stuck"}) == 1 &&
                    log.count({"1 of its 2 threads"}) == 1);
  EXPECT_THAT(server.metrics(), HasSubstr("interlock_stuck_jobs 1"));
  EXPECT_THAT(get(*server.port(), "/healthz"), HasSubstr("200"));
  ASSERT_EVENTUALLY(interlock.attempt({"doctor"}).output.find("ignore their timeout") !=
                    std::string::npos);

  enqueue("Deaf", 1);
  ASSERT_EVENTUALLY(get(*server.port(), "/healthz").find("503") != std::string::npos &&
                    !server.ready());
  latch.open();
  ASSERT_EVENTUALLY(get(*server.port(), "/healthz").find("200") != std::string::npos &&
                    server.ready());
}

TEST_F(Health, ALimitsKeyOfTheWrongTypeIsNamedAndHoldsUpOnlyItsClass) {
  add("Limited", {.limit = {.concurrency = 1}});
  add("Free");
  const std::string key = "interlock:slots:limit::Limited";
  redis.call("SET", key, "x");
  const Server& server = start();
  enqueue_numbers("Limited", 3);
  ASSERT_EVENTUALLY(log.count({key, "holds a string, not a hash"}) == 1 && !server.ready());
  enqueue("Free", 9);
  ASSERT_EVENTUALLY(finished.size() == 1);
  redis.call("DEL", key);
  ASSERT_EVENTUALLY(finished.size() == 4 && server.ready());
}

TEST_F(Health, ALimitsKeysThatHoldNoNumberHoldUpNothing) {
  add("A", {.limit = {.concurrency = 1, .rate = Rate{1000}}});
  redis.call("SET", "interlock:rate:limit::A", "junk");
  redis.call("HSET", "interlock:slots:limit::A", "somebody", "junk");
  start();
  enqueue_numbers("A", 3);
  ASSERT_EVENTUALLY(finished.size() == 3);
}

TEST_F(Health, AWrongKeyAmongManyQueuesDoesNotHideTheLast) {
  add("A", {.queue = "q59"});
  for (int number = 0; number < 60; ++number)
    options.queues.push_back({fmt::format("q{}", number)});
  options.concurrency = 1;
  redis.call("SET", "queue:q0", "x");
  servers.emplace_back(workers, options);
  enqueue_numbers("A", 3);
  ASSERT_EVENTUALLY(finished.size() == 3);
}

TEST_F(Health, AJobThatCannotGoBackToItsQueueHoldsUpNoOther) {
  add("Yields", {.queue = "b", .time_budget = 1ns}, [&](Context& job) {
    latch.wait();
    if (!job.cursor<int>()) job.checkpoint(1);
  });
  add("A");
  start();
  enqueue("Yields", -1);
  ASSERT_EVENTUALLY(started.size() == 1);
  redis.call("SET", "queue:b", "x");
  latch.open();
  ASSERT_EVENTUALLY(log.count({"stay in flight"}) == 1);
  enqueue_numbers("A", 20);
  ASSERT_EVENTUALLY(finished.size() == 20 && keys("interlock:batch:*").size() == 1);
  redis.call("DEL", "queue:b");
  ASSERT_EVENTUALLY(finished.size() == 21 && nothing_in_flight() && servers.front().ready());
}

TEST_F(Health, AWrongRetrySetDoesNotHoldUpScheduledJobs) {
  add("A");
  redis.call("SET", "retry", "x");
  servers.emplace_back(workers, options);
  client.enqueue_in(100ms, job_for("A"));
  ASSERT_EVENTUALLY(finished.size() == 1);
}

TEST_F(Health, ABackgroundTaskMayThrowAnything) {
  std::atomic<bool> is_broken = true;
  workers.add_task({"count sheep", [&](const TaskContext&) {
                      if (is_broken) throw 7;  // NOLINT(hicpp-exception-baseclass)
                      return Duration::max();
                    }});
  workers.add_metrics(
      []() -> std::vector<Sample> { throw 7; });  // NOLINT(hicpp-exception-baseclass)
  Server& server = servers.emplace_back(workers, options);
  ASSERT_EVENTUALLY(log.count({"cannot count sheep", "not a std::exception"}) == 1);
  EXPECT_FALSE(server.ready());
  EXPECT_THAT(server.metrics(), HasSubstr("interlock_problems 1"));
  ASSERT_EVENTUALLY(doctor_says("cannot count sheep"));
  is_broken = false;
  ASSERT_EVENTUALLY(server.ready() && log.count({"can count sheep again"}) == 1);
  ASSERT_EVENTUALLY(!doctor_says("cannot count sheep"));
  servers.clear();
}

TEST_F(Health, ALogThatNobodyReadsIsAProblem) {
  add("A");
  options.log.sink = [&](std::string_view) { latch.wait(); };
  Server& server = start();
  enqueue_numbers("A", 5000);
  ASSERT_EVENTUALLY(!server.ready() && doctor_says("cannot write its log"));
  latch.open();
  ASSERT_EVENTUALLY(server.ready() && finished.size() == 5000);
}

TEST_F(Health, ALogThatIsLostIsAWarning) {
  options.log.sink = [](std::string_view) { throw std::runtime_error{"the disk is full"}; };
  const Server& server = start();
  ASSERT_EVENTUALLY(doctor_says("cannot write its log"));
  EXPECT_TRUE(server.ready());
}

TEST_F(Health, AServerStartsOnceRedisCanSaveAgain) {
  // Saving fails while a folder has the snapshot's name.
  const std::filesystem::path snapshot =
      std::filesystem::path{redis.socket_path()}.replace_filename("dump.rdb");
  std::filesystem::create_directory(snapshot);
  redis.call("BGSAVE");
  ASSERT_EVENTUALLY(
      redis.database().attempt(std::array{redis::Command{"PING"}})[0].is_error("MISCONF"));

  const test::ReservedPort port;
  test::Program server{
      interlock.command({"run", "--chaos", "--listen", std::to_string(port.number())})};
  ASSERT_EVENTUALLY(!server.running() ||
                    get(port.number(), "/readyz").find("MISCONF") != std::string::npos);
  ASSERT_TRUE(server.running()) << server.errors();
  EXPECT_THAT(server.errors(), HasSubstr("still trying"));

  std::filesystem::remove(snapshot);
  redis.call("SAVE");
  ASSERT_EVENTUALLY(get(port.number(), "/readyz") == "ready\n200");
}

// The limit is the promise here, so this test has to take its time.
TEST_F(Health, AShutdownEndsInTimeThoughRedisIsFrozen) {
  interlock.environment["REDIS_URL"] = redis.url() + "?timeout=10m";
  const auto server = interlock.serve();
  interlock({"enqueue", "Chaos::SleepWorker", "[3600]"});
  ASSERT_EVENTUALLY(server->printed(R"("job_status":"start")"));
  redis.signal(SIGSTOP);
  server->signal(SIGTERM);
  EXPECT_TRUE(test::eventually([&] { return !server->running(); }));
  redis.signal(SIGCONT);
  EXPECT_TRUE(server->printed("so they will run again"));
  EXPECT_EQ(members("busy").size() + queued().size(), 1);
}

}  // namespace
}  // namespace interlock
