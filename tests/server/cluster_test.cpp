// What is particular to a Cluster of several primaries. The other suites run on a Cluster too.

#include <csignal>
#include <set>

#include <fmt/format.h>

#include "admin/fleet.hpp"
#include "admin/job_changes.hpp"
#include "cli/console.hpp"
#include "store/shards.hpp"
#include "support/engine.hpp"
#include "support/redis_topologies.hpp"

namespace interlock {
namespace {

using namespace std::chrono_literals;
using admin::JobSet;
using ::testing::Each;
using ::testing::HasSubstr;

struct WithCluster {
  test::RedisCluster cluster;
};

class ThreePrimaries : protected WithCluster, public test::Engine {
 protected:
  ThreePrimaries() : Engine{cluster.url()} {
    for (int number = 0; queue_on.size() < 3; ++number) {
      const std::string queue = fmt::format("q{}", number);
      if (&owner_of(queue) == &cluster.node(queue_on.size())) queue_on.push_back(queue);
    }
  }

  std::string key_of(const std::string& queue, int shard = 0) {
    return store.partition(queue, shard).keys.queue(queue);
  }
  test::RedisServer& owner_of(const std::string& queue, int shard = 0) {
    return cluster.owner_of(key_of(queue, shard));
  }
  std::int64_t count(JobSet set) { return admin::count_jobs(store, {set}); }

  /// A worker on each primary, named after its queue.
  void add_one_on_each(WorkerOptions worker = {}, const std::function<void(Context&)>& body = {}) {
    for (const std::string& queue : queue_on) {
      worker.queue = queue;
      add(queue, worker, body);
    }
  }
  void enqueue_names(const std::string& queue, int count) {
    client.enqueue_bulk(std::vector(count, job_for(queue, queue)));
  }
  std::size_t finished_in(const std::string& queue) { return finished.count({'"' + queue + '"'}); }

