// A job fails only through its own doing.

#include <cerrno>
#include <system_error>

#include <fmt/format.h>

#include "cli/console.hpp"
#include "support/engine.hpp"

namespace interlock {
namespace {

using namespace std::chrono_literals;
using test::field;
using test::numbers;

class Blame : public test::Engine {
 protected:
  Blame() { interlock.environment["REDIS_URL"] = redis.url(); }

  void expect_no_failure() {
    EXPECT_TRUE(members("retry").empty());
    EXPECT_TRUE(members("dead").empty());
    EXPECT_EQ(log.count({R"("job_status":"fail")"}), 0);
  }

  test::Console interlock;
};

TEST_F(Blame, AnUnknownClassWaitsForAServerThatKnowsIt) {
  add("Old");
  start();
  for (int number = 0; number < 50; ++number) {
    Job job = make_job("New", number);
    job.retry = false;
    client.enqueue(job);
  }
  ASSERT_EVENTUALLY(log.count({R"("job_status":"postponed")", "unknown_class"}) == 50);
  ASSERT_EVENTUALLY(interlock({"why", "New"}).find("do not know the class") != std::string::npos);

  // In a rolling deploy, most servers are still old.
  for (int old = 0; old < 3; ++old) start();
  add("New");
  start();
  ASSERT_EVENTUALLY(finished.size() == 50 && nothing_in_flight());
  EXPECT_THAT(finished.all(), ::testing::UnorderedElementsAreArray(numbers(50)));
  expect_no_failure();
}

TEST_F(Blame, JobsThatWereForwardedToAServerThatThenLeftAreTakenBack) {
  add("Old");
  start();
  add("New", {}, [&](Context&) { latch.wait(); });
  options.concurrency = 1;
  Server& knowing = start();
  enqueue_numbers("New", 20);
  ASSERT_EVENTUALLY(started.size() == 1 && parked() == 19);
  knowing.quiet();
  ASSERT_EVENTUALLY(parked() == 0 && !members("schedule").empty());
  expect_no_failure();
}

TEST_F(Blame, AfterAnHourAnUnknownClassFailsUntilAnOperatorRetriesIt) {
  add("Old");
  start();
  Job job = make_job("Gone");
  job.set("postponed_for", "unknown_class")
      .set("postponed_since", to_seconds((wall_now() - 61min).time_since_epoch()));
  client.enqueue(job);
  job.retry = false;
  client.enqueue(job);
  ASSERT_EVENTUALLY(members("retry").size() == 1 && members("dead").size() == 1);
  EXPECT_EQ(field(members("dead")[0], "error_class"), R"("interlock::UnknownClass")");

  interlock({"jobs", "retry", "--set", "dead", "--yes"});
  ASSERT_EVENTUALLY(log.count({R"("job_status":"postponed")"}) == 1);
}

TEST_F(Blame, AShortageSpendsNoRetry) {
  const std::vector<std::function<void()>> shortages{
      [] { throw std::bad_alloc{}; },
      [] { throw std::system_error{EMFILE, std::generic_category(), "open"}; },
      [] { throw std::system_error{ENFILE, std::system_category(), "open"}; },
      [] { throw std::system_error{ENOMEM, std::generic_category(), "mmap"}; },
      [] { throw std::system_error{EAGAIN, std::generic_category()}; }};
  add("A", {.retry = false}, [&](Context& job) {
    EXPECT_EQ(job.attempt(), 1);
    if (!job.field("postponed_since")) shortages.at(std::stoi(std::string{job.arguments()[0]}))();
  });
  enqueue_numbers("A", static_cast<int>(shortages.size()));
  start();
  ASSERT_EVENTUALLY(finished.size() == shortages.size());
  expect_no_failure();
}

TEST_F(Blame, AJobsOwnErrorsStillCount) {
  const std::vector<std::function<void()>> faults{
      [] { throw std::bad_array_new_length{}; },
      [] { throw std::system_error{ENOENT, std::generic_category(), "open"}; },
      [] { throw std::system_error{EAGAIN, std::generic_category(), "recv"}; },
      [] { throw OutcomeUnknown{"another service did not answer"}; }};
  add("A", {.retry = 0},
      [&](Context& job) { faults.at(std::stoi(std::string{job.arguments()[0]}))(); });
  enqueue_numbers("A", static_cast<int>(faults.size()));
  start();
  ASSERT_EVENTUALLY(members("dead").size() == faults.size());
  EXPECT_EQ(started.size(), faults.size());
}

TEST_F(Blame, ACheckpointWaitsForRedis) {
  add("A", {}, [&](Context& job) {
    latch.wait();
    job.checkpoint(1);
  });
  options.redis_url = redis.url() + "?timeout=200ms";
  options.heartbeat_timeout = 10min;
  start();
  enqueue("A");
  ASSERT_EVENTUALLY(started.size() == 1);
  redis.stop();
  latch.open();
  // The outage has to outlast the timeout several times.
  const SteadyTime long_enough = steady_now() + 1s;
  ASSERT_EVENTUALLY(steady_now() > long_enough);
  redis.start();
  ASSERT_EVENTUALLY(started.size() > 0 && nothing_in_flight());
  EXPECT_EQ(finished.size(), 1);
  expect_no_failure();
}

TEST_F(Blame, AJobThatCannotEnqueueDuringAnOutageRunsAgain) {
  add("Child");
  add("Parent", {.retry = false}, [&](Context& job) {
    latch.wait();
    job.client().enqueue("Child", 1);
  });
  options.redis_url = redis.url() + "?timeout=200ms";
  options.heartbeat_timeout = 10min;
  start();
  enqueue("Parent", 0);
  ASSERT_EVENTUALLY(started.size() == 1);
  redis.stop();
  latch.open();
  ASSERT_EVENTUALLY(log.count({"Parent JID", "exception.class"}) > 0);
  redis.start();
  ASSERT_EVENTUALLY(finished.count({"0"}) == 1 && finished.count({"1"}) > 0);
  expect_no_failure();
}

TEST_F(Blame, AQueueThatNoWorkerDeclaresIsLeftUntilItHoldsAKnownClass) {
  add("Ours", {.queue = "images"});
  options.queues = {{"default"}, {"images"}};
  for (int number = 0; number < 200; ++number) enqueue("Rubys", number, std::string(4000, 'x'));
  const std::vector<std::string> before = queued();
  Server& server = start();
  ASSERT_EVENTUALLY(
      log.count({R"(cannot take jobs from the queue \"default\")", "no worker here"}) == 1);
  enqueue("Ours", 0);
  ASSERT_EVENTUALLY(finished.size() == 1 && nothing_in_flight());
  EXPECT_THAT(queued(), ::testing::UnorderedElementsAreArray(before));
  EXPECT_TRUE(server.ready());
  ASSERT_EVENTUALLY(interlock.attempt({"doctor"}).output.find("no worker here declares it") !=
                    std::string::npos);

  client.enqueue("Ours", 1);
  ASSERT_EVENTUALLY(finished.size() == 2);
  expect_no_failure();
}

TEST_F(Blame, AProgramWithoutWorkersTakesNoneOfSidekiqsQueues) {
  enqueue_numbers("Rubys", 250);
  const std::vector<std::string> before = queued();
  const std::string file = interlock.folder.write("sidekiq.yml", ":queues:\n  - default\n");
  test::Program server{interlock.command({"run", "-C", file, "--listen", "off"})};
  ASSERT_EVENTUALLY(server.printed("this program has no workers") || queued() != before);
  // Once it has moved a due job, it has had every chance to fetch.
  client.enqueue_in(200ms, make_job("Rubys"));
  ASSERT_EVENTUALLY(queued().size() == before.size() + 1);
  std::vector<std::string> after = queued();
  after.pop_back();
  EXPECT_EQ(after, before);
}

}  // namespace
}  // namespace interlock
