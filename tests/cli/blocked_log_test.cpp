// A server whose standard output and standard error are a pipe that the test reads when it likes.

#include <csignal>
#include <fstream>

#include <fcntl.h>
#include <fmt/format.h>

#include "cli/console.hpp"
#include "support/descriptors.hpp"
#include "support/redis_server.hpp"
#include "support/waiting.hpp"

namespace interlock::test {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;

struct BlockedLog : ::testing::Test {
  BlockedLog() { interlock.environment["REDIS_URL"] = redis.url(); }

  void serve(Words words = {}) {
    words.insert(words.begin(), {"run", "--chaos", "--listen", "off"});
    ChildOptions options = interlock.command(words);
    options.output = options.error = pipe.second.get();
    server.emplace(options);
  }

  bool pipe_is_full() const {
    pollfd writable{pipe.second.get(), POLLOUT, 0};
    return !poll_until({&writable, 1}, steady_now());
  }

  void fill_pipe() const {
    const std::string page(4096, '\n');
    while (!pipe_is_full()) ASSERT_GT(::write(pipe.second.get(), page.data(), page.size()), 0);
  }

  /// Calls `visit` with each line until the server has ended.
  void read_log(const auto& visit) {
    std::ifstream log{fmt::format("/proc/self/fd/{}", pipe.first.get())};
    pipe.second = {};
    for (std::string line; std::getline(log, line);) visit(line);
  }

  bool is_busy_with(const std::string& jid) const {
    return interlock({"jobs", "list", "--set", "busy"}).find(jid) != std::string::npos;
  }
  void terminate() const { ::kill(server->pid(), SIGTERM); }
  bool ends() { return server->wait_until(steady_now() + 1min).has_value(); }

  RedisServer redis;
  Console interlock;
  DescriptorPair pipe = spare_pipe();
  std::optional<ChildProcess> server;
};

TEST_F(BlockedLog, ACommandLosesNoLine) {
  // Each line repeats the job's fields, so these come to over 100 MB.
  constexpr int lines = 100'000;
  interlock.configure(
      fmt::format("workers: {{Count: {{command: [sh, -c, 'seq {}; echo > ended']}}}}", lines));
  interlock({"jobs", "import", "-", "--yes"},
            fmt::format(R"({{"class":"Count","args":[],"jid":"j","meta.user":"{:x<900}"}})", ""));
  serve({"--timeout", "2m"});
  ASSERT_EVENTUALLY(pipe_is_full());
  EXPECT_FALSE(eventually([&] { return !interlock.folder.read("ended").empty(); }, 3s));

  terminate();
  int next = 1;
  bool is_done = false;
  read_log([&](const std::string& line) {
    if (line.find(fmt::format("JID-j: {}\"", next)) != line.npos) ++next;
    is_done = is_done || line.find("JID-j: done") != line.npos;
  });
  EXPECT_EQ(next, lines + 1);
  EXPECT_TRUE(is_done);
}

TEST_F(BlockedLog, AJobThatItHoldsUpPastItsTimeoutSpendsNoRetry) {
  interlock.configure("workers: {Flood: {timeout: 5s, command: ['yes', " + std::string(2000, 'x') +
                      "]}}");
  interlock({"enqueue", "Flood"});
  serve();
  // Its own last line waits too, so it ends only once the server stops.
  ASSERT_EVENTUALLY(pipe_is_full() && redis.call("EXISTS", "queue:default").integer == 0);
  EXPECT_FALSE(server->wait_until(steady_now() + 6s));
  terminate();
  read_log([](const std::string&) {});
  EXPECT_EQ(redis.call("ZCARD", "retry").integer, 0);
  EXPECT_THAT(redis.strings("ZRANGE", "schedule", 0, -1),
              ::testing::ElementsAre(HasSubstr(R"("postponed_for":"log")")));
}

TEST_F(BlockedLog, TermEndsTheServerAndHandsBackTheJobsThatWaitForIt) {
  interlock.configure("workers: {Flood: {command: ['yes', " + std::string(200, 'x') + "]}}");
  const std::string jid = interlock({"enqueue", "Flood"});
  serve({"--timeout", "1s"});
  ASSERT_EVENTUALLY(pipe_is_full() && is_busy_with(jid));
  terminate();
  ASSERT_TRUE(ends());
  EXPECT_TRUE(server->wait().success());
  EXPECT_THAT(interlock({"jobs", "list"}), HasSubstr(jid));
}

TEST_F(BlockedLog, AReaderThatReturnsDuringTheShutdownGetsTheLastLines) {
  fill_pipe();
  const std::string jid = interlock({"enqueue", "Chaos::NoopWorker"});
  serve({"--timeout", "2m"});
  ASSERT_EVENTUALLY(redis.call("GET", "stat:processed").text == "1");
  terminate();
  EXPECT_FALSE(server->wait_until(steady_now() + 3s));
  std::string log;
  read_log([&](const std::string& line) { log += line; });
  EXPECT_THAT(log, ::testing::AllOf(HasSubstr(jid + ": done"), HasSubstr("stopped")));
}

TEST_F(BlockedLog, TermEndsAServerThatCannotSayThatRedisIsAway) {
  fill_pipe();
  redis.stop();
  serve();
  ASSERT_EVENTUALLY([&] {
    std::ifstream status{fmt::format("/proc/{}/status", server->pid())};
    std::string word;
    while (status >> word && word != "SigCgt:") {
    }
    return status >> word && (std::stoull(word, nullptr, 16) >> (SIGTERM - 1) & 1) != 0;
  }());
  EXPECT_FALSE(server->wait_until(steady_now() + 500ms));
  terminate();
  EXPECT_TRUE(ends());
}

}  // namespace
}  // namespace interlock::test
