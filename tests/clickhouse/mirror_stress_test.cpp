// Mirrors against PostgreSQL's own contents, under concurrent transactions and kills.

#include <atomic>
#include <future>
#include <random>

#include "cli/panels.hpp"
#include "clickhouse/mirror_fixture.hpp"

namespace interlock::test {
namespace {

using namespace std::chrono_literals;
using ::testing::IsEmpty;

/// An application that changes `orders` at random, until it is destroyed.
class Application {
 public:
  Application(const std::string& url, unsigned seed, int keys) {
    for (unsigned thread = 0; thread < 3; ++thread) {
      threads_.emplace_back([=, this](const std::stop_token& stop) {
        postgres::Connection connection{url};
        connection.script("SET lock_timeout = '50ms'");
        std::mt19937 random{seed * 10 + thread};
        while (!stop.stop_requested()) transact(connection, random, keys);
      });
    }
  }

  std::atomic<int> commits = 0;

 private:
  void transact(postgres::Connection& connection, std::mt19937& random, int keys) {
    constexpr std::array statements{
        "INSERT INTO orders VALUES ({0}, {1}) ON CONFLICT (id) DO UPDATE SET cents = {1}",
        "UPDATE orders SET cents = cents + 1, note = repeat('x', {1} % 300) WHERE id BETWEEN {0} "
        "AND {0} + 5",
        "DELETE FROM orders WHERE id = {0}",
        "UPDATE orders SET id = {1} WHERE id = {0}",
        "SAVEPOINT s; DELETE FROM orders WHERE id = {0}; ROLLBACK TO s; DELETE FROM orders WHERE "
        "id = {1}",
        "SELECT pg_sleep({1} % 100 / 1000.0)"};
    std::string script;
    for (auto count = 1 + random() % 4; count > 0; --count) {
      const char* const statement = statements.at(random() % statements.size());
      const auto first = random() % keys;
      script += fmt::format(fmt::runtime(statement), first, random() % keys) + ';';
    }
    const bool rolls_back = random() % 6 == 0;
    try {
      postgres::Transaction transaction{connection};
      connection.script(script);
      if (rolls_back) return;
      transaction.commit();
      ++commits;
    } catch (const postgres::Refused& refusal) {
      EXPECT_THAT(refusal.sqlstate(), ::testing::AnyOf("23505", "55P03", "40P01"))
          << refusal.what();
    }
  }

  std::vector<std::jthread> threads_;
};

using BusyMirror = MirrorTest;

TEST_F(BusyMirror, EqualsPostgresAfterRandomTransactionsAndKills) {
  constexpr int keys = 2000;
  create_orders(keys);
  std::mt19937 random{13};
  for (unsigned round = 0; round < 4; ++round) {
    SCOPED_TRACE(round);
    {
      const Application application{settings.database_url, round, keys};
      ASSERT_EVENTUALLY(application.commits > 10);
      if (round == 2) {
        pg().script("TRUNCATE orders; INSERT INTO orders SELECT generate_series(1, 2000, 2), 0");
      }
      if (round == 3) pg().script("VACUUM FULL orders");
      for (int kill = 0; kill < 3; ++kill) {
        kill_at_statement(static_cast<int>(2 + random() % 3),
                          {"clickhouse", "sync", "orders", "--install"});
      }
      // It takes its row lock and its event before the others, and commits after them.
      postgres::Connection late{settings.database_url};
      late.script(fmt::format(
          "BEGIN; INSERT INTO orders VALUES (-1, {0}) ON CONFLICT (id) DO UPDATE SET cents = {0}",
          round));
      auto rival = std::async(std::launch::async, [&] { warehouse().sync("orders"); });
      warehouse().sync("orders");
      rival.get();
      const clickhouse::MirrorComparison found = warehouse().verify_mirror("orders");
      EXPECT_THAT(found.examples, IsEmpty());
      EXPECT_GT(found.rows, keys / 10);
      late.script("COMMIT");
    }
    warehouse().sync("orders");
    expect_equal();
  }
}

TEST_F(BusyMirror, ResumesItsCopyAndEndsEqualWhereverItIsKilled) {
  create_orders(3000);
  pg().script("ANALYZE orders");
  ASSERT_TRUE(kill_at_statement(5, {"clickhouse", "sync", "orders", "--install"}));
  const std::int64_t left = warehouse().status().syncs[0].rows_to_copy.value_or(0);
  EXPECT_THAT(left, ::testing::AllOf(::testing::Gt(1000), ::testing::Lt(2800)));
  EXPECT_LT(std::abs(warehouse().install_mirror("orders").records_inserted - left), 200);
  expect_equal();

  int step = 1;
  for (bool was_killed = true; was_killed; ++step) {
    pg().script(fmt::format(
        "TRUNCATE orders; INSERT INTO orders SELECT generate_series({0}, 300, {0}), {0};"
        "DELETE FROM orders WHERE id < 20",
        step));
    was_killed = kill_at_statement(step, {"clickhouse", "sync", "orders"});
    expect_arrival("UPDATE orders SET id = -id WHERE id > 250");
  }
  EXPECT_GT(step, 4);
}

TEST_F(BusyMirror, WaitsForATransactionThatBeganBeforeItsTrigger) {
  create_orders(10);
  postgres::Connection early{settings.database_url};
  early.script("BEGIN; DELETE FROM orders WHERE id = 1");
  Program installer{command({"clickhouse", "sync", "orders", "--install"})};
  ASSERT_EVENTUALLY_SHOWS(installer.errors(),
                          ::testing::HasSubstr("waiting for PostgreSQL's transactions"));
  pg().script("UPDATE orders SET cents = 0 WHERE id = 2");
  early.script("COMMIT");
  EXPECT_TRUE(installer.wait().success()) << installer.errors();
  expect_equal();
}

TEST_F(BusyMirror, HoldsNoLockOnItsTableWhileClickHouseIsSlow) {
  create_orders(10);
  warehouse().install_mirror("orders");
  pg().script("UPDATE orders SET cents = 0");
  Proxy between{database.port()};
  between.delay_reply_to("insert_deduplication_token");
  settings.url = database.url_through(between);
  auto run = std::async(std::launch::async, [&] { warehouse().sync("orders"); });
  EXPECT_TRUE(eventually([&] { return between.is_delaying(); }));
  EXPECT_NO_THROW(pg().script("BEGIN; LOCK orders NOWAIT; TRUNCATE orders; COMMIT"));
  between.end_delay();
  run.get();
  expect_equal();
}

TEST_F(BusyMirror, ForgetsACommitThatACrashHasUndone) {
  create_orders(10);
  warehouse().install_mirror("orders");
  sql("INSERT INTO orders SELECT 11, 0, '', max(_version), 0 FROM orders");
  postgres_server->stop();
  postgres_server->start();
  warehouse().sync("orders");
  EXPECT_EQ(value("SELECT count(), max(id) FROM orders FINAL"), "10|10");
}

}  // namespace
}  // namespace interlock::test
