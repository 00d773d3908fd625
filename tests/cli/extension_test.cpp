// What an extension can do with the public headers alone.

#include <array>
#include <csignal>
#include <future>
#include <string>
#include <type_traits>

#include <gmock/gmock.h>

#include <interlock/cli.hpp>

namespace interlock::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

static_assert(!std::is_constructible_v<Flags, std::shared_ptr<const flags::Cache>>);
static_assert(!std::is_constructible_v<Leases, std::shared_ptr<lease::Protocol>>);
static_assert(!std::is_constructible_v<Setting, std::shared_ptr<config::Node>>);

Workers workers_named(std::initializer_list<const char*> names) {
  Workers workers;
  for (const char* name : names) workers.add({name, {}, [](Context&) { return Outcome{}; }});
  return workers;
}

int run_command(std::string value, const std::function<int(Invocation&)>& run) {
  std::string program = "test";
  std::string command = "try";
  std::array argv{program.data(), command.data(), value.data()};
  return run_cli(argv.size(), argv.data(), workers_named({"B", "A"}),
                 {{.commands = {{command, "Try", {{"ADDRESS", "Where"}}, {}, run}}}});
}

void await(const std::stop_token& token) {
  std::promise<void> fired;
  const std::stop_callback on_stop{token, [&] { fired.set_value(); }};
  fired.get_future().wait();
}

TEST(Extension, ReadsItsOwnKindsOfValueAndKnowsTheClasses) {
  const auto read = [](Invocation& call) {
    EXPECT_THAT(call.class_names(), ElementsAre("A", "B"));
    EXPECT_EQ(call.options_for("C"), nullptr);
    return call.parsed("ADDRESS", ListenAddress::parse).value().value().port.value();
  };
  EXPECT_EQ(run_command("localhost:7", read), 7);
  ::testing::internal::CaptureStderr();
  EXPECT_EQ(run_command("localhost:seven", read), 2);
  EXPECT_THAT(::testing::internal::GetCapturedStderr(), HasSubstr("ADDRESS: expected HOST:PORT"));
}

TEST(Extension, ACopyOfTheWorkersIsItsOwn) {
  const Workers first = workers_named({"A"});
  Workers second = first;
  second.remove("A");
  EXPECT_THAT(first.names(), ElementsAre("A"));
  EXPECT_THAT(second.names(), ElementsAre());
}

TEST(StopOnSignal, EachSignalToEndFiresTheToken) {
  std::signal(SIGHUP, SIG_DFL);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    const StopOnSignal stop;
    EXPECT_FALSE(stop.token().stop_requested());
    std::raise(signal);
    await(stop.token());
  }
}

TEST(StopOnSignal, AClosedOutputAndAHangupUnderNohupEndNothing) {
  const auto earlier = std::signal(SIGHUP, SIG_IGN);
  std::stop_token token;
  {
    // Its destructor waits until both signals have been dealt with.
    const StopOnSignal stop;
    token = stop.token();
    std::raise(SIGHUP);
    std::raise(SIGPIPE);
  }
  std::signal(SIGHUP, earlier);
  EXPECT_FALSE(token.stop_requested());
}

}  // namespace
}  // namespace interlock::test
