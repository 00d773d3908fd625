// Job servers on the topologies, and the leases that their jobs take.

#include <algorithm>
#include <csignal>
#include <mutex>
#include <set>
#include <thread>

#include <gtest/gtest.h>

#include <interlock/client.hpp>
#include <interlock/server.hpp>
#include <interlock/testing.hpp>

#include "support/eventually.hpp"
#include "support/matchers.hpp"
#include "support/redis_topologies.hpp"

namespace interlock {
namespace {

using namespace std::chrono_literals;
using test::RedisServer;

class Numbers {
 public:
  void add(int number) {
    const std::lock_guard lock{mutex_};
    numbers_.insert(number);
  }
  std::set<int> all() const {
    const std::lock_guard lock{mutex_};
    return numbers_;
  }

 private:
  mutable std::mutex mutex_;
  std::set<int> numbers_;
};

struct Note {
  static constexpr std::string_view name = "Note";
  void perform(Context& /*job*/, int number) const { ran->add(number); }
  Numbers* ran;
};

struct Report {
  static constexpr std::string_view name = "Report";
  void perform(Context& job) const {
    if (job.leases().obtain("report", 10min)) job.client().enqueue("Mail");
  }
};

struct Relay {
  static constexpr std::string_view name = "Relay";
  void perform(Context& job) const { job.client().enqueue_in(1h, make_job("Mail")); }
};

Workers workers_noting_in(Numbers& ran) {
  Workers workers;
  workers.add<Note>([&] { return Note{&ran}; });
  workers.add<Report>();
  workers.add<Relay>();
  return workers;
}

ServerOptions options_for(const std::string& url) {
  return {.redis_url = url, .log = {.sink = [](std::string_view) {}}, .listen = std::nullopt};
}

/// The parameter says whether the old primary is killed, or goes on answering.
using SentinelFailover = ::testing::TestWithParam<bool>;

TEST_P(SentinelFailover, LosesNoConfirmedJobUnderLoad) {
  test::RedisWithSentinel redis;
  Numbers ran;
  Numbers confirmed;
  const Server first{workers_noting_in(ran), options_for(redis.url())};
  const Server second{workers_noting_in(ran), options_for(redis.url())};
  std::jthread producer{[&](const std::stop_token& stop) {
    const Client client{redis.url()};
    for (int number = 0; !stop.stop_requested(); ++number) {
      try {
        if (client.enqueue<Note>(number).confirmed) confirmed.add(number);
      } catch (const Error&) {
        // ignored: nothing is promised about this job
      }
    }
  }};

  ASSERT_EVENTUALLY(ran.all().size() > 300);
  if (GetParam()) redis.primary.signal(SIGKILL);
  redis.fail_over();
  const std::size_t before = confirmed.all().size();
  ASSERT_EVENTUALLY(confirmed.all().size() > before + 300);
  producer = {};

  ASSERT_EVENTUALLY(std::ranges::includes(ran.all(), confirmed.all()));
  ASSERT_EVENTUALLY(first.ready() && second.ready());
}

INSTANTIATE_TEST_SUITE_P(Primary, SentinelFailover, ::testing::Bool(),
                         [](const auto& each) { return each.param ? "Killed" : "Deposed"; });

TEST(JobServer, CountsPushesThatWereNotConfirmed) {
  RedisServer redis;
  Numbers ran;
  const Server server{workers_noting_in(ran),
                      options_for(redis.url() + "?wait_replicas=1&wait_timeout=1ms")};
  Client{redis.url()}.enqueue<Relay>();
  ASSERT_EVENTUALLY(server.metrics().find("\ninterlock_unconfirmed_pushes_total 1") !=
                    std::string::npos);
}

TEST(JobLeases, FollowTheServersOptionsAndFlags) {
  RedisServer redis;
  RedisServer new_redis;
  redis.call("SADD", "flipper_features", "use_cluster_shared_state_for_exclusive_lease");
  redis.call("HSET", "use_cluster_shared_state_for_exclusive_lease", "boolean", "true");
  ServerOptions options = options_for(redis.url());
  options.leases = {.new_redis_url = new_redis.url(), .prefix = "app:"};
  Numbers ran;
  const Server server{workers_noting_in(ran), options};
  Client{redis.url()}.enqueue<Report>();
  ASSERT_EVENTUALLY(new_redis.call("EXISTS", "app:report").integer == 1);
  EXPECT_EQ(redis.call("EXISTS", "app:report").integer, 0);
}

TEST(JobLeases, WorkInAHarness) {
  interlock::testing::Harness harness;
  std::optional<LeaseGuard> rival = harness.leases().hold("report");
  harness.perform<Report>();
  EXPECT_EQ(harness.enqueued().size(), 0);
  rival.reset();
  harness.perform<Report>();
  EXPECT_EQ(harness.enqueued().size(), 1);
}

}  // namespace
}  // namespace interlock
