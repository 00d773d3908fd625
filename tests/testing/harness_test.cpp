#include <gtest/gtest.h>

#include <interlock/flags.hpp>
#include <interlock/testing.hpp>

#include "support/matchers.hpp"

namespace interlock::testing {
namespace {

struct Mail {
  static constexpr std::string_view name = "Mail";
  Outcome perform(Context& job, int user) {
    job.throw_if_stopped();
    job.log("mailing");
    return job.flags().enabled("mail", true) ? Outcome::done()
                                             : Outcome::discard(std::to_string(user));
  }
};

struct Campaign {
  static constexpr std::string_view name = "Campaign";
  void perform(Context& job, int users) {
    for (int user = job.cursor<int>().value_or(0); user < users; job.checkpoint(++user)) {
      job.client().enqueue<Mail>(user);
    }
  }
};

TEST(Harness, RecordsWhatIsEnqueued) {
  Harness harness;
  harness.client().enqueue_in<Mail>(std::chrono::hours{1}, 7);
  EXPECT_TRUE(harness.has_enqueued<Mail>(7));
  EXPECT_FALSE(harness.has_enqueued<Mail>(8));
  EXPECT_TRUE(harness.enqueued<Mail>().at(0).at);
  EXPECT_REFUSED(harness.client().enqueue(""), InvalidJob, "class name");
  harness.clear();
  EXPECT_TRUE(harness.enqueued().empty());
}

TEST(Harness, RunsWorkersInline) {
  Harness harness;
  EXPECT_EQ(harness.perform<Mail>(1).kind, Outcome::Kind::done);
  EXPECT_THAT(harness.log(), ::testing::HasSubstr("mailing"));
  harness.request_stop();
  EXPECT_THROW(harness.perform<Mail>(1), Interrupted);
  harness.set_flag("mail", false);
  EXPECT_EQ(harness.perform<Mail>(2).reason, "2");
  EXPECT_REFUSED(harness.perform(make_job("Mail", "x")), ArgumentError, "expected integer");
}

TEST(Harness, DrainsChildJobsOfAResumingWorker) {
  Harness harness{Workers{}.add<Campaign>().add<Mail>()};
  harness.yield_at_every_checkpoint();
  harness.client().enqueue<Campaign>(3);
  EXPECT_EQ(harness.drain(), 4);
}

struct Careless {
  static constexpr std::string_view name = "Careless";
  void perform(Context& job, int count) {
    try {
      for (int id = job.cursor<int>().value_or(0); id < count; job.checkpoint(++id)) {
        job.client().enqueue<Mail>(id);
      }
    } catch (const std::exception&) {
      // ignored: as by a worker that logs every error and returns.
    }
  }
};

TEST(Harness, ResumesAWorkerThatSwallowsItsInterruption) {
  Harness harness;
  harness.yield_at_every_checkpoint();
  EXPECT_EQ(harness.perform<Careless>(3).kind, Outcome::Kind::done);
  EXPECT_EQ(harness.enqueued<Mail>().size(), 3);
}

}  // namespace
}  // namespace interlock::testing
