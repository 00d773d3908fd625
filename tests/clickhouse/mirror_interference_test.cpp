// Mirrors whose surroundings are changed by others, in either database.

#include <future>
#include <set>

#include "clickhouse/mirror_fixture.hpp"

namespace interlock::test {
namespace {

using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

using DisturbedMirror = MirrorTest;

TEST_F(DisturbedMirror, RefusesATtlAndDeletesBesideComputedColumns) {
  create_orders(5);
  warehouse().install_mirror("orders");
  sql("ALTER TABLE orders MODIFY TTL toDate(cents) + INTERVAL 100 YEAR");
  EXPECT_REFUSED(warehouse().sync("orders"), Error, "REMOVE TTL");
  sql("ALTER TABLE orders REMOVE TTL; ALTER TABLE orders ADD COLUMN share Int32 DEFAULT "
      "intDiv(100, "
      "cents), ADD COLUMN size Enum8('small' = 1) MATERIALIZED intDiv(cents, cents)");
  expect_arrival("DELETE FROM orders WHERE id < 3; UPDATE orders SET cents = 50 WHERE id = 3");
  EXPECT_EQ(value("SELECT share, size FROM orders FINAL WHERE id = 3"), "2|small");
  sql("ALTER TABLE orders ADD INDEX shares intDiv(100, cents) TYPE minmax");
  pg().script("DELETE FROM orders WHERE id = 4");
  EXPECT_REFUSED(warehouse().sync("orders"), Error, "did not take a deletion");
  sql("ALTER TABLE orders DROP INDEX shares");
  expect_arrival("SELECT 1");
  pg().script("ALTER TABLE orders ADD size text");
  EXPECT_REFUSED(warehouse().sync("orders"), Error, "`size` is MATERIALIZED");
}

TEST_F(DisturbedMirror, HoldsNoPartitionWhileItWaitsForAnother) {
  pg().script(R"(
    CREATE TABLE orders (id int PRIMARY KEY) PARTITION BY LIST (id);
    CREATE TABLE one PARTITION OF orders FOR VALUES IN (1);
    CREATE TABLE two PARTITION OF orders FOR VALUES IN (2))");
  warehouse().install_mirror("orders");
  pg().script("INSERT INTO orders VALUES (1), (2)");
  std::atomic<bool> is_waiting = false;
  const clickhouse::Observer observer{.note = [&](std::string_view text) {
    if (text.find("has locked") != std::string_view::npos) is_waiting = true;
  }};
  std::future<clickhouse::SyncResult> run;
  postgres::Connection app{settings.database_url};
  app.script("BEGIN; TRUNCATE two");
  run = std::async(std::launch::async, [&] { return warehouse().sync("orders", observer); });
  ASSERT_EVENTUALLY(is_waiting.load());
  app.script("TRUNCATE one; INSERT INTO orders VALUES (2); COMMIT");
  run.get();
  expect_equal("id");
}

TEST_F(DisturbedMirror, InstallsOnPartitionsWithoutMakingAWriterADeadlocksVictim) {
  pg().script(R"(
    CREATE TABLE orders (id int PRIMARY KEY) PARTITION BY LIST (id);
    CREATE TABLE one PARTITION OF orders FOR VALUES IN (1);
    CREATE TABLE two PARTITION OF orders FOR VALUES IN (2);
    ALTER ROLE postgres SET deadlock_timeout = '4s')");
  std::future<clickhouse::SyncResult> install;
  postgres::Connection app{settings.database_url};
  app.script("BEGIN; INSERT INTO two VALUES (2)");

  settings.wait = {};
  EXPECT_REFUSED(warehouse().install_mirror("orders"), Error, "transactions that use the table");
  EXPECT_THAT(rows(pg(), "SELECT count(*) FROM pg_trigger WHERE NOT tgisinternal"),
              ElementsAre("0"));

  settings.wait = std::chrono::minutes{2};
  install = std::async(std::launch::async, [&] { return warehouse().install_mirror("orders"); });
  // By its fourth attempt it would wait 4 seconds for a table without partitions.
  std::set<std::string> attempts;
  ASSERT_TRUE(eventually([&] {
    for (const std::string& start :
         rows(pg(),
              "SELECT waitstart FROM pg_locks WHERE NOT granted "
              "AND relation = 'two'::regclass AND waitstart IS NOT NULL")) {
      attempts.insert(start);
    }
    return attempts.size() >= 4;
  }));
  // It holds the first partition now, so this closes a circle, and looks for one after 3 seconds.
  app.script("SET LOCAL deadlock_timeout = '3s'; INSERT INTO one VALUES (1); COMMIT");
  install.get();
  expect_equal("id");
}

TEST_F(DisturbedMirror, CopiesMoneyAgainWhenItsLocaleChanges) {
  pg().script(
      "CREATE TABLE orders (id int PRIMARY KEY, price money); INSERT INTO orders VALUES (1, 2.5), "
      "(2, 1000); ALTER ROLE postgres SET lc_monetary = 'C'");
  warehouse().install_mirror("orders");
  EXPECT_EQ(warehouse().sync("orders").records_inserted, 0);
  // Every system has this one, although it prints the same text.
  pg().script("ALTER ROLE postgres SET lc_monetary = 'C.UTF-8'");
  EXPECT_EQ(warehouse().sync("orders").records_inserted, 2);
  EXPECT_EQ(warehouse().sync("orders").records_inserted, 0);
  expect_equal("id, price");
}

TEST_F(DisturbedMirror, StopsForAColumnThatWouldCutItsTimes) {
  pg().script(
      "CREATE TABLE orders (id int PRIMARY KEY, at timestamptz NOT NULL);"
      "INSERT INTO orders VALUES (1, '2027-01-02 03:04:05.5+00')");
  sql("CREATE TABLE orders (id Int32, at DateTime('UTC'), _version UInt64, _deleted UInt8) ENGINE "
      "= "
      "ReplacingMergeTree(_version, _deleted) ORDER BY id");
  EXPECT_REFUSED(warehouse().install_mirror("orders"), Error, "DateTime64(6)");
  sql("ALTER TABLE orders MODIFY COLUMN at DateTime64(6, 'UTC')");
  warehouse().sync("orders");
  EXPECT_EQ(value("SELECT at FROM orders FINAL"), "2027-01-02 03:04:05.500000");
}

TEST_F(DisturbedMirror, SetsRowsAsideWhileItReadsTheNextLargeBatch) {
  create_orders(70'000);
  settings.syncs["orders"].batch_size = 25'000;
  pg().script(
      "ALTER TABLE orders ADD price numeric DEFAULT 1;"
      "UPDATE orders SET price = 'NaN' WHERE id % 1000 = 0");
  EXPECT_EQ(warehouse().install_mirror("orders").records_rejected, 70);
  pg().script("UPDATE orders SET price = CASE WHEN id % 2000 = 1 THEN 'NaN'::numeric ELSE 2 END");
  EXPECT_EQ(warehouse().sync("orders").records_rejected, 35);
  EXPECT_THAT(rows(pg(), "SELECT count(*) FROM interlock_clickhouse_rejects"), ElementsAre("35"));
  EXPECT_EQ(value("SELECT count(), min(price) FROM orders FINAL"), "69965|2");
}

TEST_F(DisturbedMirror, LetsWritesThroughWhileItsEventsTableIsOutOfReach) {
  create_orders(9);
  warehouse().install_mirror("orders");
  for (const char* change :
       {"CREATE SCHEMA other; ALTER TABLE interlock_mirror_orders SET SCHEMA other",
        "ALTER SCHEMA public RENAME TO app; ALTER ROLE ALL SET search_path = app; SET search_path "
        "= app"}) {
    SCOPED_TRACE(change);
    pg().script(change);
    pg().script("UPDATE orders SET cents = cents + 1");
    EXPECT_THAT(sync().text, HasSubstr("cannot reach its events table"));
    EXPECT_THAT(cli({"doctor"}).text, ContainsRegex("failure +sync orders .*--install"));
    EXPECT_EQ(sync("--install").code, 0);
    expect_equal();
    pg().script("UPDATE orders SET cents = cents + 1");
    EXPECT_EQ(sync().code, 0);
    expect_equal();
  }
  EXPECT_THAT(rows(pg(), "SELECT count(*) FROM pg_class WHERE relname = 'interlock_mirror_orders'"),
              ElementsAre("1"));
}

TEST_F(DisturbedMirror, CopiesWhatItMissedWhileItsInstallerLackedARight) {
  create_orders(9);
  warehouse().install_mirror("orders");
  pg().script(
      "CREATE ROLE installer; ALTER FUNCTION interlock_mirror_orders OWNER TO installer;"
      "ALTER TABLE interlock_mirror_orders OWNER TO installer; REVOKE USAGE ON SCHEMA public FROM "
      "PUBLIC;"
      "DELETE FROM orders WHERE id = 1");
  EXPECT_REFUSED(warehouse().sync("orders"), Error, "cannot reach its events table");
  postgres::Connection late{settings.database_url};
  late.script("BEGIN; DELETE FROM orders WHERE id = 2");
  expect_arrival("GRANT USAGE ON SCHEMA public TO installer");
  late.script("COMMIT");
  expect_arrival("SELECT 1");
}

TEST_F(DisturbedMirror, FindsAndRemovesVersionsThatAreNotItsOwn) {
  create_orders(9);
  warehouse().install_mirror("orders");
  sql("INSERT INTO orders VALUES (1, 0, 'wrong', 1800000000000000000, 0), (2, 0, '', "
      "1800000000000000000, 1), (99, 0, '', 18446744073709551615, 0)");
  EXPECT_THAT(sync("--verify").text, HasSubstr("1 row missing, 1 unexpected, 1 different"));
  EXPECT_EQ(sync("--recopy").code, 0);
  expect_equal();
  expect_arrival("DELETE FROM orders WHERE id = 1");
}

TEST_F(DisturbedMirror, FollowsAKeyWhoseEnumIsReplaced) {
  pg().script("CREATE TYPE size AS ENUM ('s', 'm'); CREATE TABLE orders (id size PRIMARY KEY)");
  warehouse().install_mirror("orders");
  expect_arrival("INSERT INTO orders VALUES ('s'), ('m')", "id");
  expect_arrival(
      "DELETE FROM orders WHERE id = 's'; ALTER TYPE size RENAME TO old; CREATE TYPE size AS ENUM "
      "('m', 'l');"
      "ALTER TABLE orders ALTER id TYPE size USING id::text::size; DROP TYPE old",
      "id");
  // The connection that ran the trigger before the change can still read the key.
  pg().script("INSERT INTO orders VALUES ('l')");
  EXPECT_EQ(warehouse().sync("orders").records_inserted, 1);
  EXPECT_EQ(warehouse().verify_mirror("orders").rows, 2);

  pg().script("ALTER TABLE interlock_mirror_orders DROP key_1");
  EXPECT_REFUSED(warehouse().sync("orders"), Error, "--install");
  warehouse().install_mirror("orders");
  expect_arrival("DELETE FROM orders WHERE id = 'l'", "id");
}

TEST_F(DisturbedMirror, CopiesAgainWhenAColumnGetsAnotherTypeInClickHouse) {
  create_orders(300);
  warehouse().install_mirror("orders");
  sql("ALTER TABLE orders MODIFY COLUMN cents UInt8");
  EXPECT_EQ(warehouse().sync("orders").records_rejected, 45);
  expect_equal("id, cents", "orders WHERE cents < 256");
  EXPECT_EQ(warehouse().sync("orders").records_inserted, 0);
}

TEST_F(DisturbedMirror, DependsNeitherOnOutputSettingsNorOnDotsInNames) {
  pg().script(R"(
    ALTER ROLE ALL SET IntervalStyle = iso_8601;
    CREATE TABLE orders (id int PRIMARY KEY, took interval, "a.b" int[] NOT NULL, "a.c" int[] NOT NULL);
    INSERT INTO orders VALUES (1, '1 day', '{1}', '{1,2}'))");
  EXPECT_EQ(sync("--install").code, 0);
  EXPECT_EQ(value("SELECT took, `a.b`, `a.c` FROM orders"), "1 day|[1]|[1,2]");
}

}  // namespace
}  // namespace interlock::test
