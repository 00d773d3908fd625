// `lease`: single leases, commands run under one, and a move with real processes contending.

#include <algorithm>
#include <array>
#include <csignal>
#include <iterator>
#include <random>
#include <set>
#include <sstream>

#include "cli/console.hpp"
#include "lease/phase.hpp"
#include "support/redis_topologies.hpp"

namespace interlock::test {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;

struct LeaseCommands : ::testing::Test {
  LeaseCommands() { interlock.environment["REDIS_URL"] = redis.url(); }

  RedisServer redis;
  Console interlock;
};

TEST_F(LeaseCommands, ObtainRenewListAndCancel) {
  const std::string uuid = interlock({"lease", "obtain", "deploy", "--ttl", "10m"});
  EXPECT_EQ(redis.call("GET", "gitlab:exclusive_lease:deploy").text, uuid);
  EXPECT_THAT(interlock.attempt({"lease", "obtain", "deploy", "--wait", "50ms"}),
              FailsWith(1, "\"deploy\" is held"));
  redis.call("EXPIRE", "gitlab:exclusive_lease:deploy", 100);
  interlock({"lease", "renew", "deploy", uuid});
  EXPECT_GT(redis.call("TTL", "gitlab:exclusive_lease:deploy").integer, 400);

  redis.call("SET", "gitlab:exclusive_lease:\x1b[2J", "plain");
  const std::string table = interlock({"lease", "list"});
  EXPECT_THAT(table, ContainsRegex("deploy +" + uuid + " +[0-9.]+m?s"));
  EXPECT_EQ(table.find('\x1b'), std::string::npos);
  EXPECT_THAT(interlock({"lease", "list", "--json"}),
              HasSubstr(R"("holder":"plain","age_s":null)"));

  EXPECT_THAT(interlock.attempt({"lease", "cancel", "deploy", "other"}), FailsWith(1, "not held"));
  interlock({"lease", "cancel", "deploy", uuid});
  EXPECT_THAT(interlock.attempt({"lease", "renew", "deploy", uuid}), FailsWith(1, "not held"));
  EXPECT_THAT(interlock.attempt({"lease", "obtain", "a", "--ttl", "0"}),
              FailsWith(2, "time to live"));

  interlock.configure("lease_prefix: 'app:'\n");
  EXPECT_THAT(interlock({"lease", "obtain", "a", "--json"}), HasSubstr("fencing_token"));
  EXPECT_EQ(redis.call("EXISTS", "app:a").integer, 1);
}

TEST_F(LeaseCommands, RunPassesOnInputStatusAndSignals) {
  const auto result = interlock.attempt(
      {"lease", "run", "a", "--", "sh", "-c", "cat; echo $INTERLOCK_LEASE_KEY; exit 7"}, "key ");
  EXPECT_EQ(result.code, 7);
  EXPECT_EQ(result.output, "key a\n");
  EXPECT_THAT(interlock.attempt({"lease", "run", "a"}), FailsWith(2, "command is missing"));
  EXPECT_THAT(interlock.attempt({"lease", "run", "a", "--", "./none"}), FailsWith(1, "cannot run"));

  Program holder{interlock.command({"lease", "run", "a", "--", "sh", "-c", "echo up; sleep 600"})};
  ASSERT_EVENTUALLY(holder.printed("up"));
  EXPECT_THAT(interlock.attempt({"lease", "run", "a", "--", "true"}), FailsWith(1, "is held"));
  Program next{interlock.command({"lease", "run", "a", "--wait", "50s", "--", "true"})};
  holder.signal(SIGTERM);
  EXPECT_EQ(holder.wait().code, 128 + SIGTERM);
  EXPECT_TRUE(next.wait().success());
}

TEST_F(LeaseCommands, RunStopsEvenAStubbornCommandWhenTheLeaseIsLost) {
  interlock.environment["REDIS_URL"] += "?timeout=2s";
  for (const bool taken_away : {true, false}) {
    Program holder{interlock.command({"lease", "run", taken_away ? "a" : "b", "--ttl", "3s", "--",
                                      "sh", "-c", "trap '' TERM; echo up; sleep 600"})};
    ASSERT_EVENTUALLY(holder.printed("up"));
    if (taken_away) {
      redis.call("DEL", "gitlab:exclusive_lease:a");
    } else {
      redis.stop();
    }
    EXPECT_EQ(holder.wait().code, 1);
    EXPECT_THAT(holder.errors(), HasSubstr("was lost"));
  }
}

TEST_F(LeaseCommands, TheExampleHoldsALease) {
  EXPECT_THAT(output_of({.argv = {INTERLOCK_BINARY_DIR "/examples/example_lease", redis.url()}}),
              HasSubstr("batch 3 under token"));
  EXPECT_EQ(interlock({"lease", "list", "--json"}), "[]");
}

TEST_F(LeaseCommands, MoveAndRetireTheOldStore) {
  EXPECT_THAT(interlock({"lease", "phase"}), HasSubstr("LEASE_REDIS_URL is not set"));
  EXPECT_THAT(interlock.attempt({"lease", "phase", "4"}), FailsWith(2, "from 1 to 3"));
  RedisServer new_redis;
  interlock.environment["LEASE_REDIS_URL"] = new_redis.url();
  const std::string early = interlock({"lease", "obtain", "early", "--ttl", "10m"});
  EXPECT_THAT(interlock.attempt({"lease", "retire", "--yes"}), FailsWith(1, "only in phase 3"));

  new_redis.stop();
  EXPECT_THAT(interlock.attempt({"lease", "phase", "2"}), FailsWith(1, "cannot reach"));
  EXPECT_THAT(interlock({"lease", "phase", "1"}), HasSubstr("cannot reach"));
  new_redis.start();

  interlock({"lease", "phase", "3", "--reason", "to the new Redis"});
  interlock({"lease", "obtain", "late", "--ttl", "10m"});
  EXPECT_THAT(interlock({"lease", "phase", "--json"}),
              AllOf(HasSubstr(R"("phase":3,"marker":"moving")"), HasSubstr(R"("old_leases":1)"),
                    HasSubstr(R"("new_leases":1)")));
  EXPECT_THAT(interlock.attempt({"lease", "retire"}), FailsWith(1, "--yes"));
  EXPECT_THAT(interlock.attempt({"lease", "retire", "--yes"}), FailsWith(1, "holds \"early\""));
  EXPECT_THAT(interlock.attempt({"lease", "phase", "1"}), FailsWith(1, "cannot go back"));
  Program retirement{interlock.command({"lease", "retire", "--wait", "2m", "--yes"})};
  interlock({"lease", "cancel", "early", early});
  EXPECT_TRUE(retirement.wait().success());
  EXPECT_THAT(interlock({"audit"}), AllOf(HasSubstr("to the new Redis"), HasSubstr("retired")));

  redis.stop();
  interlock({"lease", "obtain", "early"});
  EXPECT_THAT(interlock.attempt({"lease", "obtain", "late"}), FailsWith(1, "is held"));
  EXPECT_THAT(interlock({"lease", "phase"}), HasSubstr("retired"));
}

// Each holder writes its token all the while. Had two overlapped, the tokens would be out of order.
TEST_F(LeaseCommands, ProcessesNeverOverlapThroughPhasesReshardingsAndKills) {
  RedisCluster cluster;
  interlock.environment["LEASE_REDIS_URL"] = cluster.url();
  const ChildOptions contend = interlock.command(
      {"lease", "run", "a", "--ttl", "1s", "--wait", "1m", "--", "sh", "-c",
       "for _ in 1 2 3; do echo $INTERLOCK_LEASE_TOKEN >>tokens; sleep 0.01; done"});
  const auto tokens = [&] {
    std::istringstream lines{interlock.folder.read("tokens")};
    return std::vector<std::int64_t>{std::istream_iterator<std::int64_t>{lines}, {}};
  };
  const auto holder_count = [&] {
    const std::vector<std::int64_t> all = tokens();
    return std::set(all.begin(), all.end()).size();
  };

  std::array<std::optional<Program>, 4> contenders;
  flags::FlagStore flags{redis.database()};
  std::mt19937 random{4};
  for (std::size_t round = 1; round <= 40; ++round) {
    lease::set_phase(flags, static_cast<lease::Phase>(1 + (random() % 3)));
    const std::size_t wanted = holder_count() + 2;
    ASSERT_TRUE(eventually([&] {
      for (std::optional<Program>& each : contenders) {
        if (!each || !each->running()) each.emplace(contend);
      }
      return holder_count() >= wanted;
    }));
    if (round % 3 == 0) cluster.move_slot("gitlab:exclusive_lease:a");
    if (round % 10 != 0) continue;
    for (std::optional<Program>& each : contenders) {
      if (each->running()) each->signal(SIGKILL);
    }
  }
  EXPECT_TRUE(std::ranges::is_sorted(tokens())) << interlock.folder.read("tokens");
}

}  // namespace
}  // namespace interlock::test
