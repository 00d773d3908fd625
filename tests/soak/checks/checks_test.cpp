// Each check passes on sound records, and fails on records of what it is there to find.

#include "soak/checks/checks.hpp"

#include <gmock/gmock.h>

namespace interlock::soak {
namespace {

using namespace std::chrono_literals;
using Answer = Push::Answer;
using Result = Run::Result;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::StartsWith;

SteadyTime at(double seconds) {
  return SteadyTime{from_seconds(seconds)};
}

/// The records of a small run in which nothing went wrong.
class SoakChecks : public ::testing::Test {
 protected:
  SoakChecks() {
    for (const Kind kind : {Kind::plain, Kind::scheduled, Kind::unique, Kind::limited}) {
      run(push(kind), 0, 2, 2.1);
    }
    push(Kind::unique, Answer::duplicate);
    evidence.censuses = {{{at(1.58), at(1.6)}, {{0}, {1}, {2}, {3}}}, {{at(99), at(99)}, {}}};
  }

  /// At 1 s.
  JobId push(Kind kind, Answer answer = Answer::confirmed) {
    pushes.push_back({at(1), at(1.55), 0, kind, answer, Push::bit(Exit::done)});
    return static_cast<JobId>(pushes.size() - 1);
  }
  soak::Run& run(JobId job, ProcessId process, double begin, double end,
                 Result result = Result::done) {
    return runs.emplace_back(soak::Run{job, process, 1, at(begin), at(end), result});
  }
  void fault(FaultKind kind, std::optional<ProcessId> process, double begin, double end) {
    evidence.faults.push_back({kind, process, {at(begin), at(end)}, at(end)});
  }

  /// The claims of the checks that fail.
  std::vector<std::string> failures() {
    evidence.pushes = pushes;
    evidence.runs = runs;
    evidence.holds = holds;
    evidence.ticks = ticks;
    std::vector<std::string> claims;
    for (const Verdict& verdict : check_everything(evidence)) {
      if (!verdict.passed()) claims.push_back(verdict.claim);
    }
    return claims;
  }

