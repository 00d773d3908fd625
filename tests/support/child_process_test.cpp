#include "support/child_process.hpp"

#include <csignal>

#include <gmock/gmock.h>

#include <interlock/errors.hpp>

#include "support/eventually.hpp"
#include "support/folder.hpp"
#include "support/matchers.hpp"
#include "support/processes.hpp"
#include "support/program.hpp"

namespace interlock::test {
namespace {

using namespace std::chrono_literals;

struct Descendants : ::testing::Test {
  ChildOptions shell(std::string script) const {
    return {.argv = {"sh", "-c", std::move(script)}, .directory = folder.path()};
  }
  bool wrote(std::string_view name) const { return folder.read(name).ends_with('\n'); }

  Folder folder;
};

TEST_F(Descendants, AreGoneOnceTheChildIsDestroyed) {
  {
    const ChildProcess child{shell(R"(
      setsid sh -c 'echo $$ > session; exec sleep 600' &
      (nohup setsid sh -c 'echo $$ > daemon; exec sleep 600' > /dev/null 2>&1 &)
      timeout 600 sh -c 'echo $$ > group; exec sleep 600')")};
    ASSERT_EVENTUALLY(wrote("session") && wrote("daemon") && wrote("group"));
  }
  for (const char* name : {"session", "daemon", "group"}) {
    EXPECT_TRUE(has_ended(folder.read(name))) << name;
  }
}

TEST_F(Descendants, EachGetASignalOnceAndNobodyElseDoes) {
  const std::string listener =
      R"(trap "echo >> $0.got" USR1; echo > $0; while :; do sleep 600 & wait; done)";
  folder.write("listen", listener);
  const ChildProcess bystander{shell("sh -c '. ./listen' bystander")};
  const ChildProcess child{
      shell("setsid --fork sh -c '. ./listen' outside; exec sh -c '. ./listen' inside")};
  ASSERT_EVENTUALLY(wrote("bystander") && wrote("outside") && wrote("inside"));
  child.signal(SIGUSR1);
  ASSERT_EVENTUALLY(wrote("outside.got") && wrote("inside.got"));
  EXPECT_EQ(folder.read("outside.got") + folder.read("inside.got"), "\n\n");
  EXPECT_FALSE(wrote("bystander.got"));
}

TEST_F(Descendants, EndEvenIfTheProgramKillsItsOwnGroup) {
  {
    ChildProcess child{shell(R"(setsid sh -c 'echo $$ > session; exec sleep 600' &
      until [ -s session ]; do sleep 0.01; done; kill -9 0)")};
    EXPECT_EQ(child.wait().signal, SIGKILL);
  }
  EXPECT_TRUE(has_ended(folder.read("session")));
}

TEST_F(Descendants, InTheGroupEndEvenIfTheSubreaperIsKilled) {
  {
    ChildProcess child{shell(R"(echo $$ > program; until [ -e go ]; do sleep 0.01; done
      kill -9 $PPID; exec sleep 600)")};
    folder.write("go", "");
    EXPECT_FALSE(child.wait().success());
  }
  ASSERT_EVENTUALLY(has_ended(folder.read("program")));
}

TEST_F(Descendants, AProgramIsStoppedOnlyIfItWasStillRunning) {
  ChildProcess finished{shell("exit 0")};
  ASSERT_EVENTUALLY(has_ended(std::to_string(finished.pid())));
  finished.stop(1min);
  EXPECT_FALSE(finished.wait().was_stopped);

  ChildProcess deaf{shell("trap '' TERM; echo > ready; sleep 600")};
  ASSERT_EVENTUALLY(wrote("ready"));
  deaf.stop(10ms);
  EXPECT_TRUE(deaf.wait().was_stopped);
  EXPECT_EQ(deaf.wait().signal, SIGKILL);
}

TEST_F(Descendants, TheNextProgramGetsTheSubreaperAndNothingOfTheLast) {
  {
    ChildOptions options = shell("trap '' TERM; echo $PPID > first; sleep 600");
    options.environment["LEFT"] = "behind";
    const ChildProcess first{options};
    ASSERT_EVENTUALLY(wrote("first"));
    first.stop(1ms);
  }
  ChildProcess second{shell("sleep 0.05; echo $PPID$LEFT > second")};
  EXPECT_TRUE(second.wait().success());
  EXPECT_FALSE(second.wait().was_stopped);
  EXPECT_EQ(folder.read("second"), folder.read("first"));
}

TEST_F(Descendants, AnIdleSubreaperThatWasKilledIsReplaced) {
  ChildProcess{shell("echo $PPID > subreaper")}.wait();
  ::kill(std::stoi(folder.read("subreaper")), SIGKILL);
  ASSERT_EVENTUALLY(has_ended(folder.read("subreaper")));
  EXPECT_EQ(ChildProcess{shell("exit 4")}.wait().code, 4);
}

TEST(ChildProcess, NamesADirectoryThatIsMissing) {
  EXPECT_REFUSED(ChildProcess({.argv = {"true"}, .directory = "/no/such/folder"}), Error,
                 "/no/such/folder");
}

TEST(ChildProcess, StartsWithNothingOfItsParents) {
  EXPECT_EQ(output_of({.argv = {"ls", "/proc/self/fd"}}), "0\n1\n2\n3\n");
  EXPECT_EQ(output_of({.argv = {"grep", "SigBlk", "/proc/self/status"}}),
            "SigBlk:\t0000000000000000\n");
  // As a group's leader, `setsid` would fork and return before its program had run.
  EXPECT_EQ(ChildProcess({.argv = {"setsid", "sh", "-c", "exit 7"}}).wait().code, 7);
}

TEST(ChildProcess, GetsLongWordsAndIsFoundInItsParentsPath) {
  const std::string word(100'000, 'x');
  EXPECT_EQ(output_of({.argv = {"sh", "-c", "echo ${#0} ${#1} ${#2} ${#A} $PATH", word, "", word},
                       .environment = {{"A", word}, {"PATH", "/nowhere"}}}),
            "100000 0 100000 100000 /nowhere\n");
}

}  // namespace
}  // namespace interlock::test
