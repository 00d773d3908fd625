// Nothing outside an executor assumes that a job keeps to one thread.

#include <gmock/gmock.h>

#include <interlock/testing.hpp>

#include "support/deferring_executor.hpp"
#include "support/engine.hpp"
#include "support/eventually.hpp"

namespace interlock::test {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;

/// Notes its beginning and its end.
class Span {
 public:
  Span(Notes& notes, std::string_view name) : notes_{notes}, name_{name} {
    notes_.add("+" + name_);
  }
  ~Span() { notes_.add("-" + name_); }
  Span(const Span&) = delete;
  Span& operator=(const Span&) = delete;

  const std::string& name() const { return name_; }

 private:
  Notes& notes_;
  std::string name_;
};

struct Executors : Engine {
  DeferringExecutor& launch(std::size_t capacity) {
    auto executor = std::make_unique<DeferringExecutor>(capacity);
    DeferringExecutor& own = *executor;
    launcher.emplace(workers, options, std::move(executor));
    return own;
  }

  void trace() {
    workers.before_run([this](Context& job) {
      job.attach<Span>(spans, job.arguments()[0]);
      return std::nullopt;
    });
  }

  Notes spans;
  std::optional<server::Launcher> launcher;
};

TEST_F(Executors, HooksWrapARunThatEndsLaterOnAnotherThread) {
  add("A", {}, [](Context& job) {
    EXPECT_EQ(Context::current(), &job);
    EXPECT_EQ(job.attached<Span>()->name(), job.arguments()[0]);
    if (job.arguments()[0] == "1") throw std::runtime_error{"no"};
  });
  trace();
  enqueue_numbers("A", 3);
  DeferringExecutor& executor = launch(3);
  ASSERT_EVENTUALLY(executor.begun() == 3);
  EXPECT_THAT(spans.all(), ElementsAre("+0", "+1", "+2"));

  for (int job = 0; job < 3; ++job) executor.finish_latest();
  EXPECT_THAT(spans.all(), ElementsAre("+0", "+1", "+2", "-2", "-1", "-0"));
  ASSERT_EVENTUALLY(members("retry").size() == 1 && nothing_in_flight());
  EXPECT_THAT(finished.all(), ElementsAre("2", "0"));
  EXPECT_EQ(Context::current(), nullptr);
}

TEST_F(Executors, LimitsAndTimeoutsHoldWithoutAThreadForEachJob) {
  add("A", {.timeout = 50ms, .limit = {.concurrency = 2}}, [](Context& job) { job.sleep_for(1h); });
  enqueue_numbers("A", 4);
  DeferringExecutor& executor = launch(8);
  for (std::size_t left = 4; left > 0; --left) {
    ASSERT_EVENTUALLY(executor.begun() >= std::min<std::size_t>(left, 2));
    EXPECT_LE(executor.begun(), 2);
    executor.finish_latest();
  }
  ASSERT_EVENTUALLY(members("retry").size() == 4);
  EXPECT_EQ(field(members("retry")[0], "error_class"), R"("interlock::TimedOut")");
}

TEST_F(Executors, AHookCanEndAJobInPlaceOfItsRun) {
  add("A");
  trace();
  workers.before_run([](Context& job) -> std::optional<Outcome> {
    if (job.arguments()[0] == "0") return Outcome::snooze(1h);
    throw std::runtime_error{"no"};
  });
  options.concurrency = 1;
  enqueue_numbers("A", 2);
  start();
  ASSERT_EVENTUALLY(members("schedule").size() == 1 && members("retry").size() == 1);
  EXPECT_EQ(started.size(), 0);
  EXPECT_THAT(spans.all(), ElementsAre("+0", "-0", "+1", "-1"));
}

TEST_F(Executors, TheHarnessCallsTheSameHooks) {
  add("A");
  trace();
  testing::Harness{workers}.perform(make_job("A", 7));
  EXPECT_THAT(spans.all(), ElementsAre("+7", "-7"));
}

}  // namespace
}  // namespace interlock::test
