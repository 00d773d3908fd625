// Redis loses data under a server that holds jobs.

#include <csignal>

#include "store/inflight/exchange.hpp"
#include "support/engine.hpp"

namespace interlock {
namespace {

using namespace std::chrono_literals;
using test::numbers;
using ::testing::UnorderedElementsAreArray;

class DataLoss : public test::Engine {
 protected:
  /// Its jobs run until they may finish, and obey their stop tokens.
  void add_patient_worker() {
    add("A", {}, [&](Context& job) {
      while (!may_finish) job.sleep_for(5ms);
    });
  }

  void restart_from_the_last_snapshot() {
    redis.signal(SIGKILL);
    redis.start();
  }

  void expect_all_five_to_finish() {
    ASSERT_EVENTUALLY(log.count({"Redis has lost data"}) > 0 && started.size() == 10);
    may_finish = true;
    ASSERT_EVENTUALLY(finished.size() == 5 && nothing_in_flight());
    EXPECT_THAT(finished.all(), UnorderedElementsAreArray(numbers(5)));
    EXPECT_TRUE(queued().empty());
    EXPECT_THAT(servers.front().metrics(), ::testing::HasSubstr("interlock_jobs_restored_total 5"));
  }

  std::atomic<bool> may_finish = false;
};

TEST_F(DataLoss, RunningJobsOutliveAFlush) {
  add_patient_worker();
  start();
  start();
  enqueue_numbers("A", 5);
  ASSERT_EVENTUALLY(started.size() == 5);
  redis.call("FLUSHALL");
  ASSERT_EVENTUALLY(log.count({"Redis has lost data"}) >= 2 && started.size() == 10);
  may_finish = true;
  ASSERT_EVENTUALLY(finished.size() == 5 && nothing_in_flight());
  EXPECT_THAT(finished.all(), UnorderedElementsAreArray(numbers(5)));
}

TEST_F(DataLoss, RunningJobsOutliveASnapshotFromBeforeTheServer) {
  add_patient_worker();
  redis.call("SAVE");
  start();
  enqueue_numbers("A", 5);
  ASSERT_EVENTUALLY(started.size() == 5);
  restart_from_the_last_snapshot();
  expect_all_five_to_finish();
}

TEST_F(DataLoss, RunningJobsOutliveASnapshotThatKnowsTheServer) {
  add_patient_worker();
  const std::string identity = start().identity();
  redis.call("SAVE");
  enqueue_numbers("A", 5);
  const auto beat = [&] { return redis.call("ZSCORE", partition.keys.owners(), identity).text; };
  ASSERT_EVENTUALLY(started.size() == 5);
  for (int beats = 0; beats < 2; ++beats) {
    const std::string last = beat();
    ASSERT_EVENTUALLY(beat() != last);
  }
  restart_from_the_last_snapshot();
  expect_all_five_to_finish();
}

TEST_F(DataLoss, AJobIsPutBackOnceThoughTheReplyIsLost) {
  std::atomic<bool> was_stopped = false;
  add("A", {}, [&](Context& job) {
    const std::stop_callback note{job.stop_token(), [&] { was_stopped = true; }};
    latch.wait();
    throw std::runtime_error{"no"};
  });
  options.redis_url = proxy.url();
  start();
  enqueue("A", 0);
  ASSERT_EVENTUALLY(started.size() == 1);
  redis.call("FLUSHALL");
  ASSERT_EVENTUALLY(was_stopped);
  proxy.drop_reply_to(R"("args":[0],"queue":"default")");
  latch.open();
  ASSERT_EVENTUALLY(members("retry").size() == 1 && nothing_in_flight());
  EXPECT_EQ(proxy.replies_dropped(), 1);
  EXPECT_EQ(started.size(), 2);
}

TEST_F(DataLoss, AAckThatFailsHalfwayPutsEachJobBackOnce) {
  const store::Transition back{.destination = store::Transition::Destination::front,
                               .payload = "lost"};
  const store::Transition failed{.destination = store::Transition::Destination::retry,
                                 .payload = "failed"};
  const std::array acks{store::Ack{1, "default", {{0, &back}}, true},
                        store::Ack{2, "default", {{0, &failed}}, true}};
  std::int64_t last_number = 2;
  redis.call("SET", "retry", "not a set");
  for (const bool is_mended : {false, false, true}) {
    if (is_mended) redis.call("DEL", "retry");
    store::Exchange exchange{partition, "holder", last_number};
    exchange.ack(acks);
    EXPECT_EQ(exchange.send().unacked.has_value(), !is_mended);
  }
  EXPECT_EQ(queued(), std::vector<std::string>{"lost"});
  EXPECT_EQ(members("retry"), std::vector<std::string>{"failed"});
}

TEST_F(DataLoss, AAckThatItsFetchOvertakesStillPutsJobsBack) {
  const store::Transition back{.destination = store::Transition::Destination::front,
                               .payload = "lost"};
  const store::Ack ack{1, "default", {{0, &back}}, true};
  redis.call("ZADD", partition.keys.owners(), "+inf", "holder");
  std::int64_t last_number = 1;
  store::Exchange settling{partition, "holder", last_number};
  settling.ack({&ack, 1});
  store::Exchange fetching{partition, "holder", last_number};
  fetching.fetch(std::vector<QueueOption>{{"default"}}, 1);
  fetching.send();
  EXPECT_EQ(settling.send().restored, 1);
}

TEST_F(DataLoss, ASlotThatRedisBringsBackIsFreedAgain) {
  add("A", {.limit = {.concurrency = 1}}, [&](Context&) { latch.wait(); });
  Server& server = start();
  enqueue("A", 0);
  ASSERT_EVENTUALLY(started.size() == 1);
  redis.call("SAVE");
  latch.open();
  ASSERT_EVENTUALLY(keys("interlock:slots:*").empty());
  server.quiet();
  restart_from_the_last_snapshot();
  start();
  enqueue("A", 1);
  ASSERT_EVENTUALLY(finished.count({"1"}) == 1);
}

TEST_F(DataLoss, JobsThatAnotherServerRecoveredAreNotPutBackAgain) {
  add("A", {}, [&](Context& job) {
    if (started.size() > 1) return;
    latch.wait();
    job.throw_if_stopped();
  });
  options.heartbeat_timeout = 2s;
  const std::string direct = std::exchange(options.redis_url, proxy.url());
  Server& cut_off = start();
  enqueue("A", 0);
  ASSERT_EVENTUALLY(started.size() == 1);
  proxy.cut();
  options.redis_url = direct;
  start();
  ASSERT_EVENTUALLY(finished.size() == 1 && nothing_in_flight());

  latch.open();
  proxy.restore();
  ASSERT_EVENTUALLY(cut_off.ready() && log.count({"lost_heartbeat"}) == 1);
  servers.clear();
  EXPECT_EQ(started.size(), 2);
  EXPECT_TRUE(queued().empty());
  EXPECT_EQ(log.count({"Redis has lost data"}), 0);
}

}  // namespace
}  // namespace interlock
