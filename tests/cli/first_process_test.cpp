// A program as PID 1, in a user namespace so that no test needs root.

#include <future>

#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>

#include "cli/console.hpp"
#include "cli/orphan_reaper.hpp"
#include "support/redis_server.hpp"

namespace interlock::test {
namespace {

ChildOptions as_first_process(ChildOptions options, bool with_own_proc = true) {
  if (with_own_proc) options.argv.insert(options.argv.begin(), "--mount-proc");
  options.argv.insert(options.argv.begin(), {"unshare", "--map-root-user", "--pid", "--fork"});
  return options;
}

/// The parameter says whether /proc belongs to the new namespace, or still to the one outside.
struct FirstProcess : ::testing::TestWithParam<bool> {
  /// Runs the script as two jobs, one after the other, until the second has succeeded.
  static void run_twice(std::string_view script) {
    const RedisServer redis;
    Console interlock;
    interlock.environment["REDIS_URL"] = redis.url();
    interlock.configure("workers: {Fork: {command: [sh, fork.sh], retry: 0}}");
    interlock.folder.write("fork.sh", script);
    interlock({"enqueue", "Fork"});
    const std::string second = interlock({"enqueue", "Fork"});
    const Program server{
        as_first_process(interlock.command({"run", "-c", "1", "--listen", "off"}), GetParam())};
    ASSERT_EVENTUALLY(server.printed(second + ": done")) << server.output() << server.errors();
  }
};

// Signal 0 reaches a process until it has been reaped.
TEST_P(FirstProcess, ACommandsOrphansAreReapedAndKilled) {
  run_twice(R"(
    if [ -e daemon ]; then ! kill -0 $(cat daemon); exit; fi
    (true & echo $! > orphan)
    while kill -0 $(cat orphan); do sleep 0.02; done
    setsid sh -c 'echo $$ > daemon; exec sleep 600' &
    until [ -s daemon ]; do sleep 0.02; done)");
}

TEST_P(FirstProcess, TheServerReapsWhatAKilledSubreaperLeaves) {
  run_twice(R"(
    if [ ! -e orphan ]; then echo $$ > orphan; kill -9 $PPID; exit; fi
    while kill -0 $(cat orphan); do sleep 0.1; done)");
}

pid_t start_shell(std::string script) {
  std::string name = "sh";
  std::string flag = "-c";
  const std::array<char*, 4> words{name.data(), flag.data(), script.data(), nullptr};
  pid_t pid = 0;
  EXPECT_EQ(::posix_spawnp(&pid, name.c_str(), nullptr, nullptr, words.data(), environ), 0);
  return pid;
}

int exit_code_of(pid_t pid) {
  int status = 0;
  return ::waitpid(pid, &status, 0) == pid ? WEXITSTATUS(status) : -1;
}

TEST_P(FirstProcess, AWorkersOrphansAreReapedButNotItsChildren) {
  if (::getpid() != 1) {
    const ::testing::TestInfo& test = *::testing::UnitTest::GetInstance()->current_test_info();
    const Words again{std::filesystem::read_symlink("/proc/self/exe"),
                      fmt::format("--gtest_filter={}.{}", test.test_suite_name(), test.name())};
    EXPECT_THAT(output_of(as_first_process({again}, GetParam())),
                ::testing::HasSubstr("[  PASSED  ] 1 test"));
    return;
  }
  const Folder folder;
  const pid_t earlier_child = start_shell("exit 5");
  const cli::OrphanReaper reaper;
  std::async(std::launch::async, [&] {
    const pid_t child =
        start_shell(fmt::format("sleep 0.1 & echo $! > {}; exit 7", folder / "orphan"));
    ASSERT_EVENTUALLY(folder.read("orphan").ends_with('\n'));
    ASSERT_EVENTUALLY(::kill(std::stoi(folder.read("orphan")), 0) < 0);
    EXPECT_EQ(exit_code_of(child), 7);
  }).get();
  EXPECT_EQ(exit_code_of(earlier_child), 5);
}

INSTANTIATE_TEST_SUITE_P(OwnProc, FirstProcess, ::testing::Bool());

}  // namespace
}  // namespace interlock::test
