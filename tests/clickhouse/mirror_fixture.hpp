#pragma once

#include <algorithm>

#include <fmt/format.h>

#include "clickhouse/fixture.hpp"

namespace interlock::test {

/// The mirror `orders`.
class MirrorTest : public PrivateClickHouseTest {
 protected:
  MirrorTest() {
    pg();
    settings.syncs["orders"] = {.table = "orders", .batch_size = 200, .mirror = "orders"};
    project.write(
        "interlock.yml",
        "clickhouse: {syncs: {orders: {mirror: orders, table: orders, batch_size: 200}}}");
  }

  void create_orders(int count) {
    pg().script(fmt::format(
        "CREATE TABLE orders (id int PRIMARY KEY, cents int NOT NULL, note text NOT NULL DEFAULT "
        "'');INSERT INTO orders SELECT id, id FROM generate_series(1, {}) AS id",
        count));
  }

  /// Compares the two databases' own text for columns that both print alike.
  void expect_equal(std::string_view columns = "id, cents, note",
                    std::string_view source = "orders") {
    std::vector<std::string> expected =
        rows(pg(), fmt::format("SELECT {} FROM {}", columns, source));
    std::vector<std::string> actual = select(fmt::format("SELECT {} FROM orders FINAL", columns));
    std::ranges::sort(expected);
    std::ranges::sort(actual);
    std::vector<std::string> differences;
    std::ranges::set_symmetric_difference(expected, actual, std::back_inserter(differences));
    EXPECT_THAT(differences, ::testing::IsEmpty());
  }

  /// Runs the statements, syncs and compares.
  void expect_arrival(const std::string& statements, std::string_view columns = "id, cents, note") {
    SCOPED_TRACE(statements);
    pg().script(statements);
    warehouse().sync("orders");
    expect_equal(columns);
  }

  Ran sync(const char* option = "--json") const {
    return cli({"clickhouse", "sync", "orders", option});
  }
};

}  // namespace interlock::test
