// Imports that are cut short and run again, and what travels with a job.

#include <csignal>
#include <sstream>

#include <fmt/format.h>

#include <interlock/errors.hpp>

#include "admin/transfer.hpp"
#include "cli/console.hpp"
#include "store/shards.hpp"
#include "support/proxy.hpp"
#include "support/redis_server.hpp"
#include "support/redis_topologies.hpp"

namespace interlock::test {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::SizeIs;

Words numbered_jobs(int count, int queues = 1) {
  Words jobs;
  jobs.reserve(count);
  for (int number = 0; number < count; ++number) {
    jobs.push_back(fmt::format(R"({{"class":"A","args":[],"jid":"j{}","queue":"{}"}})", number,
                               number % queues == 0 ? "default" : "other"));
  }
  return jobs;
}

std::string file_of(const Words& jobs) {
  return fmt::format("{}\n", fmt::join(jobs, "\n"));
}

struct Importing : ::testing::Test {
  Importing() { interlock.environment["REDIS_URL"] = redis.url(); }

  std::int64_t queued() { return redis.call("LLEN", "queue:default").integer; }
  /// The oldest first, as a server would take them.
  void take_all() {
    for (std::string& job : redis.strings("RPOP", "queue:default", 1'000'000)) {
      taken.push_back(std::move(job));
    }
  }

