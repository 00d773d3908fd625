#include <csignal>

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <interlock/leases.hpp>

#include "flags/cache.hpp"
#include "lease/service.hpp"
#include "lease/uuid.hpp"
#include "support/eventually.hpp"
#include "support/matchers.hpp"
#include "support/proxy.hpp"
#include "support/redis_topologies.hpp"

namespace interlock::lease {
namespace {

using namespace std::chrono_literals;
using test::RedisServer;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

const std::string prefix = LeaseOptions{}.prefix;

/// A process whose view of the flags changes only when the test says so.
struct Process {
  Process(const std::string& old_url, const std::string& new_url, int phase = 1)
      : service{std::make_shared<Service>(old_url, LeaseOptions{new_url}, flags_of(flags))} {
    in_phase(phase);
  }

  Leases in_phase(int phase) const {
    flags::FlagSet set;
    set[std::string{both_stores_flag}].boolean = phase >= 2;
    set[std::string{new_store_flag}].boolean = phase == 3;
    flags->replace(set);
    return leases;
  }

  std::shared_ptr<flags::Cache> flags = std::make_shared<flags::Cache>();
  std::shared_ptr<Service> service;
  Leases leases = leases_of(service);
};

std::vector<std::string> leases_in(const std::string& url) {
  return RedisStore{url, prefix}.keys();
}

TEST(Leases, AreExclusiveAlsoAgainstAPlainClient) {
  RedisServer redis;
  const Leases leases{redis.url()};
  std::optional<Lease> lease = leases.obtain("a", 10min);
  ASSERT_TRUE(lease);
  EXPECT_THAT(lease->uuid(), ::testing::MatchesRegex("[0-9a-f]{8}-[0-9a-f]{4}-8[0-9a-f]{3}-[89ab]"
                                                     "[0-9a-f]{3}-[0-9a-f]{12}"));
  EXPECT_EQ(redis.call("GET", "gitlab:exclusive_lease:a").text, lease->uuid());
  EXPECT_TRUE(redis.call("SET", prefix + "a", "plain", "NX").is_nil());
  EXPECT_FALSE(leases.obtain("a", 10min));
  EXPECT_EQ(leases.holder("a"), lease->uuid());
  EXPECT_LT(std::chrono::abs(wall_now() - *leases.find("a")->obtained_at), 2min);

  EXPECT_FALSE(leases.renew("a", "another"));
  EXPECT_FALSE(leases.cancel("a", "another"));
  redis.call("EXPIRE", prefix + "a", 100);
  EXPECT_TRUE(leases.renew("a", lease->uuid()));
  EXPECT_TRUE(leases.renew("a", lease->uuid(), 1s));
  EXPECT_GT(leases.remaining("a"), 8min);
  EXPECT_LE(leases.remaining("a"), 10min);
  EXPECT_TRUE(lease->cancel());
  EXPECT_FALSE(lease->held() || lease->renew() || lease->cancel() || leases.exists("a"));

  redis.call("SET", prefix + "a", "plain", "NX");
  EXPECT_FALSE(leases.obtain("a", 10min));
  EXPECT_REFUSED(leases.renew("a", "plain"), ConfigError, "needs a time to live");
  const Leases others{redis.url(), {.prefix = "[g]itlab:*"}};
  EXPECT_TRUE(others.obtain("a", 10min));
  EXPECT_EQ(others.list().size(), 1);
  const std::vector<LeaseInfo> listed = leases.list();
  ASSERT_EQ(listed.size(), 1);
  EXPECT_EQ(listed[0].uuid, "plain");
  EXPECT_FALSE(listed[0].remaining || listed[0].obtained_at);

  EXPECT_REFUSED(leases.obtain("", 1s), ConfigError, "1 to 4096 bytes");
  EXPECT_REFUSED(leases.obtain("a", 0s), ConfigError, "time to live");
  EXPECT_REFUSED(Leases(redis.url(), {.prefix = ""}), ConfigError, "own keys");
  EXPECT_REFUSED(Leases(redis.url(), {.new_redis_url = "x"}), ConfigError, "LEASE_REDIS_URL");
}

TEST(Leases, CarryTheirTimeToLiveInTheUuid) {
  const std::pair<Duration, Duration> cases[] = {{250ms, 250ms}, {1500ms, 2s}, {90s, 90s},
                                                 {1h, 1h},       {168h, 168h}, {5000h, 1023h}};
  for (const auto& [given, kept] : cases) {
    const Origin origin = origin_of(make_uuid({Time{1'800'000'000'123ms}, given})).value();
    EXPECT_EQ(origin.ttl, kept);
    EXPECT_EQ(origin.obtained_at, Time{1'800'000'000'123ms});
  }
  EXPECT_FALSE(origin_of("abddbf8d-942c-4612-827d-9e631c7f3b54"));
  EXPECT_FALSE(origin_of("ffffffff-ffff-8fff-bfff-ffffffffffff"));
}

TEST(Leases, TellAHolderThatLapsedEvenIfTheKeyIsFreeAgain) {
  RedisServer redis;
  const Leases leases{redis.url()};
  Lease first = leases.obtain("a", 10min).value();
  redis.call("PEXPIRE", prefix + "a", 1);
  Lease second = leases.obtain("a", 10min, {.retries = 1000}).value();
  EXPECT_TRUE(second.cancel());
  EXPECT_FALSE(first.renew());
  EXPECT_FALSE(leases.renew("a", first.uuid()));
  EXPECT_FALSE(leases.exists("a"));

  EXPECT_GT(second.fencing_token(), first.fencing_token());
  for (int key = 0; key < 20; ++key) leases.obtain(std::to_string(key), 10min)->cancel();
  EXPECT_EQ(redis.call("DBSIZE").integer, 1) << "only the counter stays";
  redis.call("FLUSHALL");
  EXPECT_GT(leases.obtain("a", 10min)->fencing_token(), second.fencing_token());
}

TEST(Leases, WaitAndThrottle) {
  RedisServer redis;
  const Leases leases{redis.url()};
  Lease held = leases.obtain("a", 10min).value();
  std::vector<int> attempts;
  const auto pause = [&](int attempt) {
    attempts.push_back(attempt);
    if (attempt == 3) held.cancel();
    return 1ms;
  };
  EXPECT_FALSE(leases.obtain("a", 10min, {.retries = 2, .pause = pause}));
  EXPECT_TRUE(leases.obtain("a", 10min, {.retries = 9, .pause = pause}));
  EXPECT_THAT(attempts, ElementsAre(1, 2, 1, 2, 3));
  std::stop_source stop;
  stop.request_stop();
  EXPECT_FALSE(leases.obtain("a", 10min, {9, [](int) { return 1h; }, stop.get_token()}));

  EXPECT_TRUE(leases.throttle("mail:7", 1h, 4));
  EXPECT_FALSE(leases.throttle("mail:7", 1h, 4));
  EXPECT_LE(leases.remaining("el:throttle:mail:7").value(), 15min);
}

TEST(LeaseGuard, RenewsUntilTheLeaseIsTakenAway) {
  RedisServer redis;
  const Leases leases{redis.url()};
  EXPECT_TRUE(leases.hold("a"));
  const std::optional<LeaseGuard> guard = leases.hold("a", 3s);
  ASSERT_TRUE(guard);
  const SteadyTime first_deadline = guard->deadline();
  ASSERT_EVENTUALLY(steady_now() > first_deadline + 100ms);
  EXPECT_FALSE(guard->lost());
  EXPECT_EQ(leases.holder("a"), guard->uuid());
  redis.call("SET", prefix + "a", "thief");
  ASSERT_EVENTUALLY(guard->stop_token().stop_requested());
}

TEST(LeaseGuard, FiresWhileARenewalHangs) {
  RedisServer redis;
  const LeaseGuard guard = Leases{redis.url() + "?timeout=150s"}.hold("a", 2s).value();
  redis.signal(SIGSTOP);
  EXPECT_TRUE(test::eventually([&] { return guard.stop_token().stop_requested(); }));
  redis.signal(SIGCONT);
}

/// Every walk-through of a move: a lease from any phase is seen and respected in every other.
void walk_through_every_change_of_phase(const std::string& old_url, const std::string& new_url) {
  const Process process{old_url, new_url};
  std::int64_t last_token = 0;
  for (const int first : {1, 2, 3, 1}) {
    for (const int then : {1, 2, 3}) {
      SCOPED_TRACE(fmt::format("phase {} to {}", first, then));
      Lease lease = process.in_phase(first).obtain("el:1", 10min).value();
      EXPECT_GT(lease.fencing_token(), std::exchange(last_token, lease.fencing_token()));
      const Leases leases = process.in_phase(then);
      EXPECT_FALSE(leases.obtain("el:1", 10min));
      EXPECT_EQ(leases.holder("el:1"), lease.uuid());
      EXPECT_EQ(leases.list().size(), 1);
      EXPECT_TRUE(lease.renew());
      EXPECT_TRUE(leases.renew("el:1", lease.uuid(), 20min));
      EXPECT_GT(leases.remaining("el:1"), 15min);
      EXPECT_TRUE(then == 2 ? lease.cancel() : leases.cancel("el:1", lease.uuid()));
      EXPECT_THAT(leases_in(old_url), IsEmpty());
      EXPECT_THAT(leases_in(new_url), IsEmpty());
    }
  }
}

TEST(LeaseMove, IsSafeBetweenARedisAndAClusterEitherWay) {
  RedisServer redis;
  test::RedisCluster cluster;
  walk_through_every_change_of_phase(redis.url(), cluster.url());
  walk_through_every_change_of_phase(cluster.url(), redis.url());

  const Process process{redis.url(), cluster.url()};
  for (const int phase : {1, 2, 3}) process.in_phase(phase).obtain(std::to_string(phase), 10min);
  EXPECT_THAT(leases_in(redis.url()), ElementsAre("1", "2"));
  EXPECT_THAT(leases_in(cluster.url()), ElementsAre("2", "3"));
}

TEST(LeaseMove, NeverDeadlocksOnTwoAddressesOfOneServer) {
  RedisServer redis;
  for (const std::string& alias : {redis.url(), "unix://" + redis.socket_path()}) {
    walk_through_every_change_of_phase(redis.url(), alias);
    EXPECT_REFUSED(Process(redis.url(), alias).service->protocol().retire(), ConfigError,
                   "same store");
  }
}

struct TwoStores : ::testing::Test {
  RedisServer old_redis;
  RedisServer new_redis;
};

TEST_F(TwoStores, FollowTheFlags) {
  const Leases leases{old_redis.url(), {.new_redis_url = new_redis.url()}};
  flags::FlagStore flags{old_redis.database()};
  for (const Phase phase : {Phase::both_stores, Phase::new_store, Phase::old_store}) {
    set_phase(flags, phase);
    EXPECT_EQ(read_phase(flags), phase);
    ASSERT_TRUE(test::eventually([&] {
      const auto guard = leases.hold("a");
      return old_redis.call("EXISTS", prefix + "a").integer == (phase != Phase::new_store) &&
             new_redis.call("EXISTS", prefix + "a").integer == (phase != Phase::old_store);
    }));
  }
}

TEST_F(TwoStores, TheMarkerOutlastsEachLeaseAndStopsAProcessWithoutTheNewStore) {
  const Process process{old_redis.url(), new_redis.url(), 3};
  const Lease lease = process.leases.obtain("a", 10min).value();
  EXPECT_TRUE(process.leases.renew("a", lease.uuid(), 1h));
  EXPECT_TRUE(process.leases.obtain("brief", 1min));
  const auto marker = process.service->old_store().marker().remaining;
  EXPECT_GT(marker, process.leases.remaining("a"));

  const Leases unaware{old_redis.url()};
  EXPECT_REFUSED(unaware.obtain("a", 10min), ConfigError, "set LEASE_REDIS_URL");
  EXPECT_REFUSED(unaware.exists("a"), ConfigError, "set LEASE_REDIS_URL");
  EXPECT_REFUSED(unaware.cancel("a", lease.uuid()), ConfigError, "set LEASE_REDIS_URL");
  EXPECT_THAT(leases_in(old_redis.url()), IsEmpty());
}

TEST_F(TwoStores, AFailedSecondWriteLeavesNoLease) {
  test::Proxy old_proxy{old_redis.port()};
  test::Proxy new_proxy{new_redis.port()};
  const Process process{old_proxy.url(), new_proxy.url()};
  new_proxy.drop_reply_to(prefix + "a");
  EXPECT_THROW(process.in_phase(2).obtain("a", 10min), OutcomeUnknown);
  old_proxy.drop_reply_to(prefix + "b");
  EXPECT_THROW(process.in_phase(3).obtain("b", 10min), OutcomeUnknown);
  new_redis.call("CONFIG", "SET", "maxmemory", 1);
  EXPECT_REFUSED(process.in_phase(2).obtain("c", 10min), RedisError, "OOM");
  new_redis.call("CONFIG", "SET", "maxmemory", 0);
  EXPECT_THAT(process.leases.list(), IsEmpty());

  new_redis.stop();
  const Process fresh{old_redis.url(), new_redis.url()};
  EXPECT_THROW(fresh.in_phase(2).obtain("d", 10min), RedisUnavailable);
  EXPECT_THAT(leases_in(old_redis.url()), IsEmpty());
}

TEST_F(TwoStores, AWriteThatTimedOutIsUndoneWhenItsStoreThawsThoughTheProcessIsGone) {
  {
    const Process process{old_redis.url(), new_redis.url() + "?timeout=500ms", 2};
    process.leases.obtain("warm", 10min)->cancel();
    new_redis.call("CONFIG", "RESETSTAT");
    new_redis.signal(SIGSTOP);
    EXPECT_THROW(process.leases.obtain("a", 10min), OutcomeUnknown);
    EXPECT_THAT(leases_in(old_redis.url()), IsEmpty());
  }
  new_redis.signal(SIGCONT);
  ASSERT_EVENTUALLY(test::calls_of(new_redis, "set") == 1 && leases_in(new_redis.url()).empty());
}

TEST_F(TwoStores, ACopyThatCouldNotBeErasedGoesWhenItsStoreIsBack) {
  test::Proxy proxy{new_redis.port()};
  const Process process{old_redis.url(), proxy.url() + "?timeout=500ms", 3};
  Lease lease = process.leases.obtain("a", 10min).value();
  proxy.cut();
  EXPECT_THROW(lease.cancel(), Error);
  proxy.restore();
  ASSERT_EVENTUALLY(leases_in(new_redis.url()).empty());
}

TEST_F(TwoStores, RetirementDrainsTheOldStoreAndThenNeedsItNoMore) {
  // The old store's clock is far ahead, so only the handed-over floor keeps tokens growing.
  old_redis.call("SET", "interlock:{leases}:token:" + prefix, 8'000'000'000'000'000);
  const Process stale{old_redis.url(), new_redis.url(), 1};
  const Process idle{old_redis.url() + "?timeout=500ms", new_redis.url(), 3};
  Lease early = stale.leases.obtain("a", 10min).value();
  Lease lasting = idle.leases.obtain("lasting", 10min).value();

  const Process operator_side{old_redis.url(), new_redis.url()};
  EXPECT_THAT(operator_side.service->protocol().retire(), ElementsAre("a"));
  EXPECT_FALSE(operator_side.leases.obtain("a", 10min));
  EXPECT_TRUE(early.renew());
  EXPECT_TRUE(stale.leases.obtain("b", 10min));
  EXPECT_THAT(leases_in(old_redis.url()), ElementsAre("a"));
  EXPECT_TRUE(early.cancel());
  EXPECT_THAT(operator_side.service->protocol().retire(), IsEmpty());
  EXPECT_REFUSED(Leases{old_redis.url()}.obtain("a", 10min), ConfigError, "LEASE_REDIS_URL");

  old_redis.stop();
  EXPECT_TRUE(lasting.renew());
  const Leases started_later{old_redis.url(), {.new_redis_url = new_redis.url()}};
  EXPECT_GT(started_later.obtain("a", 10min)->fencing_token(), early.fencing_token());
  EXPECT_FALSE(Leases{new_redis.url()}.obtain("a", 10min));
  EXPECT_EQ(started_later.list().size(), 3);
}

TEST(Leases, AreNotGrantedOrRenewedUnlessTheReplicaHasThem) {
  RedisServer primary;
  RedisServer replica;
  test::replicate(replica, primary);
  Lease lease = Leases{primary.url() + "?wait_timeout=2s"}.obtain("a", 10min).value();
  EXPECT_EQ(replica.call("GET", prefix + "a").text, lease.uuid());

  replica.signal(SIGSTOP);
  const Leases leases{primary.url() + "?wait_timeout=50ms"};
  EXPECT_REFUSED(leases.obtain("b", 10min), RedisError, "did not confirm");
  EXPECT_REFUSED(leases.renew("a", lease.uuid()), RedisError, "did not confirm");
  EXPECT_THAT(leases_in(primary.url()), ElementsAre("a"));
}

TEST(Leases, SurviveASentinelFailover) {
  test::RedisWithSentinel redis;
  const Leases leases{redis.url() + "?timeout=30s&wait_timeout=10s"};
  Lease lease = leases.obtain("a", 10min).value();
  redis.primary.stop();
  redis.fail_over();
  EXPECT_FALSE(leases.obtain("a", 10min));
  EXPECT_TRUE(lease.renew());
  EXPECT_TRUE(lease.cancel());
  EXPECT_GT(leases.obtain("a", 10min)->fencing_token(), lease.fencing_token());
}

}  // namespace
}  // namespace interlock::lease