  std::vector<Push> pushes;
  std::vector<soak::Run> runs;
  std::vector<Hold> holds{
      {0, 0, 1, at(1), at(2)}, {0, 1, 2, at(2), at(3)}, {1, 0, 1, at(1), at(3)}};
  std::vector<Tick> ticks{{100, 1, at(1)}, {101, 2, at(2)}};
  Evidence evidence{.lives = {{at(98), false, {.endings = 4}, {.endings = 4}}, {at(98)}},
                    .migrations = {{at(10), at(11)}},
                    .audits = {audit_rows("sales", {1, 2}, {3, 2, 1}, {1, 2, 3, 4})},
                    .claims = {.rows = {{"a", 1, 1}}, .claimed = {{"a", 1, 1}}},
                    .footprints = std::vector<Footprint>(8, {10'000, 50}),
                    .keys = {"queues", "stat:processed"}};
};

#define EXPECT_ONLY_FAILURE(claim) EXPECT_THAT(failures(), ElementsAre(StartsWith(claim)))
#define EXPECT_NO_FAILURE() EXPECT_THAT(failures(), IsEmpty())

TEST_F(SoakChecks, SoundRecordsPassAndEmptyOnesDoNot) {
  EXPECT_NO_FAILURE();
  for (const Verdict& verdict : check_everything({}))
    EXPECT_FALSE(verdict.passed()) << verdict.claim;
}

TEST_F(SoakChecks, OnlyAFailoverMayLoseAJobAndOnlyAnUnconfirmedOne) {
  const JobId job = push(Kind::plain, Answer::unconfirmed);
  EXPECT_ONLY_FAILURE("1. Every accepted job ends");
  fault(FaultKind::failover, {}, 0.5, 1.2);
  EXPECT_NO_FAILURE();
  pushes[job].answer = Answer::confirmed;
  EXPECT_THAT(failures(), ElementsAre(StartsWith("1. Every"), StartsWith("1. A job is in")));
}

TEST_F(SoakChecks, ARefusedJobMustNotRunAndOnlyADroppableOneMayBeDropped) {
  const JobId job = push(Kind::plain, Answer::unknown);
  EXPECT_NO_FAILURE();
  pushes[job].logged_exits = Push::bit(Exit::dropped);
  EXPECT_ONLY_FAILURE("1. Every accepted job ends");
  pushes[job] = pushes[0];
  pushes[job].answer = Answer::refused;
  run(job, 0, 3, 4);
  EXPECT_ONLY_FAILURE("1. Every accepted job ends");
}

TEST_F(SoakChecks, AJobInTwoPlacesOrInNoneIsFound) {
  evidence.censuses[0].jobs = {{0}, {1}, {2}, {3}, {3}};
  EXPECT_ONLY_FAILURE("1. A job is in exactly one place");
  evidence.censuses[0].jobs = {{0}, {1}, {2}};
  EXPECT_ONLY_FAILURE("1. A job is in exactly one place");
}

TEST_F(SoakChecks, ARepeatNeedsTheRightFaultOnTheRightServerAtTheRightTime) {
  run(0, 1, 20, 21);
  fault(FaultKind::kill, 1, 2.2, 2.2);
  fault(FaultKind::kill, 0, 5, 5);
  fault(FaultKind::clock_skew, 0, 1, 6);
  EXPECT_ONLY_FAILURE("1. Only a job in flight");
  // It excuses nothing itself, but it has kept the outcome from Redis until the kill.
  fault(FaultKind::redis_restart, {}, 2.2, 4.9);
  EXPECT_NO_FAILURE();
  evidence.faults[1].process = 1;
  EXPECT_ONLY_FAILURE("1. Only a job in flight");
}

TEST_F(SoakChecks, AJobThatHasEndedMustNotComeBackAsAnotherAttempt) {
  run(0, 1, 1.7, 1.8, Result::interrupted);
  EXPECT_NO_FAILURE();
  run(0, 1, 20, 21).attempt = 2;
  EXPECT_ONLY_FAILURE("1. Only a job in flight");
  // A rerun may fail, and be retried.
  fault(FaultKind::kill, 0, 2.2, 2.2);
  run(0, 1, 15, 16, Result::failed);
  EXPECT_NO_FAILURE();
}

TEST_F(SoakChecks, AnExitThatIsNotLoggedOrNotCountedIsFound) {
  pushes[0].logged_exits = 0;
  EXPECT_ONLY_FAILURE("2. Every exit is logged");
  fault(FaultKind::kill, 0, 2.2, 2.2);
  EXPECT_NO_FAILURE();
  evidence.lives[0].logged.dropped = 1;
  EXPECT_ONLY_FAILURE("2. The metrics count");
}

TEST_F(SoakChecks, ChangedBytesAreFound) {
  EXPECT_NE(digest_of("[1.10]", "1"), digest_of("[1.1]", "1"));
  EXPECT_NE(digest_of("[1.10]", "1"), digest_of("[1.10]", ""));
  runs[0].digest = 1;
  EXPECT_ONLY_FAILURE("3.");
  runs[0].digest = 0;
  evidence.censuses[0].jobs[0].digest = 1;
  EXPECT_ONLY_FAILURE("3.");
}

TEST_F(SoakChecks, NoFaultExcusesTwoHoldersOrAnOlderToken) {
  fault(FaultKind::failover, {}, 0, 9);
  holds[1].begin = at(1.999);
  EXPECT_ONLY_FAILURE("4.");
  holds[1] = {0, 1, 1, at(2), at(3)};
  EXPECT_ONLY_FAILURE("4.");
}

TEST_F(SoakChecks, OnlyAFrozenWriterMayMeetAMigration) {
  run(push(Kind::writer, Answer::unknown), 1, 9, 10.1);
  fault(FaultKind::cut, 1, 9.5, 12);
  EXPECT_ONLY_FAILURE("5.");
  fault(FaultKind::freeze, 1, 9.5, 10);
  EXPECT_NO_FAILURE();
}

TEST_F(SoakChecks, RowsThatAreMissingDoubledOrUncommittedAreFound) {
  for (const std::vector<std::int64_t>& found : {std::vector{1L}, {1, 2, 2}, {1, 2, 9}}) {
    evidence.audits = {audit_rows("sales", {1, 2}, found, {1, 2, 3})};
    EXPECT_ONLY_FAILURE("6.");
  }
}

TEST_F(SoakChecks, ClaimsThatDifferFromTheRowsAreFound) {
  const CellValue route{"a", 1, 1};
  const CellValue redirect_elsewhere{"a", 3, 2};
  for (const Claims& claims : {Claims{{route}, {}},
                               {{route}, {route, {"b", 1, 1}}},
                               {{route}, {{"a", 1, 1, 7}}},
                               {{route, {"a", 1, 2}}, {route}},
                               {{route, redirect_elsewhere}, {route, redirect_elsewhere}},
                               {{route}, {route}, 1}}) {
    evidence.claims = claims;
    EXPECT_ONLY_FAILURE("7.");
  }
  evidence.claims = {{route, redirect_elsewhere}, {route}};
  EXPECT_NO_FAILURE();
}

TEST_F(SoakChecks, AnEarlyJobIsFound) {
  runs[1].begin = at(1.65);
  EXPECT_ONLY_FAILURE("No scheduled job");
}

TEST_F(SoakChecks, ADuplicateOfAJobThatHadStartedIsFound) {
  pushes[4].sent = at(2.05);
  EXPECT_ONLY_FAILURE("A job that is turned away");
}

TEST_F(SoakChecks, OneRunOverTheLimitIsFound) {
  run(push(Kind::limited, Answer::unknown), 1, 2, 3);
  EXPECT_NO_FAILURE();
  run(push(Kind::limited, Answer::unknown), 1, 2.05, 3);
  EXPECT_ONLY_FAILURE("A concurrency limit");
}

TEST_F(SoakChecks, TwoJobsForOneTickAreFound) {
  ticks.push_back({101, 3, at(2)});
  EXPECT_ONLY_FAILURE("Cron");
}

TEST_F(SoakChecks, AStrayKeyOrJobIsFound) {
  evidence.keys.emplace_back("interlock:held:host:1:abc");
  EXPECT_ONLY_FAILURE("Nothing is left behind");
  evidence.keys.pop_back();
  evidence.censuses[1].jobs = {{0}};
  EXPECT_ONLY_FAILURE("Nothing is left behind");
}

TEST_F(SoakChecks, GrowingMemoryOrDescriptorsAreFound) {
  evidence.footprints[6] = evidence.footprints[7] = {16'000, 50};
  EXPECT_ONLY_FAILURE("A server's memory");
  evidence.footprints[6] = evidence.footprints[7] = {10'000, 90};
  EXPECT_ONLY_FAILURE("A server's memory");
}

}  // namespace
}  // namespace interlock::soak
