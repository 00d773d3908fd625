// Mirrors of tables of many shapes, through changes of their rows and of their schema.

#include "cli/panels.hpp"
#include "clickhouse/mirror_fixture.hpp"

namespace interlock::test {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

using Mirror = MirrorTest;

TEST_F(Mirror, FollowsEveryKindOfChangeAndLeavesNothingBehind) {
  create_orders(1000);
  EXPECT_THAT(sync().text, HasSubstr("sync orders --install"));
  EXPECT_THAT(sync("--install").text, HasSubstr("Inserted 1000 rows."));
  EXPECT_THAT(sync("--install").text, HasSubstr("Inserted 0 rows."));
  expect_arrival("UPDATE orders SET cents = -1, note = E'a\\tb\\\\' WHERE id < 300");
  expect_arrival("DELETE FROM orders WHERE id % 3 = 0; UPDATE orders SET id = -id WHERE id > 900");
  expect_arrival(
      "SET session_replication_role = replica; INSERT INTO orders VALUES (3, 3); RESET ALL");
  expect_arrival("TRUNCATE orders; INSERT INTO orders VALUES (5, 6)");
  EXPECT_THAT(cli({"doctor"}).text, ContainsRegex("ok +sync orders +it follows its table"));

  project.write("interlock.yml", "clickhouse: {}");
  EXPECT_THAT(cli({"doctor"}).text, HasSubstr("sync orders --uninstall"));
  EXPECT_EQ(sync("--uninstall").code, 0);
  EXPECT_THAT(rows(pg(),
                   "SELECT relname FROM pg_class WHERE relname ~ 'interlock_mirror' UNION "
                   "SELECT proname FROM pg_proc WHERE proname ~ 'interlock' UNION SELECT "
                   "tgname FROM pg_trigger WHERE NOT tgisinternal"),
              IsEmpty());
  pg().script("UPDATE orders SET id = 7");
  warehouse().install_mirror("orders");
  expect_equal();
}

TEST_F(Mirror, TakesKeysOfManyTypesAndOddNames) {
  pg().script(R"(
    CREATE SCHEMA "My Shop"; CREATE TYPE size AS ENUM ('small', 'Large');
    CREATE TABLE "My Shop"."Odd ""{}' $$" (
      "key_2" text COLLATE "und-x-icu", "a`b" uuid, at timestamptz, size size, code char(3), raw bytea,
      price numeric(6, 2), day date, "select" int,
      PRIMARY KEY ("a`b", key_2, at, size, code, raw, price, day));
    CREATE VIEW odd AS SELECT * FROM "My Shop"."Odd ""{}' $$";
    INSERT INTO odd SELECT (ARRAY['a', 'B', 'é', E'\t''', ''])[i % 5 + 1], md5((i / 40)::text)::uuid,
      '1969-12-31 23:59:59.5+00'::timestamptz + i % 2 * interval '1s', (enum_range(NULL::size))[i / 2 % 2 + 1],
      'x', int4send(i * 77), i / 7.0, '2027-01-01', i FROM generate_series(1, 900) AS i)");
  settings.syncs.clear();
  settings.syncs["Odd name!"] = {
      .table = "orders", .batch_size = 7, .mirror = R"(My Shop.Odd "{}' $$)"};
  warehouse().install_mirror("Odd name!");
  pg().script(
      R"(DELETE FROM odd WHERE "select" < 9; UPDATE odd SET key_2 = 'z' WHERE "select" > 890)");
  const clickhouse::MirrorComparison found = warehouse().verify_mirror("Odd name!");
  EXPECT_THAT(found.examples, IsEmpty());
  EXPECT_EQ(found.rows, 892);
  expect_equal(R"(key_2, "a`b", size, code, day, "select")", "odd");
}

TEST_F(Mirror, ChoosesTypesThatHoldTheValues) {
  pg().script(R"(
    CREATE TABLE orders (id bigint PRIMARY KEY, paid boolean, total numeric, tags text[], sizes int[] NOT NULL,
      details jsonb, weight real, secret text, twice bigint GENERATED ALWAYS AS (id * 2) STORED);
    INSERT INTO orders VALUES (1, true, 1.25, ARRAY['é''\n', NULL], '{1}', '{"a": null}', 0.1, 'hunter2'),
      (2, NULL, NULL, NULL, '{}', NULL, 'NaN', NULL))");
  settings.syncs["orders"].exclude = {"secrit"};
  EXPECT_REFUSED(warehouse().install_mirror("orders"), Error, R"(did you mean "secret")");
  settings.syncs["orders"].exclude = {"secret"};
  warehouse().install_mirror("orders");
  EXPECT_THAT(select("SELECT * EXCEPT (_version, _deleted) FROM orders FINAL ORDER BY id"),
              ElementsAre(R"(1|true|1.25|['é'\n',NULL]|[1]|{"a": null}|0.1|2)",
                          "2|NULL|NULL|NULL|[]|NULL|nan|4"));
  EXPECT_EQ(warehouse().verify_mirror("orders").rows, 2);
}

TEST_F(Mirror, FollowsPartitionsAsTheyComeAndGo) {
  pg().script(R"(
    CREATE TABLE orders (id int PRIMARY KEY, cents int NOT NULL, note text NOT NULL DEFAULT '') PARTITION BY RANGE (id);
    CREATE TABLE low PARTITION OF orders FOR VALUES FROM (0) TO (100);
    CREATE TABLE middle PARTITION OF orders FOR VALUES FROM (100) TO (200);
    INSERT INTO orders SELECT id, id FROM generate_series(1, 150) AS id;
    CREATE TABLE high (note text NOT NULL, cents int NOT NULL, id int NOT NULL);
    INSERT INTO high VALUES ('attached', 1, 201))");
  warehouse().install_mirror("orders");
  expect_arrival("UPDATE orders SET id = 199 WHERE id = 1");
  pg().script("ALTER TABLE orders ATTACH PARTITION high DEFAULT");
  EXPECT_EQ(warehouse().sync("orders").records_inserted, 1);
  expect_arrival("UPDATE high SET cents = 2");
  expect_arrival(
      "ALTER TABLE orders DETACH PARTITION high; UPDATE high SET cents = 3;"
      "ALTER TABLE orders ATTACH PARTITION high DEFAULT");
  expect_arrival("TRUNCATE low");
  expect_arrival("DROP TABLE middle");
  pg().script("ALTER TABLE high DISABLE TRIGGER ALL");
  EXPECT_REFUSED(warehouse().sync("orders"), Error, "no longer always enabled");
}

TEST_F(Mirror, AddsColumnsAndNamesTheOtherChangesOfItsSchema) {
  create_orders(10);
  warehouse().install_mirror("orders");
  const auto follow_advice = [&](const std::string& change, const char* advice) {
    pg().script(change);
    const std::string message = sync().text;
    ASSERT_THAT(message, HasSubstr(advice));
    sql(message.substr(message.rfind("ALTER TABLE")));
  };
  expect_arrival("ALTER TABLE orders ADD tax int DEFAULT 7", "id, tax");
  expect_arrival("ALTER TABLE orders ALTER tax SET NOT NULL, ALTER cents TYPE int USING cents * 2",
                 "id, cents");
  expect_arrival("ALTER TABLE orders DROP tax, ADD tax int DEFAULT 8", "id, tax");
  follow_advice("ALTER TABLE orders DROP tax", "nothing fills its column `tax`");
  follow_advice("ALTER TABLE orders RENAME note TO remark", "RENAME COLUMN `note`");
  expect_arrival("UPDATE orders SET remark = 'kept' WHERE id = 1", "id, remark");
  follow_advice("ALTER TABLE orders ALTER cents TYPE numeric(9, 2)", "should now be Decimal(9, 2)");
  expect_arrival("UPDATE orders SET cents = cents + 0.25", "id, cents");
}

TEST_F(Mirror, NeverBreaksTheApplication) {
  create_orders(10);
  warehouse().install_mirror("orders");
  pg().script("CREATE ROLE app LOGIN; GRANT ALL ON orders TO app");
  postgres::Connection app{settings.database_url};
  app.script("SET ROLE app; SET search_path = ''; UPDATE public.orders SET cents = 0");
  EXPECT_THROW(pg().script("DROP TABLE interlock_mirror_orders"), postgres::Refused);

  pg().script("ALTER TABLE orders RENAME id TO number");
  app.script("DELETE FROM public.orders WHERE number = 1");
  EXPECT_REFUSED(warehouse().sync("orders"), Error, "primary key of public.orders has changed");
  expect_arrival("ALTER TABLE orders RENAME number TO id");

  pg().script("ALTER TABLE orders ALTER id TYPE bigint");
  app.script("UPDATE public.orders SET id = 5000000000 WHERE id = 2");
  EXPECT_REFUSED(warehouse().install_mirror("orders"), Error, "drop the table");
  sql("DROP TABLE orders");
  warehouse().install_mirror("orders");
  app.script("DELETE FROM public.orders WHERE id = 3");
  expect_arrival("SELECT 1");
}

TEST_F(Mirror, NoticesWhatItsTriggerHasMissed) {
  create_orders(10);
  warehouse().install_mirror("orders");
  expect_arrival(
      "ALTER TABLE orders DISABLE TRIGGER USER; DELETE FROM orders WHERE id = 1;"
      "ALTER TABLE orders ENABLE ALWAYS TRIGGER interlock_mirror_orders");
  expect_arrival("DELETE FROM orders WHERE id = 2; TRUNCATE interlock_mirror_orders");
  pg().script("ALTER TABLE orders DISABLE TRIGGER USER; DELETE FROM orders WHERE id = 3");
  EXPECT_EQ(sync().code, 1);
  EXPECT_THAT(cli({"clickhouse", "status"}).text, HasSubstr("--install"));
  EXPECT_THAT(cli({"doctor"}).text, ContainsRegex("failure +sync orders .*trigger"));
  warehouse().install_mirror("orders");
  expect_equal();

  sql("CREATE TABLE fresh AS orders; EXCHANGE TABLES fresh AND orders");
  EXPECT_REFUSED(warehouse().sync("orders"), Error, "not the table that the mirror has filled");
  warehouse().install_mirror("orders");
  expect_equal();
}

TEST_F(Mirror, HidesARowThatIsSetAsideUntilItFits) {
  create_orders(5);
  sql("CREATE TABLE orders (id Int64, cents UInt8, note LowCardinality(String), _version UInt64, "
      "_deleted UInt8) ENGINE = ReplacingMergeTree(_version, _deleted) PARTITION BY id % 2 ORDER "
      "BY id");
  warehouse().install_mirror("orders");
  for (const char* cents : {"300", "301"}) {
    pg().script(fmt::format("UPDATE orders SET cents = {} WHERE id < 4", cents));
    EXPECT_EQ(sync().code, 1);
    expect_equal("id, cents", "orders WHERE id >= 4");
    EXPECT_EQ(warehouse().status().syncs[0].rejected_rows, 3);
  }
  EXPECT_THAT(sync("--verify").text,
              AllOf(HasSubstr("3 rows missing"), HasSubstr("(1) is set aside"),
                    HasSubstr("--retry-rejected"), Not(HasSubstr("--recopy"))));

  pg().script("UPDATE orders SET cents = 9 WHERE id = 1; DELETE FROM orders WHERE id = 2");
  warehouse().sync("orders");
  EXPECT_THAT(rows(pg(), "SELECT key FROM interlock_clickhouse_rejects"), ElementsAre("3"));
  sql("ALTER TABLE orders MODIFY COLUMN cents UInt16");
  EXPECT_EQ(sync("--retry-rejected").code, 0);
  expect_equal();
  EXPECT_EQ(warehouse().status().syncs[0].rejected_rows, 0);
}

TEST_F(Mirror, VerifyFindsEachKindOfDifferenceAndRecopyRemovesIt) {
  create_orders(1000);
  warehouse().install_mirror("orders");
  EXPECT_THAT(sync("--verify").text, HasSubstr("matches PostgreSQL: 1000 rows."));
  sql("INSERT INTO orders VALUES (-1, 0, '', 1, 0), (5000, 0, '', 1, 0);"
      "ALTER TABLE orders DELETE WHERE id IN (200, 201), UPDATE cents = 0 WHERE id = 777 SETTINGS "
      "mutations_sync = 2");
  const Ran ran = sync("--verify");
  EXPECT_EQ(ran.code, 1);
  EXPECT_THAT(ran.text,
              AllOf(HasSubstr("2 rows missing, 2 unexpected, 1 different"),
                    HasSubstr("(777) has cents = 777 in PostgreSQL, and 0 in ClickHouse")));
  EXPECT_EQ(sync("--recopy").code, 0);
  expect_equal();
}

TEST_F(Mirror, RefusesWhatItCannotFollowAndChangesNothing) {
  const auto expect_refusal = [&](const char* why) {
    EXPECT_REFUSED(warehouse().install_mirror("orders"), Error, why);
    EXPECT_THAT(rows(pg(), "SELECT relname FROM pg_class WHERE relname ~ 'interlock'"), IsEmpty());
  };
  for (const auto& [definition, why] : std::vector<std::pair<const char*, const char*>>{
           {"TABLE orders (id int)", "no primary key"},
           {"TABLE orders (id int PRIMARY KEY DEFERRABLE)", "deferrable"},
           {"TABLE orders (id numeric PRIMARY KEY)", "two spellings"},
           {"TABLE orders (id int PRIMARY KEY, _version int)", "`exclude`"},
           {"UNLOGGED TABLE orders (id int PRIMARY KEY)", "unlogged"},
           {"TABLE orders (id int PRIMARY KEY); CREATE TABLE heir () INHERITS (orders)",
            "inherit"}}) {
    pg().script(fmt::format("CREATE {}", definition));
    expect_refusal(why);
    pg().script("DROP TABLE orders CASCADE");
  }
  EXPECT_THAT(select("SHOW TABLES LIKE 'orders'"), IsEmpty());

  create_orders(1);
  const char* const replacing = "ReplacingMergeTree(_version, _deleted)";
  for (const auto& [engine, why] : std::vector<std::pair<std::string, const char*>>{
           {"MergeTree ORDER BY id", "no ReplacingMergeTree"},
           {fmt::format("{} ORDER BY (cents, id)", replacing), "not by the primary key"},
           {fmt::format("{} PARTITION BY cents ORDER BY id", replacing), "partitioned by"},
           {fmt::format("{} ORDER BY id AS SELECT 9, 9, '', 9, 0", replacing), "has rows"}}) {
    sql("CREATE OR REPLACE TABLE orders (id Int32, cents Int32, note String, _version UInt64, "
        "_deleted UInt8) ENGINE = " +
        engine);
    expect_refusal(why);
  }
}

TEST_F(Mirror, RunsInAServerWhichExportsItsState) {
  create_orders(10);
  warehouse().install_mirror("orders");
  sql("CREATE MATERIALIZED VIEW cents_mv ENGINE = SummingMergeTree ORDER BY () AS SELECT "
      "sum(cents) FROM orders");
  EXPECT_THAT(cli({"doctor"}).text, ContainsRegex("warning +sync orders .*cents_mv can be wrong"));
  settings.syncs["orders"].cron = "0 0 29 2 *";
  const Server& server = start_with_module();
  pg().script("DELETE FROM orders WHERE id > 5");
  EXPECT_THAT(server.metrics(), Not(HasSubstr("lag_seconds{sync=\"orders\"} 0\n")));
  enqueue("ClickHouse::SyncCronWorker", "orders");
  ASSERT_EVENTUALLY_SHOWS(server.metrics(), HasSubstr("lag_seconds{sync=\"orders\"} 0\n"));
  expect_equal();
  pg().script("ALTER TABLE orders DISABLE TRIGGER USER");
  EXPECT_THAT(server.metrics(),
              HasSubstr("interlock_clickhouse_sync_failing{sync=\"orders\"} 1\n"));
}

}  // namespace
}  // namespace interlock::test
