// `run`: signals, the private Redis, command workers, the configuration and the examples.

#include <csignal>
#include <fstream>

#include "cli/console.hpp"
#include "job/json.hpp"
#include "support/processes.hpp"
#include "support/redis_server.hpp"

namespace interlock::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;
namespace fs = std::filesystem;

struct RunCommand : ::testing::Test {
  RunCommand() { interlock.environment["REDIS_URL"] = redis.url(); }

  RedisServer redis;
  Console interlock;
};

TEST_F(RunCommand, SignalsQuietReportAndStop) {
  const auto server = interlock.serve({"-t", "1h"});
  const std::string jid = interlock({"enqueue", "Chaos::SleepWorker", "[3600]"});
  ASSERT_EVENTUALLY(server->printed(jid + ": start"));
  for (const int signal : {SIGPIPE, SIGTTIN, SIGTSTP}) server->signal(signal);
  ASSERT_EVENTUALLY(server->printed(jid + ": running") && server->printed("quiet"));
  server->signal(SIGTERM);
  ASSERT_EVENTUALLY(server->printed("shutting down"));
  EXPECT_TRUE(server->running());
  server->signal(SIGINT);
  EXPECT_TRUE(server->wait().success());
  EXPECT_THAT(interlock({"jobs", "list"}), HasSubstr(jid));
}

TEST_F(RunCommand, WaitsForRedisWhileOtherCommandsFail) {
  redis.stop();
  interlock.environment["REDIS_URL"] += "?timeout=200ms";
  EXPECT_EQ(interlock.attempt({"stats"}).code, 1);
  Program patient{interlock.command({"run", "--chaos", "--listen", "off"})};
  Program interrupted{interlock.command({"run", "--chaos", "--listen", "off"})};
  ASSERT_EVENTUALLY(patient.errors().ends_with("still trying\n") && !interrupted.errors().empty());
  interrupted.signal(SIGINT);
  EXPECT_TRUE(interrupted.wait().success());
  redis.start();
  ASSERT_EVENTUALLY(patient.printed(" started"));
}

TEST_F(RunCommand, CommandWorkersGetTheJobAndReportFailures) {
  interlock.configure(R"(workers:
  Keep: {command: [sh, -c, 'cat > "$NAME"'], env: {NAME: job.json}}
  Deaf: {command: ["true"]}
  Noisy: {command: [sh, -c, 'printf "a \"b\" \033[1m\377\n"; seq 3000 >&2; exit 3'], retry: 0}
)");
  const auto server = interlock.serve();
  const std::string large = "[\"" + std::string(1 << 20, 'x') + "\",18446744073709551616]";
  const std::string kept = interlock({"enqueue", "Keep", "-"}, large);
  const std::string deaf = interlock({"enqueue", "Deaf", "-"}, large);
  interlock({"enqueue", "Noisy"});
  ASSERT_EVENTUALLY(server->printed(kept + ": done") && server->printed(deaf + ": done"));
  ASSERT_EVENTUALLY(redis.call("ZCARD", "dead").integer == 1);
  EXPECT_NE(interlock.folder.read("job.json").find(large), std::string::npos);
  EXPECT_THAT(redis.strings("ZRANGE", "dead", 0, 0).at(0),
              AllOf(HasSubstr("sh exited with status 3"), HasSubstr(R"(2999\n3000")"),
                    Not(HasSubstr(R"(\n1000\n)"))));

  server->signal(SIGTERM);
  server->wait();
  EXPECT_TRUE(server->printed(R"(a \"b\" \u001b[1m)"));
  std::istringstream log{server->output()};
  for (std::string line; std::getline(log, line);) ASSERT_NO_THROW(job::split_object(line)) << line;
}

TEST_F(RunCommand, CommandsAreKilledOnCancelAndWithTheServer) {
  interlock.configure(R"(workers:
  Stubborn:
    command: [sh, -c, 'trap "echo got TERM" TERM; (trap "" TERM; exec sleep 999) & echo $! > $INTERLOCK_JID; wait; wait']
    kill_after: 1s
)");
  const auto server = interlock.serve();
  const std::string cancelled = interlock({"enqueue", "Stubborn"});
  const std::string orphaned = interlock({"enqueue", "Stubborn"});
  const auto grandchild = [&](const std::string& jid) { return interlock.folder.read(jid); };
  ASSERT_EVENTUALLY(!grandchild(cancelled).empty() && !grandchild(orphaned).empty());

  EXPECT_THAT(interlock({"jobs", "cancel", cancelled}), HasSubstr("to stop job"));
  ASSERT_EVENTUALLY(server->printed("got TERM") && has_ended(grandchild(cancelled)));
  EXPECT_FALSE(has_ended(grandchild(orphaned)));
  server->signal(SIGKILL);
  ASSERT_EVENTUALLY(has_ended(grandchild(orphaned)));
}

