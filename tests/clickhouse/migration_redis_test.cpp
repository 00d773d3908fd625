// Migrations when Redis loses its data, or is not the one that the writers use.

#include "clickhouse/migration_fixture.hpp"

namespace interlock::test {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

constexpr const char* mark = "interlock:clickhouse:half_applied";
constexpr const char* redis_id = "interlock:clickhouse:redis_id";

class MigrationsAndRedis : public Migrations {
 protected:
  MigrationsAndRedis() { add("Load", {.writes_to_clickhouse = true}); }

  void half_apply() {
    migration("1_half", "INSERT INTO t VALUES (1); SELEC 2");
    EXPECT_REFUSED(warehouse().migrate(), Error, "writers stay parked");
  }
  void finish_and_expect_the_writer() {
    EXPECT_EQ(started.size(), 0);
    migration("1_half", "INSERT INTO t VALUES (1); SELECT 2");
    warehouse().migrate();
    ASSERT_EVENTUALLY(finished.size() == 1);
  }
  bool is_on_record() {
    return value("EXISTS TABLE interlock_redis") == "1" &&
           value(fmt::format("SELECT count() FROM interlock_redis WHERE id = '{}'",
                             redis.call("GET", redis_id).text)) != "0";
  }
};

TEST_F(MigrationsAndRedis, ANewServerFindsAHalfAppliedMigrationInTheHistory) {
  half_apply();
  redis.call("FLUSHALL");
  enqueue("Load", 1);
  start_with_module();
  ASSERT_EVENTUALLY(parked() == 1 && !keys(mark).empty());
  finish_and_expect_the_writer();
}

TEST_F(MigrationsAndRedis, ARunningServerMarksItAgainUnasked) {
  start_with_module();
  ASSERT_EVENTUALLY(is_on_record());
  half_apply();
  redis.call("DEL", mark, redis_id);
  ASSERT_EVENTUALLY(!keys(mark).empty() && is_on_record());
  enqueue("Load", 1);
  ASSERT_EVENTUALLY(parked() == 1);
  finish_and_expect_the_writer();
}

TEST_F(MigrationsAndRedis, AnOldSnapshotOfRedisReleasesNoWriter) {
  settings.lease_ttl = std::chrono::hours{1};
  add("Earlier", {.writes_to_clickhouse = true});
  start_with_module();
  enqueue("Earlier", 0);
  ASSERT_EVENTUALLY(finished.size() == 1);
  half_apply();
  enqueue("Load", 1);
  ASSERT_EVENTUALLY(parked() == 1);
  redis.call("DEL", mark);
  ASSERT_EVENTUALLY(!keys(mark).empty());
  EXPECT_EQ(started.size(), 1);
}

TEST_F(MigrationsAndRedis, StatusMakesTrueWhatItSays) {
  half_apply();
  redis.call("FLUSHALL");
  EXPECT_THAT(cli({"clickhouse", "status"}).text, HasSubstr("writers stay parked"));
  EXPECT_EQ(keys(mark).size(), 1);
}

TEST_F(MigrationsAndRedis, AWriterWaitsWhileNobodyCanTell) {
  const ReservedPort closed;
  settings.url = fmt::format("http://127.0.0.1:{}", closed.number());
  start_with_module();
  enqueue("Load", 1);
  ASSERT_EVENTUALLY(log.count({"cannot tell whether ClickHouse is being migrated"}) > 0);
  EXPECT_EQ(started.size(), 0);
}

TEST_F(MigrationsAndRedis, AnotherRedisThanTheServersIsRefused) {
  start_with_module();
  ASSERT_EVENTUALLY(is_on_record());
  add_number(1);
  const RedisServer other;
  const auto elsewhere = [&](std::vector<std::string> arguments) {
    ChildOptions child = command(std::move(arguments));
    child.environment["REDIS_URL"] = other.url();
    Program program{child};
    program.wait();
    return program.output() + program.errors();
  };
  EXPECT_THAT(elsewhere({"clickhouse", "migrate"}),
              AllOf(HasSubstr(fmt::format("another Redis, 127.0.0.1:{}", redis.port())),
                    HasSubstr("--accept-redis")));
  EXPECT_THAT(elsewhere({"doctor"}), ContainsRegex("failure +clickhouse migr.*another Redis"));
  sql("CREATE TABLE u AS t; CREATE MATERIALIZED VIEW mv TO u AS SELECT n FROM t");
  EXPECT_THAT(elsewhere({"clickhouse", "rebuild", "mv"}), HasSubstr("another Redis"));
  EXPECT_EQ(numbers_in_t(), "[]");

  servers.clear();
  EXPECT_THAT(elsewhere({"clickhouse", "migrate", "--accept-redis"}),
              HasSubstr("1 migration applied"));
  EXPECT_REFUSED(warehouse().rollback(), Error, "another Redis");
}

TEST_F(MigrationsAndRedis, OneRedisIsKnownUnderAnyAddressAndAfterALoss) {
  add_number(1);
  warehouse().migrate();
  const clickhouse::Warehouse through_proxy{settings, proxy.url()};
  EXPECT_THAT(through_proxy.migrate(), IsEmpty());
  redis.call("FLUSHALL");
  warehouse().rollback();
  EXPECT_EQ(through_proxy.migrate().size(), 1);
}

}  // namespace
}  // namespace interlock::test
