#include "admin/release.hpp"

#include "cli/console.hpp"
#include "support/engine.hpp"
#include "support/victim.hpp"

namespace interlock {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using Releasing = test::Engine;

TEST_F(Releasing, PutsOrphanedAndParkedJobsAheadOfTheirQueueInOrder) {
  test::Console interlock;
  interlock.environment["REDIS_URL"] = redis.url();
  store::set_control(store, {store::Control::Kind::pause, "Trace"}, std::nullopt);
  test::Victim victim{redis};
  enqueue("Wait", 0);
  for (int number = 1; number <= 1200; ++number) enqueue("Trace", number);
  ASSERT_EVENTUALLY(parked() == 1200 && !keys("started").empty());
  EXPECT_THAT(interlock({"jobs", "release", "--dry-run"}),
              AllOf(HasSubstr("Would return 1200 parked jobs and 0 orphaned"),
                    HasSubstr("These servers keep their jobs")));

  victim.kill();
  enqueue("Trace", 1201);
  ASSERT_EVENTUALLY(admin::find_stranded(store).orphaned == 1 &&
                    admin::find_stranded(store).live_servers.empty());
  EXPECT_THAT(interlock.attempt({"jobs", "release"}), test::FailsWith(1, "--yes"));
  EXPECT_EQ(interlock({"jobs", "release", "--yes"}),
            "Returned 1200 parked jobs and 1 orphaned job to their queues.");

  std::vector<std::string> order;
  for (const std::string& job : queued()) order.emplace_back(job::Payload{job}.arguments()[0]);
  EXPECT_EQ(order, test::numbers(1202));
  EXPECT_TRUE(nothing_in_flight() && keys("interlock:lot*").empty() &&
              keys("interlock:parked").empty());
  EXPECT_EQ(store::read_audit(store, 1).at(0).details, "1201 jobs");
}

}  // namespace
}  // namespace interlock
