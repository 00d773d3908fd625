#include <fmt/format.h>
#include <gtest/gtest.h>

#include "postgres/postgres_server.hpp"
#include "support/matchers.hpp"

namespace interlock::postgres {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::ThrowsMessage;

class Postgres : public ::testing::Test {
 protected:
  test::PostgresServer server;
  Connection database{server.url()};
};

TEST_F(Postgres, ValuesSurviveTheRoundTrip) {
  const std::string awkward = R"(a "b", \ {é}' NULL)";
  const std::string binary{"\0\xff\\", 3};
  const Result result = database.query(
      "SELECT $1::text, $2::bigint, $3::float8, $4::bool, $5::text, ($6::bytea[])[1], "
      "($7::text[])[1], ($7::text[])[2]",
      awkward, INT64_MIN, 0.1, true, std::nullopt, std::vector<Bytes>{{binary}},
      std::vector<std::optional<std::string>>{awkward, std::nullopt});
  const Row row = result[0];
  EXPECT_EQ(row.text(0), awkward);
  EXPECT_EQ(row.integer(1), INT64_MIN);
  EXPECT_EQ(row.number(2), 0.1);
  EXPECT_TRUE(row.boolean(3));
  EXPECT_REFUSED(row.text(4), Error, "is NULL");
  EXPECT_EQ(row.bytes(5), binary);
  EXPECT_EQ(row.text(6), awkward);
  EXPECT_TRUE(row.is_null(7));
  EXPECT_REFUSED(database.query("SELECT $1::text", binary), Error, "NUL character");
  EXPECT_EQ(database.identifier("a\"b.c"), R"("a""b"."c")");
}

TEST_F(Postgres, OnlyACommittedTransactionLasts) {
  database.script("CREATE TABLE t (n int PRIMARY KEY)");
  for (const int number : {1, 2}) {
    Transaction transaction{database};
    database.prepared("INSERT INTO t VALUES ($1)", number);
    if (number == 2) transaction.commit();
  }
  Transaction failed{database};
  EXPECT_REFUSED(database.query("INSERT INTO t VALUES (2)"), Refused, "already exists");
  EXPECT_REFUSED(failed.commit(), Refused, "rolled the transaction back");
  EXPECT_THAT(test::rows(database, "TABLE t"), ElementsAre("2"));
}

TEST_F(Postgres, CopyStreamsBothWaysAndReportsALateFailure) {
  database.script("CREATE TABLE t (n int)");
  int next = 3;
  const auto count_down = [&] { return next < 0 ? "" : std::to_string(next--) + '\n'; };
  EXPECT_EQ(database.copy_in("COPY t FROM STDIN", count_down), 4);

  database.begin_copy_out("COPY (SELECT 6 / n FROM t) TO STDOUT");
  for (const char* line : {"2\n", "3\n", "6\n"}) EXPECT_EQ(database.next_copied(), line);
  EXPECT_REFUSED(database.next_copied(), Refused, "division by zero");
  EXPECT_TRUE(database.is_idle());
}

TEST_F(Postgres, APoolOutlivesARestart) {
  const Pool pool{server.url(), 1};
  pool.take()->query("SELECT 1");
  server.stop();
  EXPECT_THROW(database.query("SELECT 1"), Unavailable);
  EXPECT_THROW(pool.take(), Unavailable);
  server.start();
  EXPECT_EQ(pool.take()->query("SELECT 1")[0].integer(0), 1);
}

TEST(PostgresUrl, NoErrorShowsThePassword) {
  const test::ReservedPort closed;
  for (const char* password : {"hunter2", "hunter2%zz", "hunter2/x", "x@hunter2", "x?hunter2"}) {
    const std::string url =
        fmt::format("postgres://me:{}@127.0.0.1:{}/app", password, closed.number());
    EXPECT_THAT([&] { Connection{url}; }, ThrowsMessage<Error>(Not(HasSubstr("hunter2"))));
  }
}

}  // namespace
}  // namespace interlock::postgres
