#include <csignal>
#include <future>
#include <system_error>

#include <fmt/format.h>
#include <sys/resource.h>

#include "cli/console.hpp"
#include "server/execute/shortage_queue.hpp"
#include "support/processes.hpp"
#include "support/redis_server.hpp"

namespace interlock::test {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;

struct Commands : ::testing::Test {
  Commands() { interlock.environment["REDIS_URL"] = redis.url(); }

  /// The worker `Job` runs this script.
  void define(std::string_view script, std::string_view options = "") const {
    interlock.folder.write("job.sh", script);
    interlock.configure(fmt::format("workers: {{Job: {{command: [sh, job.sh], {}}}}}", options));
  }
  std::string file(std::string_view name) const { return interlock.folder.read(name); }
  bool wrote(std::string_view name) const { return file(name).ends_with('\n'); }
  std::int64_t dead() { return redis.call("ZCARD", "dead").integer; }

  /// A server whose limits of descriptors are `SOFT:HARD`.
  Program serve_within(std::string_view limits, const std::string& threads) const {
    ChildOptions options = interlock.command({"run", "--listen", "off", "-c", threads});
    options.argv.insert(options.argv.begin(), {"prlimit", fmt::format("--nofile={}", limits)});
    return Program{options};
  }

  void enqueue(int count) const {
    std::string jobs;
    for (int job = 0; job < count; ++job)
      jobs += R"({"class":"Job","args":[],"retry":0})"
              "\n";
    interlock({"jobs", "import", "-", "--yes"}, jobs);
  }

  RedisServer redis;
  Console interlock;
};

int occurrences(std::string_view text, std::string_view part) {
  int count = 0;
  for (auto at = text.find(part); at != text.npos; at = text.find(part, at + 1)) ++count;
  return count;
}

constexpr const char* exits_zero_on_term =
    "trap 'exit 0' TERM; sleep 600 & echo $PPID > ready; wait";

TEST_F(Commands, OneThatExitsZeroAtTheShutdownDeadlineGoesBackToItsQueue) {
  define(exits_zero_on_term);
  const auto server = interlock.serve({"--timeout", "0s"});
  const std::string jid = interlock({"enqueue", "Job"});
  ASSERT_EVENTUALLY(wrote("ready"));
  server->signal(SIGTERM);
  EXPECT_TRUE(server->wait().success());
  EXPECT_THAT(server->output(), HasSubstr(jid + ": interrupted"));
  EXPECT_THAT(interlock({"jobs", "list"}), HasSubstr(jid));
}

TEST_F(Commands, OneThatExitsZeroAtItsTimeoutHasTimedOut) {
  define(exits_zero_on_term, "timeout: 1s, retry: 0");
  const auto server = interlock.serve();
  interlock({"enqueue", "Job"});
  ASSERT_EVENTUALLY(dead() == 1 || server->printed(": done"));
  EXPECT_THAT(interlock({"jobs", "list", "--set", "dead"}), HasSubstr("TimedOut"));
}

TEST_F(Commands, OneThatExitsZeroWhenCancelledIsCancelled) {
  define(exits_zero_on_term);
  const auto server = interlock.serve();
  const std::string jid = interlock({"enqueue", "Job"});
  ASSERT_EVENTUALLY(wrote("ready"));
  interlock({"jobs", "cancel", jid});
  ASSERT_EVENTUALLY(server->printed(" sec"));
  EXPECT_THAT(server->output(), HasSubstr(jid + ": cancelled"));
}

TEST_F(Commands, OneThatExitsZeroWhenEveryProcessGetsTermGoesBackToItsQueue) {
  define(exits_zero_on_term);
  const auto server = interlock.serve();
  const std::string jid = interlock({"enqueue", "Job"});
  ASSERT_EVENTUALLY(wrote("ready"));
  server->signal(SIGTERM);
  ASSERT_EVENTUALLY(server->printed("shutting down"));
  // The id of the command's parent is also that of its group.
  const pid_t subreaper = std::stoi(file("ready"));
  ASSERT_NE(subreaper, server->pid());
  ::kill(subreaper, SIGTERM);
  ::kill(-subreaper, SIGTERM);
  server->wait();
  EXPECT_THAT(interlock({"jobs", "list"}), HasSubstr(jid));
}

TEST_F(Commands, ATimeoutReachesAnotherProcessGroup) {
  define("exec timeout 600 sh -c 'echo $$ > sleeper; exec sleep 600'", "timeout: 2s, retry: 0");
  const auto server = interlock.serve();
  interlock({"enqueue", "Job"});
  ASSERT_EVENTUALLY(dead() == 1);
  EXPECT_TRUE(!wrote("sleeper") || has_ended(file("sleeper")));
}

TEST_F(Commands, ADaemonGetsTermAndTheJobLastsUntilItHasTidiedUp) {
  define(R"(setsid --fork sh -c '
    trap "echo > got_term; until [ -e go ]; do sleep 0.02; done; echo tidied; exit" TERM
    sleep 600 & echo > ready; wait'
    exec sleep 600)",
         "kill_after: 5m");
  const auto server = interlock.serve();
  const std::string jid = interlock({"enqueue", "Job"});
  ASSERT_EVENTUALLY(wrote("ready"));
  interlock({"jobs", "cancel", jid});
  ASSERT_EVENTUALLY(wrote("got_term"));
  EXPECT_THAT(interlock({"jobs", "list", "--set", "busy"}), HasSubstr(jid));
  interlock.folder.write("go", "");
  ASSERT_EVENTUALLY(server->printed(jid + ": cancelled"));
  EXPECT_LT(server->output().find(": tidied"), server->output().find(": cancelled"));
}

