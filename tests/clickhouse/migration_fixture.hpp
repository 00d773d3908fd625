#pragma once

#include <string>
#include <vector>

#include <fmt/format.h>

#include "clickhouse/fixture.hpp"

namespace interlock::test {

/// A database with an empty table `t` of numbers.
class Migrations : public ClickHouseTest {
 protected:
  explicit Migrations(bool must_be_private = false) : ClickHouseTest{must_be_private} {
    sql("CREATE TABLE t (n UInt32) ENGINE = MergeTree ORDER BY n");
  }

  std::string numbers_in_t() { return value("SELECT arraySort(groupArray(n)) FROM t"); }
  void file(const std::string& name, std::string_view text) const {
    project.write("db/clickhouse/" + name, text);
  }
  void add_number(int n) {
    migration(fmt::format("{}_add", n), fmt::format("INSERT INTO t VALUES ({})", n),
              fmt::format("ALTER TABLE t DELETE WHERE n = {}", n));
  }
  std::vector<std::string> states() {
    std::vector<std::string> found;
    for (const auto& each : warehouse().status().migrations) found.push_back(each.state);
    return found;
  }
};

}  // namespace interlock::test