  /// For each primary, a queue that it holds.
  std::vector<std::string> queue_on;
};

TEST_F(ThreePrimaries, AQueueKeepsItsJobsInEveryStateUnderOneTag) {
  add_one_on_each({.retry = 1}, [](Context&) { throw Error{"no"}; });
  std::vector<Job> jobs;
  for (int number = 0; number < 30; ++number) {
    jobs.push_back(job_for(queue_on[number % 3], number));
    if (number >= 15) jobs.back().at = wall_now() + 1h;
    if (number < 3) jobs.back().retry = 0;
  }
  const std::vector<Receipt> receipts = client.enqueue_bulk(jobs);
  start();
  ASSERT_EVENTUALLY(count(JobSet::retry) == 12 && count(JobSet::dead) == 3);
  for (const std::string& queue : queue_on) {
    const store::Keyspace& keys = store.partition(queue).keys;
    const auto size = [&](const std::string& key) {
      return test::ask(owner_of(queue).port(), redis::Command{"ZCARD", key}).integer;
    };
    EXPECT_EQ((std::array{size(keys.schedule()), size(keys.retry()), size(keys.dead())}),
              (std::array<std::int64_t, 3>{5, 4, 1}));
  }
  EXPECT_EQ(test::field(admin::find_job(store, receipts[20].jid)->payload, "args"), "[20]");
}

TEST_F(ThreePrimaries, StrictOrderHoldsBetweenPrimaries) {
  add_one_on_each({}, [&](Context&) { latch.wait(); });
  options.concurrency = 1;
  options.queues = {{queue_on[2]}, {queue_on[0]}, {queue_on[1]}};
  start();
  for (const std::string& queue : queue_on) {
    ASSERT_EVENTUALLY(test::calls_of(owner_of(queue), "blmove") > 0);
  }
  enqueue_names(queue_on[1], 21);
  ASSERT_EVENTUALLY(started.size() == 1);
  enqueue_names(queue_on[0], 20);
  enqueue_names(queue_on[2], 20);
  // Each watcher has rung once its job has been handed back.
  for (const std::string& queue : queue_on) {
    ASSERT_EVENTUALLY(test::calls_of(owner_of(queue), "rpush") > (queue == queue_on[1] ? 0 : 1));
  }
  latch.open();
  ASSERT_EVENTUALLY(finished.size() == 61);
  const std::vector<std::string> order = started.all();
  EXPECT_THAT(order[1], HasSubstr(queue_on[2]));
  EXPECT_THAT(order.back(), HasSubstr(queue_on[1]));
}

TEST_F(ThreePrimaries, WeightsHoldBetweenPrimaries) {
  // Long enough that each fetch takes one job.
  add_one_on_each({}, [](Context& job) { job.sleep_for(8ms); });
  options.concurrency = 1;
  options.queues = {{queue_on[0], 9}, {queue_on[1], 1}};
  for (const int primary : {0, 1}) enqueue_names(queue_on[primary], 1000);
  start();
  ASSERT_EVENTUALLY(finished.size() >= 150 && finished_in(queue_on[1]) > 0);
  EXPECT_GT(finished_in(queue_on[0]), 2 * finished_in(queue_on[1]));
}

TEST_F(ThreePrimaries, ShardsSpreadAQueueAndEqualJobsStillMeet) {
  add("A", {.queue = "hot", .idempotent = true});
  store::set_shards(store, "hot", 4);
  for (int round = 0; round < 2; ++round) enqueue_numbers("A", 400);
  std::set<test::RedisServer*> primaries;
  for (int shard = 0; shard < 4; ++shard) {
    EXPECT_GT(store.database.call(redis::Command{"LLEN", key_of("hot", shard)}).integer, 60);
    primaries.insert(&owner_of("hot", shard));
  }
  EXPECT_EQ(primaries.size(), 3);
  EXPECT_EQ(admin::read_stats(store).enqueued, 400);
  EXPECT_EQ(admin::read_stats(store).duplicates, 400);

  store::set_shards(store, "hot", 1);
  start();
  ASSERT_EVENTUALLY(finished.size() == 400);
  store::set_shards(store, "hot", 8);
  const Client newcomer{cluster.url()};
  for (int number = 0; number < 100; ++number) newcomer.enqueue(job_for("A", number));
  ASSERT_EVENTUALLY(finished.size() == 500);
}

TEST_F(ThreePrimaries, ALimitSpansShardsQueuesAndServers) {
  std::atomic<int> running = 0;
  std::atomic<bool> exceeded = false;
  add("A", {.limit = {.concurrency = 2}}, [&](Context& job) {
    if (++running > 2) exceeded = true;
    job.sleep_for(1ms);
    --running;
  });
  store::set_shards(store, "default", 4);
  options.queues = {{"default"}, {queue_on[0]}, {queue_on[1]}};
  start();
  start();
  for (int number = 0; number < 300; ++number) {
    Job job = job_for("A", number);
    if (number % 3 > 0) job.queue = queue_on[number % 3 - 1];
    client.enqueue(job);
  }
  ASSERT_EVENTUALLY(finished.size() == 300 && store.database.scan("*:slots:*").empty());
  EXPECT_FALSE(exceeded);
}

class FrozenPrimary : public ThreePrimaries, public ::testing::WithParamInterface<std::size_t> {
 protected:
  ~FrozenPrimary() override { cluster.node(GetParam()).signal(SIGCONT); }
};

// One of the three holds the home partition too.
TEST_P(FrozenPrimary, StallsOnlyItsOwnQueues) {
  const std::string& stalled = queue_on[GetParam()];
  const std::string& healthy = queue_on[(GetParam() + 1) % 3];
  add_one_on_each();
  add("Long", {.queue = healthy}, [&](Context&) { latch.wait(); });
  add("Limited", {.queue = healthy, .limit = {.concurrency = 1}});
  // The others would declare the whole Cluster down in the end.
  for (const std::size_t node : {0, 1, 2}) {
    test::ask(cluster.node(node).port(),
              redis::Command{"CONFIG", "SET", "cluster-require-full-coverage", "no"});
  }
  options.queues = {{stalled}, {healthy}};
  options.heartbeat_timeout = 3s;
  options.concurrency = 3;
  enqueue("Long", "long");
  start();
  enqueue_names(stalled, 20'000);
  ASSERT_EVENTUALLY(finished.size() > 0 && started.count({"long"}) == 1);

  cluster.node(GetParam()).signal(SIGSTOP);
  const SteadyTime past_the_heartbeat = steady_now() + 4s;
  std::size_t rounds = 0;
  for (; steady_now() < past_the_heartbeat; ++rounds) {
    for (int count = 0; count < 5; ++count) enqueue("Limited", "limited");
    client.enqueue_in(1ms, job_for(healthy, healthy));
    ASSERT_EVENTUALLY(finished_in(healthy) == rounds + 1);
  }
  cluster.node(GetParam()).signal(SIGCONT);
  latch.open();
  ASSERT_EVENTUALLY(finished_in(stalled) >= 20'000 && finished.count({"limited"}) >= 5 * rounds &&
                    finished.count({"long"}) == 1);
  EXPECT_EQ(started.count({"long"}), 1);
}

INSTANTIATE_TEST_SUITE_P(Each, FrozenPrimary, ::testing::Values(0, 1, 2));

TEST_F(ThreePrimaries, AFrozenPrimaryDoesNotKeepTheSlotsOfALimit) {
  std::vector<std::string> apart = queue_on;
  std::erase_if(apart, [&](const std::string& queue) {
    return &owner_of(queue) == &cluster.owner_of(store.home().keys.owners());
  });
  add("A", {.queue = apart[0], .limit = {.concurrency = 1}}, [&](Context&) { latch.wait(); });
  options.queues = {{apart[0]}, {apart[1]}};
  options.heartbeat_timeout = 5min;
  enqueue_numbers("A", 50);
  start();
  ASSERT_EVENTUALLY(started.size() == 1 && parked() == 49);

  owner_of(apart[0]).signal(SIGSTOP);
  latch.open();
  Job elsewhere = job_for("A", "elsewhere");
  elsewhere.queue = apart[1];
  client.enqueue(elsewhere);
  EXPECT_TRUE(test::eventually([&] { return finished.count({"elsewhere"}) == 1; }));
  owner_of(apart[0]).signal(SIGCONT);
  ASSERT_EVENTUALLY(finished.size() == 51);
}

TEST_F(ThreePrimaries, EachJobRunsOnceWhileItsSlotMoves) {
  add("A", {}, [](Context& job) { job.sleep_for(100us); });
  start();
  for (int round = 1; round <= 4; ++round) {
    enqueue_numbers("A", 3000);
    cluster.move_slot(round % 2 == 0 ? key_of("default") : store.home().keys.owners());
    enqueue_numbers("A", 1000);
  }
  ASSERT_EVENTUALLY(finished.size() >= 16'000 && store.database.scan("*:batch:*").empty());
  EXPECT_EQ(finished.size(), 16'000);
}

TEST_F(ThreePrimaries, AJobNeverLeavesItsQueue) {
  Workers elsewhere;
  elsewhere.add({"A", {.retry_queue = "slow"}, [](Context&) { return Outcome{}; }});
  EXPECT_REFUSED(Server(elsewhere, options), ConfigError, "\"A\": it has a retry_queue");
  EXPECT_REFUSED(client.enqueue(make_job("A").apply({.retry_queue = "slow"})), InvalidJob,
                 "cannot leave its own queue");

  // Such a job can still arrive through an import.
  add("A", {}, [&](Context&) {
    if (started.size() == 1) throw Error{"once"};
  });
  start();
  store::enlist_queue(store, "default");
  store.database.call(redis::Command{"LPUSH", key_of("default"),
                                     R"({"class":"A","args":[],"jid":"j","retry_queue":"slow"})"});
  ASSERT_EVENTUALLY(count(JobSet::retry) == 1);
  admin::retry_jobs(store, {"test"}, {.set = JobSet::retry, .queue = "default"});
  ASSERT_EVENTUALLY(finished.size() == 1);
}

TEST_F(ThreePrimaries, SetsReadAsOneFromAnyOffset) {
  std::vector<Job> jobs;
  for (int number = 0; number < 900; ++number) {
    Job& job = jobs.emplace_back(make_job("A", number));
    job.queue = queue_on[number * number % 7 % 3];
    job.at = from_epoch_seconds(4e9 + number * 37 % 100);
  }
  client.enqueue_bulk(jobs);
  const auto all = admin::list_jobs(store, {JobSet::schedule}, 0, 1000);
  ASSERT_EQ(all.size(), 900);
  EXPECT_TRUE(std::ranges::is_sorted(all, {}, &admin::FoundJob::at));
  for (const std::int64_t skip : {1, 9, 13, 450, 451, 899}) {
    EXPECT_EQ(admin::list_jobs(store, {JobSet::schedule}, skip, 1).at(0).payload,
              all[skip].payload);
  }
  EXPECT_TRUE(admin::list_jobs(store, {JobSet::schedule}, 900, 1).empty());
  EXPECT_EQ(admin::delete_jobs(store, {"test"}, {JobSet::schedule}), 900);
}

TEST_F(ThreePrimaries, ExportAndImportMoveADeployment) {
  const test::RedisServer single{std::vector<std::string>{}};
  test::Console before;
  test::Console after;
  before.environment["REDIS_URL"] = single.url();
  after.environment["REDIS_URL"] = cluster.url();
  for (const std::string& queue : queue_on) {
    before({"enqueue", "A", "[1.10]", "--queue", queue});
    before({"enqueue", "A", "[2]", "--queue", queue, "--in", "1h"});
  }
  EXPECT_THAT(before.attempt({"queues", "shard", "q0", "2"}), test::FailsWith(2, "is none"));
  EXPECT_THAT(after({"queues", "shard", "other", "2"}), HasSubstr("2 shards"));
  for (const char* set : {"queue", "schedule"}) {
    const std::string jobs = before({"jobs", "export", "--set", set});
    after({"jobs", "import", after.folder.write("jobs.jsonl", jobs), "--yes"});
    EXPECT_EQ(admin::count_jobs(store, {.set = admin::parse_job_set(set), .queue = queue_on[1]}),
              1);
    const std::string back = after({"jobs", "export", "--set", set});
    EXPECT_EQ(std::ranges::count(back, '\n'), 2);
  }
  EXPECT_THAT(queued(queue_on[2]), Each(HasSubstr("[1.10]")));
}

}  // namespace
}  // namespace interlock
