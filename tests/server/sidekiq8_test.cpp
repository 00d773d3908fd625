// Cancels between Interlock and Sidekiq 8, in both directions.

#include "cli/console.hpp"
#include "store/cancels.hpp"
#include "support/engine.hpp"

namespace interlock::test {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;

struct BesideSidekiq8 : Engine {
  BesideSidekiq8() { interlock.environment["REDIS_URL"] = redis.url(); }

  ChildOptions ruby(Words words) const {
    words.insert(words.begin(), INTERLOCK_SOURCE_DIR "/scripts/ruby-with-sidekiq8");
    return {std::move(words), interlock.environment};
  }

  /// Returns the job's id once Sidekiq's heartbeat lists it as running.
  std::string run_in_sidekiq(std::string_view class_name) {
    const std::string application = interlock.folder.write("application.rb", R"(
      class Endless
        include Sidekiq::IterableJob
        def build_enumerator(cursor:) = (0..).each_with_index
        def each_iteration(_) = sleep(0.05)
        def on_cancel = Sidekiq.redis { |redis| redis.set("noticed", jid) }
      end
      class Plain
        include Sidekiq::Job
        def perform = sleep
      end
    )");
    std::string jid = enqueue(class_name).jid;
    sidekiq.emplace(ruby({"-rsidekiq/cli", "-e", "Sidekiq::CLI.instance.tap(&:parse).run", "--",
                          "-r", application}));
    EXPECT_TRUE(eventually([&] { return !keys("*:work").empty(); })) << sidekiq->errors();
    return jid;
  }

  Console interlock;
  std::optional<Program> sidekiq;
};

TEST_F(BesideSidekiq8, ItsCancelStopsOurResumableJob) {
  add("Export", {}, [](Context& job) {
    for (int page = 0;; job.sleep_for(5ms)) job.checkpoint(++page);
  });
  start();
  const std::string jid = enqueue("Export").jid;
  ASSERT_EVENTUALLY(keys("it-*").size() == 1);
  output_of(ruby({"-rsidekiq", "-e", "Sidekiq::Client.new.cancel!(ARGV[0])", jid}));
  ASSERT_EVENTUALLY(log.count({jid, R"("job_status":"cancelled")"}) == 1 && nothing_in_flight());
  EXPECT_TRUE(keys("it-*").empty() && queued().empty() && members("retry").empty());
}

TEST_F(BesideSidekiq8, OurCancelStopsItsIterableJob) {
  const std::string jid = run_in_sidekiq("Endless");
  EXPECT_THAT(interlock({"jobs", "cancel", jid}), HasSubstr("to stop job"));
  EXPECT_EQ(redis.call("GET", "noticed").text, jid);
  EXPECT_TRUE(keys("it-*").empty() && store::read_cancels(store).empty());
}

TEST_F(BesideSidekiq8, OurCancelDoesNotClaimToStopItsOtherJobs) {
  EXPECT_THAT(interlock.attempt({"jobs", "cancel", run_in_sidekiq("Plain")}),
              FailsWith(1, "cannot cancel a job that is not iterable"));
}

}  // namespace
}  // namespace interlock::test