TEST_F(RunCommand, ReadsSidekiqsFileWithFlagsOverSectionsOverTheTop) {
  interlock.configure(
      "\xEF\xBB\xBF---\r\n:concurrency: 2\r\n:tag: top\r\n:strict: true\r\n"
      ":queues:\r\n  - [critical, 3]\r\n  - default\r\n# <%= erb %>\r\n"
      "base: &base\r\n  :concurrency: 7\r\nproduction:\r\n  <<: *base\r\n"
      "  :tag: section\r\nstaging:\r\n  :concurrency: 1\r\n"
      "workers:\r\n  Chaos::NoopWorker: {pause_strategy: ~, tags: [a]}\r\n");
  interlock.environment["REDIS_PROVIDER"] = "OTHER_URL";
  interlock.environment["OTHER_URL"] = std::exchange(interlock.environment["REDIS_URL"], "bad");
  const auto server = interlock.serve({"-e", "production", "-g", "flag"});
  EXPECT_THAT(interlock({"processes", "--json"}),
              AllOf(HasSubstr(R"("concurrency":7,"queues":["critical","default"])"),
                    HasSubstr(R"("tag":"flag")")));
  interlock({"processes", "stop", "--all", "--yes"});
  EXPECT_TRUE(server->wait().success());
}

TEST_F(RunCommand, ExamplesWork) {
  const std::string examples = INTERLOCK_BINARY_DIR "/examples/example_";
  interlock.program = examples + "worker";
  const auto server = interlock.serve();
  output_of({{examples + "producer", redis.url()}});
  ASSERT_EVENTUALLY(server->printed("image 42 to small") && server->printed("image 42 to large"));

  interlock.program = examples + "extension";
  interlock.configure("greeter: {word: Hi}\nworkers: {Greet: {urgent: true}}");
  EXPECT_EQ(interlock({"greet", "you", "--json"}), R"({"greeting":"Hi","name":"you"})");
  EXPECT_THAT(interlock({"enqueue", "Greet", "--json"}), HasSubstr(R"("queue":"urgent")"));
  interlock.configure("greeter: {wort: Hi}");
  EXPECT_THAT(interlock.attempt({"greet"}), FailsWith(2, R"(did you mean "word"?)"));
}

TEST(PrivateRedis, KeepsJobsThroughAKillInADeepFolder) {
  Console interlock;
  interlock.directory /= std::string(120, 'd') + " 100%";
  fs::create_directory(interlock.directory);
  const auto no_redis = FailsWith(2, "set REDIS_URL, or keep `interlock run` going");
  EXPECT_THAT(interlock.attempt({"stats"}), no_redis);

  auto server = interlock.serve();
  EXPECT_THAT(server->errors(), HasSubstr("a private one runs in .interlock/"));
  EXPECT_EQ(fs::status(interlock.directory / ".interlock").permissions(), fs::perms::owner_all);
  const std::string jid = interlock({"enqueue", "Later", "--in", "1h"});
  server->signal(SIGKILL);
  ASSERT_EVENTUALLY(interlock.attempt({"stats"}).code == 2);
  EXPECT_TRUE(fs::exists(interlock.directory / ".interlock/redis.sock"));

  server = interlock.serve();
  ASSERT_EVENTUALLY(interlock.attempt({"jobs", "show", jid}).code == 0);
  server->signal(SIGTERM);
  EXPECT_TRUE(server->wait().success());
  EXPECT_FALSE(fs::exists(interlock.directory / ".interlock/redis.sock"));
}

TEST(PrivateRedis, OutlastsCtrlCAndPassesToASecondServer) {
  const Console interlock;
  const auto first = interlock.serve({"-t", "200ms"});
  const std::string jid = interlock({"enqueue", "Chaos::SleepWorker", "[3600]"});
  ASSERT_EVENTUALLY(first->printed(jid + ": start"));
  const auto second = interlock.serve();
  EXPECT_THAT(second->errors(), HasSubstr("shares the private one"));

  ::kill(-::getpgid(first->pid()), SIGINT);  // The whole group, as a terminal does.
  EXPECT_TRUE(first->wait().success());
  ASSERT_EVENTUALLY(second->printed(jid + ": start"));
  ASSERT_EVENTUALLY(interlock.attempt({"enqueue", "Chaos::NoopWorker"}).code == 0);
  ASSERT_EVENTUALLY(second->printed(R"("job_status":"done")"));
}

