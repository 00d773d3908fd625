#pragma once

// A ClickHouse user that has only the grants that the manual lists.

#include <string>
#include <vector>

#include "clickhouse/fixture.hpp"

namespace interlock::test {

/// From a page such as `docs/clickhouse.md`: the GRANT lines that follow this line, without `TO`.
std::vector<std::string> grants_in(const std::string& page, std::string_view first_line);

/// A private server with the database `analytics`, where engines and system tables need grants.
/// It is the one host of the cluster `alone`.
class LimitedLogin {
 public:
  explicit LimitedLogin(const std::vector<std::string>& grants);

  std::string url() const { return database_.url() + "&user=interlock"; }
  std::string administrator_url() const { return database_.url(); }

 private:
  Folder folder_;
  ReservedPort native_port_;
  ClickHouseDatabase database_;
};

}  // namespace interlock::test
