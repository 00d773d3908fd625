// Help and completion.

#include <set>
#include <sstream>

#include "cli/screen.hpp"
#include "support/redis_server.hpp"

namespace interlock::test {
namespace {

using ::testing::AllOf;
using ::testing::AnyOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

/// What is offered for the last word.
Words offers(const Console& interlock, Words words) {
  words.insert(words.begin(), "__complete");
  std::istringstream lines{interlock(words)};
  std::string line;
  std::getline(lines, line);
  Words found;
  while (std::getline(lines, line)) found.push_back(line.substr(0, line.find('\t')));
  return found;
}

void gather_examples(const Console& interlock, Words command, std::set<std::string>& examples) {
  command.emplace_back("--help");
  const std::string help = interlock(command);
  const std::size_t start = help.find("Examples:\n");
  ASSERT_NE(start, std::string::npos) << help;
  std::istringstream lines{help.substr(start)};
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("  interlock ")) examples.insert(line);
  }
  if (help.find("\nCommands:") == std::string::npos) return;
  command.back() = "";
  for (const std::string& word : offers(interlock, command)) {
    command.back() = word;
    gather_examples(interlock, command, examples);
  }
}

TEST(Help, EveryCommandHasExamplesThatParse) {
  Console interlock;
  std::set<std::string> examples;
  gather_examples(interlock, {}, examples);
  EXPECT_THAT(examples, Contains(HasSubstr("lease run backup")));

  // The file is read after the command line, and before anything runs.
  interlock.configure("unknown_key: 1");
  interlock.program = "sh";
  interlock.environment["PATH"] = fmt::format("{}:{}", INTERLOCK_BINARY_DIR, std::getenv("PATH"));
  for (const std::string& example : examples) {
    EXPECT_THAT(interlock.attempt({"-c", example}), AnyOf(FailsWith(2, ".yml"), FailsWith(0, "")))
        << example;
  }
  EXPECT_THAT(interlock.attempt({"-c", "interlock stats --wrong"}), Not(FailsWith(2, ".yml")));
}

TEST(Completion, FollowsTheCommandTableWithNoRedisAndABrokenFile) {
  const Console interlock;
  interlock.configure("{{{");
  EXPECT_THAT(offers(interlock, {"jobs", "re"}), Contains("retry"));
  EXPECT_THAT(offers(interlock, {"jobs", "list", "-s", "d"}), ElementsAre("dead"));
  EXPECT_THAT(offers(interlock, {"jobs", "list", "--set=re"}), ElementsAre("--set=retry"));
  EXPECT_THAT(offers(interlock, {"jobs", "list", "--json", "--set", "dead", "-"}),
              AllOf(Contains("--class"), Not(Contains("--set")), Not(Contains("--json"))));
  EXPECT_THAT(offers(interlock, {"why", ""}), IsEmpty());
  EXPECT_EQ(interlock({"__complete", "lease", "run", "key", "--", "pg"}), "paths");
  EXPECT_THAT(interlock({"completion", "bash"}), HasSubstr("complete -F"));
  EXPECT_THAT(interlock.attempt({"completion", "csh"}), FailsWith(2, "fish"));
}

TEST(Completion, KnowsNamesFromTheFileAndFromARedisThatAnswers) {
  RedisServer redis;
  Console interlock;
  interlock.environment["REDIS_URL"] = redis.url() + "?timeout=1h";
  interlock.folder.write("other.yml", "workers: {Local: {command: [cat], queue: near}}");
  interlock({"enqueue", "Remote", "--queue", "far"});
  redis.call("SADD", "queues", "line\nbreak");
  ASSERT_EVENTUALLY(offers(interlock, {"-C", "other.yml", "pause", ""}) ==
                    Words{"Local", "Remote"});
  ASSERT_EVENTUALLY(offers(interlock, {"run", "--config=other.yml", "-q", ""}) ==
                    Words{"far", "near"});
  redis.signal(SIGSTOP);
  EXPECT_THAT(offers(interlock, {"why", "-C", "other.yml", ""}), ElementsAre("Local"));
}

struct Shell : ::testing::TestWithParam<std::string> {};

TEST_P(Shell, CompletesCommandsValuesAndPaths) {
  const std::map<std::string, std::pair<Words, std::string>> starts{
      {"bash", {{"bash", "--norc"}, "source ./script"}},
      {"zsh", {{"zsh", "-f"}, "autoload -U compinit; compinit -u; source ./script"}},
      // Without the folder, fish would start reading every manual page in the background.
      {"fish",
       {{"sh", "-c", "mkdir -p ~/.local/share/fish/generated_completions && exec fish"},
        "set fish_autosuggestion_enabled 0; source ./script"}}};
  const auto& [argv, setup] = starts.at(GetParam());
  const Console interlock;
  interlock.configure(
      "workers: {'Images::Resize': {command: [cat]}, 'Odd;$(x)': {command: [cat]}}");
  interlock.folder.write("script", interlock({"completion", GetParam()}));
  interlock.folder.write("dead.jsonl", "");
  const Screen screen{interlock, argv};
  screen.type(setup + "; echo rea''dy\r");
  ASSERT_EVENTUALLY(screen.shows("ready"));

  for (const auto& [typed, completed] : std::vector<std::pair<std::string, std::string>>{
           {"jobs del", "jobs delete"},
           {"jobs list --cl", "jobs list --class"},
           {"jobs list --set=sch", "jobs list --set=schedule"},
           {"why Images::R", "why Images::Resize"},
           {"why Od", R"(why Odd\;\$\(x\))"},
           {"jobs import dea", "jobs import dead.jsonl"}}) {
    screen.type("\025interlock " + typed + '\t');
    const std::string expected = "interlock " + completed;
    ASSERT_EVENTUALLY(screen.shows(expected)) << screen.text();
  }
}

INSTANTIATE_TEST_SUITE_P(Completion, Shell, ::testing::Values("bash", "zsh", "fish"),
                         [](const auto& shell) { return shell.param; });

}  // namespace
}  // namespace interlock::test