TEST(Configuration, ErrorsNameTheLineAndTheCause) {
  std::string aliases = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n";
  for (char level = '1'; level <= '9'; ++level) {
    const std::string earlier = std::string{"*a"} + static_cast<char>(level - 1) + ", ";
    aliases += std::string{"a"} + level + ": &a" + level + " [";
    for (int copy = 0; copy < 9; ++copy) aliases += earlier;
    aliases += "x]\n";
  }
  const std::vector<std::pair<std::string, std::string>> cases{
      {"tag: a\nconcurency: 3",
       R"(interlock.yml:2: concurency: unknown key; did you mean "concurrency"?)"},
      {"wokers:\n  A: {command: [x]}", R"(:1: wokers: unknown key; did you mean "workers"?)"},
      {"workers:\n  A:\n    comand: [x]", R"(:3: comand: unknown key; did you mean "command"?)"},
      {"staging:\n  timeuot: 3", ":2: timeuot: unknown key"},
      {"tag: a\n:tag: b", R"(:2: "tag" is already set on line 1)"},
      {"concurrency: many",
       R"(:1: concurrency: expected a whole number from 1 to 10000, not "many")"},
      {"tag: a\nconcurrency: <%= 5 %>", ":2: ERB"},
      {"# A comment\rconcurrency: 3\r", ":1: lines must end with LF or CRLF"},
      {"workers: {A: {command: bin/x --small}}", "no shell splits it"},
      {"workers: {A: {command: [x], timeout: 0s}}", "timeout must be positive"},
      {"cron: {a: {cron: 15 6 31 4 *, class: A}}", ":1: cron: "},
      {"cron: missing.yml", R"(cannot read "missing.yml")"},
      {"tag: [a", "not valid YAML"},
      {"workers:\n\tA:\n\t\tqueue: a", ":2: indent with spaces"},
      {"tag: a\n---\ntag: b", "a second YAML document"},
      {"tag: &a [*a]", "must not contain itself"},
      {"tag: " + std::string(40, '[') + std::string(40, ']'), "nested more than 32 deep"},
      {aliases, "more than 100000 values"},
      {std::string(2 << 20, '#'), "larger than 1 MiB"},
  };
  const Console interlock;
  for (const auto& [yaml, message] : cases) {
    interlock.configure(yaml);
    EXPECT_THAT(interlock.attempt({"cron", "list"}), FailsWith(2, message));
  }
}

TEST(Configuration, CronComesFromAScheduleInEitherForm) {
  const Console interlock;
  interlock.configure("cron: schedule.yml\nworkers: {Mail: {queue: mail}}");
  for (
      const char* schedule :
      {"digest:\n  cron: '0 0 29 2 *'\n  class: Mail\n  args: [18446744073709551616, 1.0, '2', {a: "
       "no}]",
       R"([{name: digest, cron: 0 0 29 2 *, klass: Mail, args: '[18446744073709551616, 1.0, "2", {"a": false}]'}])"}) {
    interlock.folder.write("schedule.yml", schedule);
    EXPECT_THAT(interlock({"cron", "list", "--json", "--reveal"}),
                HasSubstr(R"("name":"digest","cron":"0 0 29 2 *","class":"Mail",)"
                          R"("args":[18446744073709551616,1.0,"2",{"a":false}],"queue":"mail")"));
  }
  EXPECT_EQ(interlock({"cron", "next", "30 2 * * * Europe/Berlin", "--from", "2027-03-27T12:00:00Z",
                       "-n", "2"}),
            "2027-03-28T01:00:00Z\n2027-03-29T00:30:00Z");
}

TEST(Usage, MistakesExitWithTwo) {
  const Console interlock;
  EXPECT_THAT(interlock({"--version"}), ::testing::StartsWith("interlock 0."));
  EXPECT_THAT(interlock({"jobs", "retry", "--help"}), HasSubstr("interlock jobs retry --set dead"));
  EXPECT_THAT(interlock.attempt({}), FailsWith(2, "a command is missing"));
  EXPECT_THAT(interlock.attempt({"stast"}), FailsWith(2, R"(did you mean "stats"?)"));
  EXPECT_THAT(interlock.attempt({"run", "-c", "0"}), FailsWith(2, "--concurrency: expected"));
  EXPECT_THAT(interlock.attempt({"enqueue", "A", "{}"}), FailsWith(2, "not a JSON array"));
  EXPECT_THAT(interlock.attempt({"jobs", "delete"}), FailsWith(2, "--set is required"));
  EXPECT_THAT(interlock.attempt({"stats", "-C", "none.yml"}), FailsWith(2, "cannot read"));
}

}  // namespace
}  // namespace interlock::test
