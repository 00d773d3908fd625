#pragma once

#include <optional>
#include <string>
#include <vector>

#include <interlock/postgres.hpp>

#include "support/folder.hpp"
#include "support/loopback.hpp"
#include "support/program.hpp"

namespace interlock::test {

/// A private PostgreSQL on a loopback port, for one test.
class PostgresServer {
 public:
  PostgresServer();
  ~PostgresServer();

  std::uint16_t port() const { return port_.number(); }
  std::string url(std::string_view database = "postgres") const;
  /// Returns its URL.
  std::string create_database(std::string_view name) const;

  /// Ends at once, as in a crash; `start` brings it back with what was committed.
  void stop();
  void start();

 private:
  Folder folder_;
  ReservedPort port_;
  std::optional<Program> program_;
};

/// Each row of a query, with `|` between its columns and nothing for NULL.
std::vector<std::string> rows(postgres::Connection& connection, const std::string& sql);

}  // namespace interlock::test