  RedisServer redis;
  Console interlock;
  Words taken;
  const Words import{"jobs", "import", "-", "--yes"};
};

TEST_F(Importing, AfterCtrlCOrAKillARerunAddsEachJobOnce) {
  const Words jobs = numbered_jobs(40'000);
  for (const int signal : {SIGINT, SIGKILL}) {
    Program running{interlock.command(import), file_of(jobs)};
    ASSERT_EVENTUALLY(queued() > 0);
    running.signal(signal);
    ASSERT_FALSE(running.wait().success());
    take_all();
    if (signal == SIGINT) {
      EXPECT_THAT(running.errors(), HasSubstr(fmt::format("Imported {} of 40000", taken.size())));
    }
  }
  EXPECT_THAT(interlock(import, file_of(jobs) + "\r\n"), HasSubstr("An earlier run had imported"));
  take_all();
  EXPECT_TRUE(taken == jobs);
  const Words records = redis.strings("KEYS", "*interlock:import*");
  EXPECT_THAT(records, SizeIs(2));
  for (const std::string& key : records) {
    EXPECT_GT(redis.database().call(redis::Command{"TTL", key}).integer, 0) << key;
  }
}

TEST_F(Importing, AFinishedFileIsAddedAgainOnlyOnRequest) {
  const std::string file = file_of(numbered_jobs(3));
  EXPECT_EQ(interlock(import, file), "Imported 3 jobs.");
  EXPECT_THAT(interlock.attempt(import, file), FailsWith(1, "add --again"));
  EXPECT_EQ(queued(), 3);
  for (const int total : {6, 9}) {
    EXPECT_EQ(interlock({"jobs", "import", "-", "--yes", "--again"}, file), "Imported 3 jobs.");
    EXPECT_EQ(queued(), total);
  }
}

TEST_F(Importing, ADryRunAndAgainSayWhatAnEarlierImportHasAdded) {
  const std::string file = file_of(numbered_jobs(600));
  std::stop_source stop;
  std::istringstream checked{file};
  std::istringstream in{file};
  store::Store store{redis.url()};
  EXPECT_THROW(
      import_jobs(store, {"test", "", [&](std::int64_t) { stop.request_stop(); }},
                  admin::check_import(checked), in, {.source = "a file", .stop = stop.get_token()}),
      Error);
  const Words dry_run{"jobs", "import", "-", "--dry-run"};
  EXPECT_THAT(interlock(dry_run, file), HasSubstr("Would import 350 jobs"));
  EXPECT_THAT(interlock.attempt({"jobs", "import", "-", "--yes", "--again"}, file),
              FailsWith(0, "an unfinished import has added 250 of these jobs, and --again adds"));
  EXPECT_THAT(interlock(dry_run, file), HasSubstr("Would import 0 jobs"));
}

TEST_F(Importing, JobsBeforeARefusedOneAreNotRepeated) {
  const Words jobs = numbered_jobs(5, 2);
  const std::string other = redis.key("queue:other", "other");
  redis.database().call(redis::Command{"SET", other, "no list"});
  EXPECT_THAT(interlock.attempt(import, file_of(jobs)), FailsWith(1, "WRONGTYPE"));
  redis.database().call(redis::Command{"DEL", other});
  interlock(import, file_of(jobs));
  take_all();
  EXPECT_EQ(taken, (Words{jobs[0], jobs[2], jobs[4]}));
  EXPECT_EQ(redis.database().call(redis::Command{"LLEN", other}).integer, 2);
}

TEST_F(Importing, KeysAndCursorsTravelWithTheirJobs) {
  interlock.configure("workers: {Sync: {idempotent: true}}");
  const std::string jid = interlock({"enqueue", "Sync", "[1]"});
  interlock({"enqueue", "Sync", "[2]", "--in", "1h"});
  redis.call("HSET", "it-" + jid, "c", R"({"page":"é"})", "ex", "2");
  const Words keys = redis.keys("interlock:dedup:*");
  const std::string file = interlock({"jobs", "export", "--set", "queue"}) + '\n' +
                           interlock({"jobs", "export", "--set", "schedule"});
  redis.database().ask_primaries(redis::Command{"FLUSHALL"});

  EXPECT_EQ(interlock(import, file), "Imported 2 jobs.");
  ASSERT_THAT(keys, SizeIs(1));
  EXPECT_EQ(redis.keys("interlock:dedup:*"), keys);
  EXPECT_GT(redis.call("TTL", keys[0]).integer, 0);
  EXPECT_EQ(interlock({"enqueue", "Sync", "[1]"}), jid);
  EXPECT_EQ(redis.strings("HMGET", "it-" + jid, "c", "ex"), (Words{R"({"page":"é"})", "2"}));
  EXPECT_GT(redis.call("TTL", "it-" + jid).integer, 0);
}

TEST(ImportingThroughFaults, ALostReplyRepeatsNothing) {
  RedisServer redis;
  Proxy proxy{redis.port()};
  Console interlock;
  interlock.environment["REDIS_URL"] = proxy.url();
  const std::string file = file_of(numbered_jobs(600));
  proxy.drop_reply_to(R"("j499")");
  EXPECT_THAT(interlock.attempt({"jobs", "import", "-", "--yes"}, file).errors,
              ContainsRegex("Imported 250 of 600 jobs for certain"));
  EXPECT_EQ(interlock({"jobs", "import", "-", "--yes"}, file),
            "Imported 100 jobs. An earlier run had imported 500.");
  EXPECT_EQ(redis.call("LLEN", "queue:default").integer, 600);
}

TEST(ImportingThroughFaults, AQueueMayGetOtherShardsBetweenTheRuns) {
  const RedisCluster cluster;
  store::Store store{cluster.url()};
  Words jobs = numbered_jobs(3000, 2);
  std::stop_source stop;
  const auto import = [&](const admin::Author& author) {
    std::istringstream checked{file_of(jobs)};
    std::istringstream in{file_of(jobs)};
    return import_jobs(store, author, admin::check_import(checked), in,
                       {.source = "a file", .stop = stop.get_token()});
  };
  store::set_shards(store, "default", 3);
  int steps = 0;
  const auto stop_midway = [&](std::int64_t) { ++steps == 5 && stop.request_stop(); };
  EXPECT_THROW(import({"test", "", stop_midway}), Error);

  stop = {};
  store::set_shards(store, "default", 2);
  store::set_shards(store, "other", 5);
  EXPECT_EQ(import({"test"}).before, 1250);
  Words found;
  for (auto& job : admin::list_jobs(store, {admin::JobSet::queue}, 0, 9000)) {
    found.push_back(std::move(job.payload));
  }
  std::ranges::sort(found);
  std::ranges::sort(jobs);
  EXPECT_TRUE(found == jobs);
}

}  // namespace
}  // namespace interlock::test
