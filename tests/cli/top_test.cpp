// top, and the progress of long work.

#include "cli/screen.hpp"
#include "cli/sidekiq8_fixture.hpp"
#include "store/inspect/activity.hpp"
#include "support/redis_topologies.hpp"

namespace interlock::test {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::Value;

struct Watching : ::testing::Test {
  Watching() { interlock.environment["REDIS_URL"] = redis.url() + "?timeout=1h"; }

  RedisServer redis;
  Console interlock;
};

TEST_F(Watching, TopShowsRatesBusyJobsAndHolds) {
  write_sidekiq8_keys(redis);
  const auto server = interlock.serve({"-q", "own"});
  ASSERT_EVENTUALLY(interlock({"pause", "Chaos::NoopWorker"}).find("1 of 1") != std::string::npos);
  interlock({"limit", "Evil\u009b", "--concurrency", "3"});
  interlock({"enqueue", "Chaos::NoopWorker", "-q", "own"});
  std::string json;
  ASSERT_EVENTUALLY(
      interlock({"enqueue", "Chaos::FailWorker", "-q", "own"}),
      Value(json = interlock({"top", "-n", "1", "--json"}),
            ContainsRegex(R"(FailWorker","per_second":[0-9.]+,"failed_per_second":[0.]*[1-9])")));
  EXPECT_THAT(json, AllOf(ContainsRegex(R"(NoopWorker"[^}]*"parked":1,[^}]*"held_by":\["pause"\])"),
                          ContainsRegex(R"(SlowJob"[^}]*"busy":1,)")));

  const std::string text = interlock({"top", "-n", "2", "--interval", "100ms"});
  EXPECT_THAT(text, AllOf(ContainsRegex("limit \\(3 at once\\)(.|\n)*\n\n.* jobs/s"),
                          Not(HasSubstr("\x1b")), Not(HasSubstr("\u009b"))));
}

TEST_F(Watching, TopAddsUpTheShardsOfACluster) {
  RedisCluster cluster;
  interlock.environment["REDIS_URL"] = cluster.url();
  interlock({"queues", "shard", "default", "4"});
  interlock({"pause", "--queue", "default"});
  const auto server = interlock.serve();
  for (int job = 0; job < 8; ++job) interlock({"enqueue", "Chaos::NoopWorker"});
  const auto top = [&] { return interlock({"top", "-n", "1", "--json"}); };
  ASSERT_EVENTUALLY(
      Value(top(), ContainsRegex(R"x("parked":8,"recent_processed":8,[^}]*queue default)x")))
      << top();
}

TEST_F(Watching, TopFitsItsTerminalAndGivesItBack) {
  store::ActivityByClass activity;
  for (int number = 1; number <= 40; ++number) {
    activity[fmt::format("Reports::Monthly::Export::Number{}", number)] = {number, 1, 2.5};
  }
  store::Store store{redis.url()};
  store::add_activity(store, store::by_minute, wall_now(), activity);
  interlock({"defer", "Held"});
  const Screen screen{
      interlock, {"sh", "-c", "echo before; interlock top --interval 1h; echo ended $?; exec cat"}};
  ASSERT_EVENTUALLY(screen.shows("and 16 more")) << screen.text();
  EXPECT_THAT(screen.text(), ContainsRegex("FAIL/5M +HELD BY\nHeld .* defer\n.*Number40 "));

  screen.resize(60, 10);
  ASSERT_EVENTUALLY(screen.shows("and 36 more")) << screen.text();
  EXPECT_THAT(screen.text(), AllOf(HasSubstr("jobs/s"), HasSubstr("defer"), Not(HasSubstr("5M"))));
  screen.type("q");
  ASSERT_EVENTUALLY(screen.shows("ended 0")) << screen.text();
  EXPECT_FALSE(screen.shows("jobs/s"));
  screen.type("echoed");
  ASSERT_EVENTUALLY(screen.shows("echoed"));
}

TEST_F(Watching, TopOutlastsAnOutage) {
  interlock.environment["REDIS_URL"] = redis.url() + "?timeout=1s";
  const Program top{interlock.command({"top", "--interval", "100ms"})};
  ASSERT_EVENTUALLY(top.printed("0 enqueued"));
  redis.stop();
  ASSERT_EVENTUALLY(Value(top.errors(), HasSubstr("Redis")));
  redis.start();
  interlock({"enqueue", "A"});
  ASSERT_EVENTUALLY(top.printed("1 enqueued"));
}

TEST_F(Watching, SlowWorkShowsProgressAndThenErasesIt) {
  for (const char* queue : {"piped", "piped", "seen"}) interlock({"enqueue", "A", "-q", queue});
  redis.call("CLIENT", "PAUSE", 100'000, "WRITE");
  Program piped{
      interlock.command({"jobs", "delete", "-s", "queue", "-q", "piped", "--yes", "--json"})};
  const Screen screen{interlock,
                      {"sh", "-c", "interlock jobs delete -s queue -q seen --yes; exec cat"}};
  ASSERT_EVENTUALLY(screen.shows("deleting jobs: 0 of 1, 0% (")) << screen.text();
  ASSERT_EVENTUALLY(piped.errors().starts_with("interlock: deleting jobs: 0 of 2, 0% ("));
  redis.call("CLIENT", "UNPAUSE");

  ASSERT_EVENTUALLY(screen.text().starts_with("Deleted 1 job.\n\n")) << screen.text();
  piped.wait();
  EXPECT_EQ(piped.output(), "{\"deleted\":2}\n");
  EXPECT_THAT(piped.errors(), Not(HasSubstr("\x1b")));
}

}  // namespace
}  // namespace interlock::test
