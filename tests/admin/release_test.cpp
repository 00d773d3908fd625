#include "admin/release.hpp"

#include "admin/jobs.hpp"
#include "cli/console.hpp"
#include "support/engine.hpp"
#include "support/victim.hpp"

namespace interlock {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using Releasing = test::Engine;

std::string argument_of(const std::string& payload) {
  return std::string{job::Payload{payload}.arguments()[0]};
}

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
  std::vector<std::string> expected{"0"};
  for (const admin::FoundJob& job : admin::list_jobs(store, {admin::JobSet::parked}, 0, 1200)) {
    expected.push_back(argument_of(job.payload));
  }
  expected.emplace_back("1201");
  enqueue("Trace", 1201);
  ASSERT_EVENTUALLY(admin::find_stranded(store).orphaned == 1 &&
                    admin::live_servers(store).empty());
  EXPECT_THAT(interlock.attempt({"jobs", "release"}), test::FailsWith(1, "--yes"));
  EXPECT_EQ(interlock({"jobs", "release", "--yes"}),
            "Returned 1200 parked jobs and 1 orphaned job to their queues.");

  std::vector<std::string> order;
  for (const std::string& job : queued()) order.push_back(argument_of(job));
  EXPECT_EQ(order, expected);
  EXPECT_TRUE(nothing_in_flight() && keys("interlock:lot*").empty() &&
              keys("interlock:parked").empty());
  EXPECT_EQ(store::read_audit(store, 1).at(0).details, "1201 jobs");
}

}  // namespace
}  // namespace interlock
