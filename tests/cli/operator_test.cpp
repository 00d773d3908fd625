// The commands that look at jobs and steer them.

#include <fmt/format.h>

#include "cli/console.hpp"
#include "cli/sidekiq8_fixture.hpp"

namespace interlock::test {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

const std::string sleeper = "Chaos::SleepWorker";

struct Operating : ::testing::Test {
  Operating() { interlock.environment["REDIS_URL"] = redis.url(); }

  std::int64_t size_of(std::string_view set) { return redis.call("ZCARD", set).integer; }

  RedisServer redis;
  Console interlock;
};

TEST_F(Operating, ADropFlagDropsJobsAndCountsThem) {
  const ReservedPort port;
  const std::string address = fmt::format("127.0.0.1:{}", port.number());
  const auto server = interlock.serve({"--listen", address});
  EXPECT_THAT(interlock({"flag", "enable", "drop_sidekiq_jobs_" + sleeper}),
              HasSubstr("of 1 server"));
  ASSERT_EVENTUALLY(interlock({"flag", "enable", "other"}).ends_with("1 of 1 server."));
  const std::string jid = interlock({"enqueue", sleeper, R"(["5"])"});
  ASSERT_EVENTUALLY(server->printed(jid + ": dropped"));
  EXPECT_TRUE(server->printed(R"("job_status":"dropped")"));
  EXPECT_THAT(
      output_of({{"curl", "-sS", "--noproxy", "*", "http://" + address + "/metrics"}}),
      HasSubstr(R"(sidekiq_jobs_skipped_total{action="dropped",worker="Chaos::SleepWorker"} 1)"));
}

TEST_F(Operating, AnIncidentEndsWithEveryHeldJobRun) {
  const auto server = interlock.serve();
  EXPECT_THAT(interlock.attempt({"drop", sleeper}), FailsWith(1, "add --yes"));
  EXPECT_THAT(interlock.attempt({"pause", "SleepWorker", "--dry-run"}),
              FailsWith(0, R"(did you mean "Chaos::SleepWorker"?)"));
  const auto hold = [&](const std::string& how) {
    return eventually([&] {
      return interlock({how, sleeper, "--reason", "on fire", "--for", "1h"})
          .ends_with("1 of 1 server.");
    });
  };
  ASSERT_TRUE(hold("defer"));
  Words jids{interlock({"enqueue", sleeper, "[0]"}), interlock({"enqueue", sleeper, "[0]"})};
  ASSERT_EVENTUALLY(size_of("schedule") == 2);
  interlock({"flag", "remove", "run_sidekiq_jobs_" + sleeper});
  ASSERT_TRUE(hold("pause"));
  jids.push_back(interlock({"enqueue", sleeper, "[0]"}));
  ASSERT_EVENTUALLY(interlock({"jobs", "list", "--set", "parked"}).find(jids[2]) !=
                    std::string::npos);
  interlock({"enqueue", sleeper, "[0]", "--in", "1h"});
  interlock({"limit", sleeper, "--concurrency", "2"});
  interlock({"limit", sleeper, "--rate", "100/s"});
  interlock({"flag", "enable", "run_sidekiq_jobs_" + sleeper, "--percentage-of-time", "25"});
  EXPECT_THAT(interlock({"why", sleeper}),
              AllOf(HasSubstr("75% of its jobs are deferred"), HasSubstr("it is paused"),
                    HasSubstr("on fire"), HasSubstr("2 at once, 100/s"),
                    HasSubstr("1 parked, 2 deferred, 1 scheduled")));

  interlock({"limit", sleeper, "--clear"});
  EXPECT_THAT(interlock({"resume", sleeper, "--rate", "20/s", "--json"}),
              AllOf(HasSubstr(R"("cleared":["defer","pause"],"parked":1)"),
                    HasSubstr(R"("brought_forward":2)")));
  for (const std::string& jid : jids) ASSERT_EVENTUALLY(server->printed(jid + ": done"));
  EXPECT_EQ(size_of("schedule"), 1);
  EXPECT_THAT(interlock({"why", sleeper}), HasSubstr("Nothing holds"));
  EXPECT_THAT(interlock({"audit"}), AllOf(HasSubstr("at 20/s"), HasSubstr("on fire")));
}

TEST_F(Operating, FlagsKeepOffJobDataAndTakeOverASwitch) {
  for (const char* name : {"schedule", "retry", "queues"}) {
    EXPECT_THAT(interlock.attempt({"flag", "disable", name}), FailsWith(1, "for other data"));
  }
  EXPECT_THAT(
      interlock.attempt({"flag", "enable", "a", "--actor", "x", "--percentage-of-time", "101"}),
      FailsWith(2, "from 0 to 100"));
  interlock({"flag", "enable", "search", "--actor", "User;42", "--percentage-of-actors", "12.5"});
  EXPECT_EQ(interlock({"flag", "list", "--json"}),
            R"([{"name":"search","state":"conditional","percentage_of_actors":12.5,)"
            R"("percentage_of_time":0.0,"actors":["User;42"],"ruby_only_gates":[]}])");
  interlock({"drop", "A", "--for", "1h", "--yes"});
  interlock({"flag", "enable", "drop_sidekiq_jobs_A"});
  EXPECT_THAT(interlock({"why", "A"}),
              AllOf(HasSubstr("all of its jobs are dropped"), Not(HasSubstr("for another")),
                    HasSubstr("no live server runs it")));
}

TEST_F(Operating, DeletingByClassSparesTheOthers) {
  for (int number = 0; number < 12; ++number) {
    redis.call("ZADD", "dead", 1,
               fmt::format(R"({{"class":"{}","args":[],"jid":"{}"}})",
                           number < 7 ? "MailJob" : "BillJob", number));
  }
  Words words{"jobs", "delete", "--set", "dead", "--class", "MailJob"};
  EXPECT_THAT(interlock.attempt(words), FailsWith(1, "add --yes"));
  words.emplace_back("--dry-run");
  EXPECT_THAT(interlock(words), HasSubstr("Would delete 7 jobs"));
  EXPECT_EQ(size_of("dead"), 12);
  words.back() = "--yes";
  EXPECT_EQ(interlock(words), "Deleted 7 jobs.");
  EXPECT_THAT(redis.strings("ZRANGE", "dead", 0, -1),
              AllOf(::testing::SizeIs(5), ::testing::Each(HasSubstr("BillJob"))));
  EXPECT_THAT(interlock({"audit"}), AllOf(HasSubstr("dead, class MailJob"), HasSubstr("7 jobs")));
}

TEST_F(Operating, CancellingFreesTheKeyAndTheCursor) {
  interlock.configure(
      "workers: {Sync: {idempotent: true, deduplication: {including_scheduled: true}}}");
  for (const Words& enqueue : {Words{"enqueue", "Sync"}, Words{"enqueue", "Sync", "--in", "1h"}}) {
    const std::string jid = interlock(enqueue);
    EXPECT_EQ(interlock(enqueue), jid);
    redis.call("HSET", "it-" + jid, "c", "1");
    EXPECT_THAT(interlock({"jobs", "cancel", jid}), HasSubstr("Deleted"));
    EXPECT_THAT(redis.strings("KEYS", "interlock:dedup:*"), ElementsAre());
    EXPECT_EQ(redis.call("EXISTS", "it-" + jid).integer, 0);
    EXPECT_THAT(interlock.attempt({"jobs", "cancel", jid}), FailsWith(1, "there is no job"));
  }
}

TEST_F(Operating, ReadsSidekiq8) {
  write_sidekiq8_keys(redis);
  EXPECT_EQ(interlock({"stats", "--json"}),
            R"({"processed":2,"failed":2,"duplicates":0,"enqueued":1,"busy":1,"scheduled":1,)"
            R"("retries":1,"parked":0,"dead":1,"processes":1})");
  EXPECT_THAT(interlock({"queues", "--json"}), HasSubstr(R"("name":"idle","size":1)"));
  EXPECT_THAT(interlock({"processes", "--json"}),
              HasSubstr(R"("kind":"ruby","state":"running","busy":1,"concurrency":3)"));
  EXPECT_THAT(interlock({"jobs", "list", "--json"}),
              HasSubstr(R"("enqueued_at":"2027-01-02T15:17:56.640Z")"));
  EXPECT_THAT(interlock({"jobs", "list", "--set", "busy"}),
              AllOf(HasSubstr("b1"), HasSubstr("vm:1213:a76f")));
  EXPECT_THAT(interlock({"jobs", "list", "--set", "retry"}),
              AllOf(HasSubstr(R"([9007199254740993,1.0,"[FILTERED]")"), HasSubstr("card déclinée"),
                    Not(HasSubstr("é/ü"))));
  EXPECT_THAT(interlock({"jobs", "show", "r1", "--reveal"}),
              HasSubstr(R"({"a":[],"b":{}},"é/ü",null])"));
  EXPECT_THAT(interlock({"pause", "SlowJob"}), HasSubstr("obeys none of this: vm:1213:a76f"));
  EXPECT_THAT(interlock.attempt({"jobs", "cancel", "b1"}), FailsWith(1, "cannot cancel"));

  EXPECT_EQ(interlock({"jobs", "retry", "--set", "retry", "--yes"}), "Enqueued 1 job.");
  EXPECT_THAT(redis.call("RPOP", "queue:default").text,
              AllOf(HasSubstr(R"([9007199254740993,1.0,{"a":[],"b":{}},"é/ü",null])"),
                    HasSubstr(R"("retry_count":-1)")));
}

TEST_F(Operating, UnreadableJobsListAndExportsKeepEveryByte) {
  redis.call("ZADD", "dead", "1798903076.9315426",
             R"({ "class":"A\u001b[2J", "args":[1.0, "\/"] })", 2, "{\"class\":\"secret\n", "inf",
             "\xff\xfe");
  const Words before = redis.strings("ZRANGE", "dead", 0, -1, "WITHSCORES");
  EXPECT_THAT(interlock({"jobs", "list", "--set", "dead"}),
              AllOf(HasSubstr("(unreadable)"), Not(HasSubstr("secret")), Not(HasSubstr("\x1b"))));
  const std::string file = interlock({"jobs", "export", "--set", "dead"});
  EXPECT_EQ(interlock({"jobs", "delete", "--set", "dead", "--yes"}), "Deleted 3 jobs.");
  EXPECT_THAT(interlock.attempt({"jobs", "import", "-", "--yes"}, file + "\n\nnonsense"),
              FailsWith(2, "line 5"));
  EXPECT_EQ(size_of("dead"), 0);
  EXPECT_EQ(interlock({"jobs", "import", "-", "--yes"}, "\xEF\xBB\xBF" + file + "\r\n\r\n"),
            "Imported 3 jobs.");
  EXPECT_EQ(redis.strings("ZRANGE", "dead", 0, -1, "WITHSCORES"), before);
}

}  // namespace
}  // namespace interlock::test