TEST_F(Commands, ADaemonEndsWithItsJobAndWithAKilledServer) {
  define(R"(setsid --fork sh -c 'echo $$ > $INTERLOCK_JID; exec sleep 600'
    until [ -s $INTERLOCK_JID ] && [ -e $INTERLOCK_JID.go ]; do sleep 0.02; done)");
  const auto server = interlock.serve();
  const std::string finished = interlock({"enqueue", "Job"});
  const std::string orphaned = interlock({"enqueue", "Job"});
  interlock.folder.write(finished + ".go", "");
  ASSERT_EVENTUALLY(server->printed(finished + ": done") && wrote(orphaned));
  EXPECT_TRUE(has_ended(file(finished)));
  EXPECT_FALSE(has_ended(file(orphaned)));
  server->signal(SIGKILL);
  ASSERT_EVENTUALLY(has_ended(file(orphaned)));
}

TEST_F(Commands, TheServerRaisesItsLimitOfDescriptorsButNotTheirs) {
  define("echo limit $(ulimit -Sn)");
  const Program server = serve_within("100:900", "1");
  enqueue(1);
  ASSERT_EVENTUALLY(server.printed(": done"));
  EXPECT_THAT(server.output(), HasSubstr(": limit 100"));
  rlimit limit{};
  ::prlimit(server.pid(), RLIMIT_NOFILE, nullptr, &limit);
  EXPECT_EQ(limit.rlim_cur, 900);
}

TEST_F(Commands, TheyWaitForDescriptorsAndLeaveSomeToTheServer) {
  define("flock --shared gate true");
  const ChildOptions close_gate{.argv = {"flock", "gate", "sh", "-c", "echo > closed; sleep 600"},
                                .directory = interlock.directory};
  std::optional<ChildProcess> gate{std::in_place, close_gate};
  ASSERT_EVENTUALLY(wrote("closed"));
  enqueue(120);
  const Program server = serve_within("96:96", "60");
  ASSERT_EVENTUALLY(occurrences(server.output(), ": start") >= 60);

  redis.database().call(redis::Command{"CLIENT", "KILL", "TYPE", "normal"});
  interlock({"processes", "quiet", "--all", "--yes"});
  ASSERT_EVENTUALLY(server.printed("quiet: taking no more jobs"));
  gate.reset();
  ASSERT_EVENTUALLY(occurrences(server.output(), " sec\"") >= 60);
  EXPECT_EQ(occurrences(server.output(), ": fail"), 0);
  EXPECT_GT(occurrences(server.output(), ": done"), 0);
}

TEST_F(Commands, WaitingForDescriptorsDoesNotCountTowardTheTimeout) {
  define("true", "timeout: 2s");
  const Program server = serve_within("96:96", "2");
  // Until it has run a job, it is still opening descriptors of its own.
  interlock({"enqueue", "Job"});
  ASSERT_EVENTUALLY(server.printed(": done"));
  rlimit limit{.rlim_cur = 12, .rlim_max = 96};
  ::prlimit(server.pid(), RLIMIT_NOFILE, &limit, nullptr);
  enqueue(1);
  const SteadyTime past_timeout = steady_now() + 3s;
  ASSERT_EVENTUALLY(steady_now() > past_timeout);
  EXPECT_EQ(occurrences(server.output(), ": done"), 1);
  limit.rlim_cur = 96;
  ::prlimit(server.pid(), RLIMIT_NOFILE, &limit, nullptr);
  ASSERT_EVENTUALLY(occurrences(server.output(), ": done") == 2 || dead() > 0);
  EXPECT_EQ(dead(), 0);
}

void lack_descriptors() {
  throw std::system_error{EMFILE, std::generic_category()};
}

TEST(ShortageQueue, ThrowsTheShortageAtTheDeadline) {
  server::ShortageQueue queue;
  EXPECT_THROW(queue.retry(lack_descriptors, [] {}, steady_now() + 100ms, {}), std::system_error);
}

TEST(ShortageQueue, ANewcomerWaitsUntilTheEarlierWaiterIsStopped) {
  server::ShortageQueue queue;
  std::stop_source stop;
  std::atomic<int> attempts = 0;
  auto earlier = std::async(std::launch::async, [&] {
    const auto attempt = [&] {
      ++attempts;
      lack_descriptors();
    };
    return queue.retry(attempt, [] {}, steady_now() + 1min, stop.get_token());
  });
  ASSERT_EVENTUALLY(attempts >= 2);
  EXPECT_TRUE(queue.retry([&] { EXPECT_TRUE(stop.stop_requested()); }, [&] { stop.request_stop(); },
                          steady_now() + 1min, {}));
  EXPECT_FALSE(earlier.get());
}

}  // namespace
}  // namespace interlock::test
