// Who is blamed when a process dies.

#include "store/inflight/crashes.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "cli/console.hpp"
#include "server/maintenance/recovery.hpp"
#include "store/inflight/exchange.hpp"
#include "store/processes.hpp"
#include "support/engine.hpp"
#include "support/eventually.hpp"
#include "support/victim.hpp"

namespace interlock::test {
namespace {

using namespace std::chrono_literals;
using ::testing::AllOf;
using ::testing::Each;
using ::testing::HasSubstr;

struct Crashes : Engine {
  std::int64_t size_of(std::string_view set) { return redis.call("SCARD", set).integer; }

  /// Those that their server has put on record.
  std::size_t known_to_have_started() {
    std::size_t count = 0;
    for (const std::string& owner : store::all_owners(partition)) {
      count += store::read_ownership(partition, owner).evidence.started.size();
    }
    return count;
  }

  /// As another server would, but without running the jobs.
  void recover_all() {
    for (const store::Partition* each : {&store.home(), &partition}) {
      for (const std::string& owner : store::all_owners(*each)) {
        store::expire_if_silent(*each, owner, 0s);
        server::recover(*each, owner);
      }
    }
  }

  /// Of the jobs in the queue, by their argument.
  std::map<std::string, std::string> deaths() {
    std::map<std::string, std::string> found;
    for (const std::string& job : queued())
      found[field(job, "args")] = field(job, "interrupted_count");
    return found;
  }

