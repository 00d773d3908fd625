#include <sstream>

#include "cli/console.hpp"
#include "support/engine.hpp"
#include "support/ruby.hpp"

namespace interlock::test {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::SizeIs;

[[gnu::noinline]] int read_past_the_end() {
  return std::vector<int>{}.at(1);
}

[[gnu::noinline]] void throw_at_depth(int depth) {
  if (depth == 0) throw depth;
  if (depth > 0) throw_at_depth(depth - 1);
}

struct Reader {
  static constexpr std::string_view name = "Reader";
  static WorkerOptions options() { return {.backtrace = true}; }
  static void perform(Context& /*job*/) { read_past_the_end(); }
};

struct Backtraces : Engine {
  /// Runs the one job that is queued until it fails, and returns the lines that it keeps.
  Words lines_of_failure() {
    if (servers.empty()) start();
    EXPECT_TRUE(eventually([&] { return members("retry").size() == 1; }));
    const std::string job = members("retry").at(0);
    redis.call("DEL", partition.keys.retry());
    std::istringstream text{
        ruby(redis.url(),
             "puts Array(Sidekiq::JobRecord.new(<<~'JOB').error_backtrace)\n" + job + "\nJOB")};
    Words lines;
    for (std::string line; std::getline(text, line);) lines.push_back(line);
    return lines;
  }
};

TEST_F(Backtraces, RunFromTheThrowInTheStandardLibraryDownToTheWorker) {
  workers.add<Reader>();
  enqueue("Reader");
  const Words lines = lines_of_failure();
  ASSERT_THAT(lines, Contains(HasSubstr("read_past_the_end")));
  EXPECT_THAT(lines.back(), AllOf(HasSubstr("backtraces_test.cpp:"), HasSubstr("perform")));
  EXPECT_THAT(lines,
              Each(Not(::testing::ContainsRegex("__cxa_throw|_Unwind|server::|throw_probe"))));
}

TEST_F(Backtraces, ThePayloadWinsOverTheWorker) {
  add("Short", {.backtrace = 3}, [](Context&) { throw_at_depth(1000); });
  add("None", {}, [](Context&) { throw_at_depth(1000); });
  const auto lines_of = [&](const std::string& name, const std::string& setting) {
    push_raw(R"({"jid":"a","args":[],"class":")" + name + '"' + setting + '}');
    return lines_of_failure();
  };
  EXPECT_THAT(lines_of("Short", ""), AllOf(SizeIs(3), Each(HasSubstr("throw_at_depth"))));
  EXPECT_THAT(lines_of("Short", R"(,"backtrace":false)"), ElementsAre());
  EXPECT_THAT(lines_of("None", R"(,"backtrace":2)"), SizeIs(2));
  EXPECT_THAT(lines_of("None", R"(,"backtrace":true)"), SizeIs(::testing::Gt(200)));
  EXPECT_THAT(lines_of("None", ""), ElementsAre());
}

TEST_F(Backtraces, AreThoseOfTheExceptionThatFailedTheJob) {
  add("A", {.backtrace = true}, [](Context&) { throw_at_depth(0); });
  workers.use([](Context& job, const std::function<Outcome()>& next) {
    try {
      return next();
    } catch (int) {
      if (job.arguments()[0] == "true") read_past_the_end();
      throw;
    }
  });
  enqueue("A", false);
  EXPECT_THAT(lines_of_failure().at(0), HasSubstr("throw_at_depth"));
  enqueue("A", true);
  EXPECT_THAT(lines_of_failure(), AllOf(Contains(HasSubstr("read_past_the_end")),
                                        Each(Not(HasSubstr("throw_at_depth")))));
}

TEST_F(Backtraces, TheConfigurationAsksForThemInTheJobsThatItEnqueues) {
  Console interlock;
  interlock.environment["REDIS_URL"] = redis.url();
  interlock.configure("workers: {All: {backtrace: true}, Some: {backtrace: 5}}");
  interlock({"enqueue", "All"});
  interlock({"enqueue", "Some"});
  EXPECT_THAT(queued(),
              ElementsAre(HasSubstr(R"("backtrace":true)"), HasSubstr(R"("backtrace":5)")));
  interlock.configure("workers: {All: {backtrace: -1}}");
  EXPECT_THAT(interlock.attempt({"enqueue", "All"}).errors, HasSubstr("backtrace"));
}

}  // namespace
}  // namespace interlock::test
