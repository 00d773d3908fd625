// Stop tokens, shutdown, and jobs that make way.

#include "store/processes.hpp"
#include "support/engine.hpp"

namespace interlock {
namespace {

using namespace std::chrono_literals;
using test::field;
using test::numbers;
using ::testing::ElementsAre;
using Stopping = test::Engine;

void sleep_long(Context& job) {
  job.sleep_for(1h);
}

void return_when_told(Context& job) {
  EXPECT_TRUE(test::eventually([&] { return job.stop_requested(); }));
}

TEST_F(Stopping, ATimeoutFailsTheJobAndSparesTheNext) {
  add("Sleeps", {.timeout = 20ms}, sleep_long);
  add("Polls", {.timeout = 20ms}, return_when_told);
  add("Next", {}, [](Context& job) { job.throw_if_stopped(); });
  options.concurrency = 1;
  start();
  for (const char* name : {"Sleeps", "Polls", "Next"}) enqueue(name, name);
  ASSERT_EVENTUALLY(members("retry").size() == 2 && finished.count({"Next"}) == 1);
  for (const std::string& job : members("retry")) {
    EXPECT_EQ(field(job, "error_class"), R"("interlock::TimedOut")");
  }
}

TEST_F(Stopping, ShutdownWaitsForRunningJobsAndStartsNoOthers) {
  add("A", {}, [&](Context&) { latch.wait(); });
  options.concurrency = 2;
  options.shutdown_timeout = 1h;
  enqueue_numbers("A", 5);
  Server& server = start();
  ASSERT_EVENTUALLY(started.size() == 2);
  server.stop();
  latch.open();
  EXPECT_EQ(server.wait(), Server::Ending::clean);
  EXPECT_EQ(finished.size(), 2);
  EXPECT_EQ(queued().size(), 3);
  EXPECT_TRUE(keys("interlock:*").empty() && keys("processes").empty());
}

TEST_F(Stopping, JobsThatAreCutShortGoBackOnceAndUnchanged) {
  add("Sleeps", {}, sleep_long);
  add("Polls", {}, return_when_told);
  add("Throws", {}, [](Context& job) {
    return_when_told(job);
    throw std::runtime_error{"at the deadline"};
  });
  workers.add({"Completes", {}, [&](Context& job) {
                 started.add("");
                 return_when_told(job);
                 return Outcome::done();
               }});
  for (const char* name : {"Sleeps", "Polls", "Throws"}) enqueue(name);
  const std::vector<std::string> before = queued();
  enqueue("Completes");
  Server& server = start();
  ASSERT_EVENTUALLY(started.size() == 4);
  server.stop();
  EXPECT_EQ(server.wait(), Server::Ending::clean);
  EXPECT_THAT(queued(), ::testing::UnorderedElementsAreArray(before));
  EXPECT_TRUE(members("retry").empty());
}

TEST_F(Stopping, AJobThatIgnoresItsTokenIsNeverHandedBack) {
  add("A", {}, [&](Context&) { latch.wait(); });
  options.heartbeat_timeout = 2s;
  Server& server = start();
  enqueue("A");
  ASSERT_EVENTUALLY(started.size() == 1);
  start();
  server.stop();
  // By now more than a heartbeat timeout has passed.
  EXPECT_EQ(server.wait(), Server::Ending::jobs_still_running);
  EXPECT_TRUE(queued().empty());
  latch.open();
  servers.clear();
  EXPECT_EQ(started.size(), 1);
  EXPECT_TRUE(queued().empty() && nothing_in_flight());
}

TEST_F(Stopping, AnAbandonedJobRunsAgainWithoutBlame) {
  test::Notes crashes;
  add("A", {}, [&](Context& job) {
    crashes.add(std::string{job.field("interrupted_count").value_or("none")});
    latch.wait();
  });
  Server& server = start();
  enqueue("A");
  ASSERT_EVENTUALLY(started.size() == 1);
  start();
  server.stop();
  ASSERT_EQ(server.wait(), Server::Ending::jobs_still_running);
  server.abandon();
  ASSERT_EVENTUALLY(crashes.size() == 2);
  EXPECT_THAT(crashes.all(), ElementsAre("none", "none"));
}

class Resuming : public test::Engine {
 protected:
  /// Counts to ten, calling `before` ahead of each number.
  void add_counter(WorkerOptions worker_options, const std::function<void(Context&, int)>& before) {
    add("Count", std::move(worker_options), [this, before](Context& job) {
      for (int next = job.cursor<int>().value_or(0); next < 10; job.checkpoint(++next)) {
        before(job, next);
        counted.add(std::to_string(next));
      }
    });
  }

  test::Notes counted;
};

TEST_F(Resuming, AJobOutOfTimeYieldsWithoutSpendingARetry) {
  add_counter({.retry = false, .time_budget = 1ns},
              [](Context& job, int) { EXPECT_EQ(job.attempt(), 1); });
  start();
  enqueue("Count");
  ASSERT_EVENTUALLY(finished.size() == 1 && nothing_in_flight());
  EXPECT_EQ(counted.all(), numbers(10));
  EXPECT_EQ(started.size(), 11);
  EXPECT_TRUE(keys("it-*").empty());
}

TEST_F(Resuming, AJobYieldsToAShutdownAndGoesOnElsewhere) {
  add_counter({}, [&](Context& job, int next) {
    if (next != 4) return;
    job.log("halfway");
    latch.wait();
  });
  options.shutdown_timeout = 1h;
  Server& server = start();
  const Receipt receipt = enqueue("Count");
  ASSERT_EVENTUALLY(log.count({"halfway"}) == 1);
  server.stop();
  latch.open();
  server.wait();
  EXPECT_EQ(redis.call("HGET", "it-" + receipt.jid, "c").text, "5");
  start();
  ASSERT_EVENTUALLY(finished.size() == 1);
  EXPECT_EQ(counted.all(), numbers(10));
}

TEST_F(Resuming, ACheckpointOfAJobThatWasTakenAwayIsNotSaved) {
  add_counter({}, [&](Context&, int) { latch.wait(); });
  start();
  enqueue("Count");
  ASSERT_EVENTUALLY(started.size() == 1);
  // As if it had been recovered and finished elsewhere, and this server did not know yet.
  redis.call("DEL", keys("interlock:batch:*").at(0));
  latch.open();
  ASSERT_EVENTUALLY(log.count({"interrupted", "lost_heartbeat"}) == 1);
  EXPECT_EQ(counted.all(), numbers(1));
  EXPECT_TRUE(keys("it-*").empty());
}

TEST_F(Resuming, ARetryGoesOnFromTheLastCheckpoint) {
  add_counter({}, [](Context& job, int next) {
    if (next == 6 && job.attempt() == 1) throw std::runtime_error{"once"};
  });
  start();
  enqueue("Count");
  ASSERT_EVENTUALLY(members("retry").size() == 1);
  make_due("retry");
  ASSERT_EVENTUALLY(finished.size() == 1);
  EXPECT_EQ(counted.all(), numbers(10));
}

}  // namespace
}  // namespace interlock