  void kill_under(std::size_t jobs) {
    redis.call("DEL", "started");
    Victim victim{redis};
    ASSERT_EVENTUALLY(size_of("started") == static_cast<std::int64_t>(jobs) &&
                      known_to_have_started() == jobs);
    victim.kill();
    recover_all();
  }
};

TEST_F(Crashes, AFatalSignalBlamesItsOwnJobAndNoOther) {
  enqueue_numbers("Wait", 3);
  for (int number = 10; number < 500; ++number) enqueue("Trace", number);
  const std::string jid = enqueue("WriteThroughNull", 9).jid;
  for (int number = 500; number < 1000; ++number) enqueue("Trace", number);

  Victim victim{redis};
  EXPECT_FALSE(victim.wait().success());
  EXPECT_THAT(victim.output(),
              AllOf(HasSubstr("WriteThroughNull JID-" + jid + ": crashed the process with SIGSEGV"),
                    HasSubstr("write_through_null")));
  recover_all();
  std::map<std::string, std::string> blamed = deaths();
  EXPECT_TRUE(blamed.contains("[0]"));
  std::erase_if(blamed, [](const auto& job) { return job.second.empty(); });
  EXPECT_EQ(blamed, (std::map<std::string, std::string>{{"[9]", "1"}}));
}

TEST_F(Crashes, TheThirdCrashBuriesTheJobWithItsSignalAndStack) {
  enqueue_numbers("Wait", 5);
  enqueue("Overflow", 9);
  for (int crash = 1; crash <= 3; ++crash) {
    EXPECT_FALSE(Victim{redis}.wait().success());
    recover_all();
  }
  redis.call("SET", "go", 1);
  const Victim survivor{redis};
  ASSERT_EVENTUALLY(members("dead").size() == 1 && size_of("finished") == 5 && nothing_in_flight());
  const std::string dead = members("dead")[0];
  EXPECT_EQ(field(dead, "error_class"), R"("interlock::Crashed")");
  EXPECT_THAT(field(dead, "error_message"), HasSubstr("SIGSEGV"));
  const std::string decode =
      "puts JSON.parse(Zlib.inflate(JSON.parse($stdin.read)['error_backtrace'].unpack1('m')))";
  EXPECT_THAT(output_of({.argv = {"ruby", "-rjson", "-rzlib", "-e", decode}}, dead),
              HasSubstr("overflow_the_stack"));
  Console interlock;
  interlock.environment["REDIS_URL"] = redis.url();
  EXPECT_THAT(interlock({"jobs", "show", std::string{job::Payload{dead}.jid()}}),
              HasSubstr("overflow_the_stack"));
}

TEST_F(Crashes, AStackThatCannotBeReadStillBlamesItsJob) {
  enqueue("CallGarbage", 0);
  Victim victim{redis};
  EXPECT_FALSE(victim.wait().success());
  EXPECT_THAT(victim.output(), HasSubstr("crashed the process with SIGSEGV"));
  recover_all();
  EXPECT_EQ(field(queued().at(0), "crash_count"), "1");
}

TEST_F(Crashes, ATrapIsACrashToo) {
  enqueue("Trap", 0);
  EXPECT_EQ(Victim{redis}.wait().signal, SIGTRAP);
  recover_all();
  EXPECT_EQ(field(queued().at(0), "crash_signal"), R"("SIGTRAP")");
}

TEST_F(Crashes, AHookThatCrashesCannotKeepAJobFromDead) {
  enqueue("CrashInHook", 0);
  for (int crash = 1; crash <= 4; ++crash) {
    EXPECT_EQ(Victim{redis}.wait().signal, SIGABRT);
    recover_all();
  }
  const Victim survivor{redis};
  ASSERT_EVENTUALLY(members("dead").size() == 1 && nothing_in_flight());
}

TEST_F(Crashes, AFatalSignalFromOutsideIsNoJobsCrash) {
  enqueue("Wait", 0);
  Victim victim{redis};
  ASSERT_EVENTUALLY(size_of("started") == 1);
  victim.signal(SIGABRT);
  EXPECT_EQ(victim.wait().signal, SIGABRT);
  EXPECT_THAT(victim.output(), HasSubstr("outside any job"));
  recover_all();
  EXPECT_EQ(field(queued().at(0), "crash_count"), "");
}

TEST_F(Crashes, AClassWhoseJobsKeepCrashingIsPausedAndTheRestRun) {
  enqueue_numbers("Abort", 1000);
  for (int number = 1000; number < 1010; ++number) enqueue("Trace", number);
  for (int crash = 1; crash <= 5; ++crash) {
    EXPECT_EQ(Victim{redis}.wait().signal, SIGABRT);
    recover_all();
  }
  const Victim survivor{redis};
  ASSERT_EVENTUALLY(size_of("finished") == 10 && parked() == 1000);
  Console interlock;
  interlock.environment["REDIS_URL"] = redis.url();
  EXPECT_THAT(interlock({"why", "Abort"}), HasSubstr("5 of its jobs crashed a server"));
}

TEST_F(Crashes, AKillCastsDoubtOnlyOnJobsThatHadStarted) {
  enqueue_numbers("Trace", 4);
  redis.call("ZADD", partition.keys.owners(), 1, "ghost");
  std::int64_t number = 0;
  store::Exchange exchange{partition, "ghost", number};
  exchange.fetch(std::vector<QueueOption>{{"default"}}, 4);
  const std::int64_t list = exchange.send().lists.at(0).number;
  store::record_state(partition, "ghost", {.running = {{list, 0}}});
  store::record_start(partition, "ghost", store::JobPosition{list, 2}, 7);
  recover_all();
  EXPECT_EQ(deaths(), (std::map<std::string, std::string>{
                          {"[0]", "1"}, {"[1]", "0"}, {"[2]", "1"}, {"[3]", "0"}}));
}

TEST_F(Crashes, FiveKillsFromOutsideBuryNoJob) {
  enqueue_numbers("Wait", 8);
  for (const std::size_t running : {8, 8, 8}) ASSERT_NO_FATAL_FAILURE(kill_under(running));
  for (int kill = 4; kill <= 5; ++kill) {
    redis.call("DEL", "started");
    Victim victim{redis};
    ASSERT_EVENTUALLY(size_of("started") > 0);
    victim.kill();
    recover_all();
  }
  redis.call("SET", "go", 1);
  const Victim survivor{redis};
  ASSERT_EVENTUALLY(size_of("finished") == 8 && nothing_in_flight());
  EXPECT_TRUE(members("dead").empty());
}

TEST_F(Crashes, AJobThatIsKilledAtOnceEveryTimeReachesDeadAndItsNeighboursDoNot) {
  enqueue_numbers("Wait", 3);
  enqueue("ExhaustMemory", 9);
  for (int life = 0; members("dead").empty(); ++life) {
    ASSERT_LT(life, 12);
    Victim victim{redis};
    // Once the others run without it, they can end.
    ASSERT_EVENTUALLY(!victim.running() || !members("dead").empty() ||
                      (victim.printed("it waits for other such jobs") &&
                       !redis.call("SET", "go", 1).is_nil() && !victim.running()));
    if (!victim.running()) recover_all();
  }
  redis.call("SET", "go", 1);
  const Victim survivor{redis};
  ASSERT_EVENTUALLY(size_of("finished") == 3 && nothing_in_flight());
  ASSERT_EQ(members("dead").size(), 1);
  EXPECT_EQ(field(members("dead")[0], "class"), R"("ExhaustMemory")");
}

TEST_F(Crashes, QuarantineStopsNoOtherWorkAndShows) {
  add("Long", {}, [&](Context&) { latch.wait(); });
  add("Short");
  for (int number = 0; number < 2; ++number)
    client.enqueue(job_for("Long", number).set("interrupted_count", 5));
  const Server& server = start();
  ASSERT_EVENTUALLY(started.size() == 1 && log.count({"it waits for other such jobs"}) == 1);
  enqueue("Short", 9);
  ASSERT_EVENTUALLY(finished.size() == 1);
  EXPECT_EQ(log.count({"in quarantine, because 5 processes died"}), 2);
  EXPECT_THAT(server.metrics(), HasSubstr("interlock_quarantined_jobs 1"));
  Console interlock;
  interlock.environment["REDIS_URL"] = redis.url();
  ASSERT_EVENTUALLY(interlock({"why", "Long"}).find("2 jobs in quarantine") != std::string::npos);
  latch.open();
  ASSERT_EVENTUALLY(finished.size() == 3);
  EXPECT_TRUE(members("retry").empty());
}

TEST_F(Crashes, SuspectsUnderALimitEachGetTheirTurn) {
  add("A", {.limit = {.concurrency = 1, .rate = Rate{20}}});
  for (int number = 0; number < 6; ++number)
    client.enqueue(job_for("A", number).set("interrupted_count", 5));
  start();
  ASSERT_EVENTUALLY(finished.size() == 6 && nothing_in_flight());
}

TEST_F(Crashes, AnAnnouncedStopBlamesNobody) {
  enqueue_numbers("Wait", 2);
  Victim victim{redis};
  ASSERT_EVENTUALLY(known_to_have_started() == 2);
  const std::string owner = store::all_owners(partition).at(0);
  store::send_signal(store, owner, "TERM");
  ASSERT_EVENTUALLY(store::read_ownership(partition, owner).evidence.orderly);
  victim.kill();
  recover_all();
  EXPECT_EQ(deaths(), (std::map<std::string, std::string>{{"[0]", ""}, {"[1]", ""}}));
}

TEST_F(Crashes, AJobInAnotherProcessIsNeverBlamed) {
  enqueue("InChild", 0);
  enqueue("Wait", 1);
  for (int kill = 1; kill <= 2; ++kill) {
    redis.call("DEL", "started");
    Victim victim{redis};
    ASSERT_EVENTUALLY(size_of("started") == 2 && known_to_have_started() == 1);
    victim.kill();
    recover_all();
  }
  EXPECT_EQ(deaths(), (std::map<std::string, std::string>{{"[0]", "0"}, {"[1]", "2"}}));
}

// Their heartbeats last an hour, so only the evidence on this host can end one.
TEST_F(Crashes, ARestartTakesBackTheJobsOfADeadPredecessorAndNotOfAFrozenOne) {
  const Victim::Patient patient;
  enqueue("Wait", 0);
  Victim frozen{redis, patient};
  ASSERT_EVENTUALLY(known_to_have_started() == 1);
  const std::string frozen_owner = store::all_owners(partition).at(0);
  store::send_signal(store, frozen_owner, "TSTP");
  ASSERT_EVENTUALLY(store::read_ownership(partition, frozen_owner).evidence.orderly);
  frozen.signal(SIGSTOP);

  enqueue("Wait", 1);
  Victim dead{redis, patient};
  ASSERT_EVENTUALLY(known_to_have_started() == 2);
  dead.kill();
  redis.call("SET", "go", 1);
  const Victim restarted{redis, patient};
  ASSERT_EVENTUALLY(size_of("finished") == 1 && store::all_owners(partition).size() == 2);
  EXPECT_THAT(redis.strings("SMEMBERS", "finished"), Each("1"));
  EXPECT_EQ(store::read_ownership(partition, frozen_owner).lists.size(), 1);
}

TEST_F(Crashes, AServerOnAnotherHostWithTheSameNameIsLeftAlone) {
  const Victim::Patient patient;
  enqueue_numbers("Wait", 20);
  Victim elsewhere{redis, patient};
  ASSERT_EVENTUALLY(known_to_have_started() == 10);
  const std::string owner = store::all_owners(partition).at(0);
  elsewhere.kill();
  redis.call("HSET", partition.keys.owned(owner), "host", "another kernel");

  Victim here{redis, patient};
  ASSERT_EVENTUALLY(known_to_have_started() == 20);
  here.kill();
  redis.call("SET", "go", 1);
  const Victim restarted{redis, patient};
  ASSERT_EVENTUALLY(size_of("finished") == 10 && store::all_owners(partition).size() == 2);
  EXPECT_FALSE(store::read_ownership(partition, owner).lists.empty());
}

}  // namespace
}  // namespace interlock::test
