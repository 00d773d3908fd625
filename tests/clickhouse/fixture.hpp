#pragma once

#include <functional>
#include <list>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include <interlock/clickhouse.hpp>

#include "postgres/postgres_server.hpp"
#include "support/engine.hpp"

namespace interlock::test {

/// A new database: on the server at INTERLOCK_TEST_CLICKHOUSE_URL, or else on a private one.
class ClickHouseDatabase {
 public:
  /// A test that puts a Proxy in between needs a private server.
  explicit ClickHouseDatabase(bool must_be_private = false);
  /// On a private server, whose configuration has these XML elements as well.
  ClickHouseDatabase(std::string name, std::string_view configuration);
  ~ClickHouseDatabase();

  const std::string& name() const { return name_; }
  std::string url() const { return url_of(origin_); }
  std::string url_through(const Proxy& proxy) const;
  std::uint16_t port() const { return port_.number(); }

 private:
  void start_server(std::string_view configuration);
  std::string url_of(const std::string& origin) const;

  Folder folder_;
  ReservedPort port_;
  std::optional<Program> program_;
  std::string origin_;
  std::string name_;
};

/// Answers each HTTP request on loopback with what `answer` returns for it, and a request for the
/// version with `version`.
class FakeClickHouse {
 public:
  explicit FakeClickHouse(std::function<std::string(const std::string& request)> answer,
                          std::string version = "26.7.2.1");
  std::string host() const;
  std::string url() const { return "http://" + host(); }

  Notes requests;

 private:
  ReservedPort port_;
  std::jthread thread_;
};

/// One HTTP request with its body, or as much as came before the connection ended.
std::string read_request(int connection);

/// A whole response with status 200. Each of `headers` ends in CRLF.
std::string http_ok(std::string_view body, std::string_view headers = "");

/// What the binary printed, on both streams, and how it ended.
struct Ran {
  int code = -1;
  std::string text;
};

/// Redis, ClickHouse, a project's folder and, on request, PostgreSQL.
class ClickHouseTest : public Engine {
 protected:
  explicit ClickHouseTest(bool must_be_private = false);
  ~ClickHouseTest() override;

  /// Runs each statement.
  void sql(std::string_view statements) const;
  /// Each row, with `|` between its columns.
  std::vector<std::string> select(const std::string& query) const;
  std::string value(const std::string& query) const { return select(query).at(0); }
  postgres::Connection& pg();
  void mark_as_events(std::string_view table);

  clickhouse::Warehouse warehouse() { return {settings, redis.url()}; }
  void migration(const std::string& name, std::string_view up, std::string_view down = "") const;
  /// Installs the module with `settings`, and starts a server.
  Server& start_with_module();
  /// `interlock ARGUMENTS`, in the project's folder.
  ChildOptions command(std::vector<std::string> arguments) const;
  Ran cli(std::vector<std::string> arguments) const;

  /// Runs the command until it has sent its `number`th statement that is not a read, and kills it
  /// before it hears the answer. Returns false if it succeeded with fewer statements.
  bool kill_at_statement(int number, std::vector<std::string> arguments);
  /// As if a dead process's leases and registrations had run out.
  void lapse();

  /// Calls `step` with 0, 1 and so on in writers' jobs that follow each other, until the end.
  void keep_writing(int writers, const std::function<void(std::int64_t)>& step);
  void stop_writing();

  ClickHouseDatabase database;
  clickhouse::Client ch{database.url()};
  Folder project;
  clickhouse::Options settings;
  std::optional<PostgresServer> postgres_server;
  std::atomic<std::int64_t> writes = 0;

 private:
  std::optional<postgres::Connection> connection_;
};

class PrivateClickHouseTest : public ClickHouseTest {
 protected:
  PrivateClickHouseTest() : ClickHouseTest{true} {}
};

}  // namespace interlock::test
