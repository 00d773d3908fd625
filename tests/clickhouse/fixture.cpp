#include "clickhouse/fixture.hpp"

#include <array>
#include <csignal>
#include <cstdlib>

#include <fmt/format.h>
#include <sys/socket.h>

#include "clickhouse/client/sql.hpp"
#include "server/worker_registry.hpp"
#include "support/random.hpp"

namespace interlock::test {
namespace {

using namespace std::chrono_literals;

bool is_whole(const std::string& request) {
  const std::size_t body = request.find("\r\n\r\n");
  if (body == std::string::npos) return false;
  const std::size_t length = request.find("Content-Length: ");
  if (length > body) return request.ends_with("0\r\n\r\n");
  return request.size() >= body + 4 + std::stoul(request.substr(length + 16));
}

}  // namespace

std::string read_request(int connection) {
  std::string request;
  std::array<char, 65536> bytes{};
  while (!is_whole(request)) {
    const ssize_t size = ::read(connection, bytes.data(), bytes.size());
    if (size <= 0) break;
    request.append(bytes.data(), size);
  }
  return request;
}

ClickHouseDatabase::ClickHouseDatabase(bool must_be_private) : name_{"test_" + random_hex(6)} {
  const char* given = std::getenv("INTERLOCK_TEST_CLICKHOUSE_URL");
  if (given != nullptr && !must_be_private) {
    origin_ = given;
  } else {
    start_server("");
  }
  clickhouse::Client{origin_}.execute({"CREATE DATABASE " + name_});
}

ClickHouseDatabase::ClickHouseDatabase(std::string name, std::string_view configuration)
    : name_{std::move(name)} {
  start_server(configuration);
  clickhouse::Client{origin_}.execute({"CREATE DATABASE " + name_});
}

void ClickHouseDatabase::start_server(std::string_view configuration) {
  ChildOptions child{.argv = {INTERLOCK_SOURCE_DIR "/scripts/private-clickhouse", folder_ / "data",
                              std::to_string(port())}};
  if (!configuration.empty()) {
    folder_.write("config.xml", fmt::format("<clickhouse>{}</clickhouse>", configuration));
    child.argv.push_back("--config-file=" + folder_ / "config.xml");
  }
  program_.emplace(child);
  origin_ = fmt::format("http://127.0.0.1:{}", port());
  if (!eventually([&] { return connect_to_loopback(port()) || !program_->running(); }, 170s) ||
      !program_->running()) {
    throw Error{"ClickHouse did not start: " + program_->errors()};
  }
}

ClickHouseDatabase::~ClickHouseDatabase() {
  if (program_) return;
  EXPECT_NO_THROW(clickhouse::Client{origin_}.execute({"DROP DATABASE " + name_}));
}

std::string ClickHouseDatabase::url_of(const std::string& origin) const {
  return fmt::format("{}{}database={}", origin, origin.find('?') == std::string::npos ? '?' : '&',
                     name_);
}

std::string ClickHouseDatabase::url_through(const Proxy& proxy) const {
  return url_of("http" + proxy.url().substr(proxy.url().find("://")));
}

FakeClickHouse::FakeClickHouse(std::function<std::string(const std::string&)> answer,
                               std::string version) {
  ::listen(port_.descriptor(), 16);
  thread_ = std::jthread{[this, answer = std::move(answer),
                          version = std::move(version)](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      std::array<pollfd, 1> waiting{{{port_.descriptor(), POLLIN, 0}}};
      if (!poll_until(waiting, steady_now() + 20ms)) continue;
      const FileDescriptor connection{
          ::accept4(port_.descriptor(), nullptr, nullptr, SOCK_CLOEXEC)};
      const std::string request = read_request(connection.get());
      const bool asks_version = request.ends_with("SELECT version()");
      if (!asks_version) requests.add(request);
      const std::string response = asks_version ? http_ok(version + '\n') : answer(request);
      ::send(connection.get(), response.data(), response.size(), MSG_NOSIGNAL);
    }
  }};
}

std::string FakeClickHouse::host() const {
  return fmt::format("127.0.0.1:{}", port_.number());
}

std::string http_ok(std::string_view body, std::string_view headers) {
  return fmt::format("HTTP/1.1 200 OK\r\nConnection: close\r\n{}Content-Length: {}\r\n\r\n{}",
                     headers, body.size(), body);
}

ClickHouseTest::ClickHouseTest(bool must_be_private)
    : database{must_be_private},
      settings{.url = database.url(), .migrations = project / "db/clickhouse"} {
  std::filesystem::create_directories(settings.migrations);
}

ClickHouseTest::~ClickHouseTest() {
  latch.open();
  servers.clear();
}

void ClickHouseTest::sql(std::string_view statements) const {
  for (const auto& statement : clickhouse::split_statements(statements))
    ch.execute({statement.sql});
}

std::vector<std::string> ClickHouseTest::select(const std::string& query) const {
  std::vector<std::string> lines;
  for (const clickhouse::Row& row : ch.select({query})) {
    std::string line;
    for (const auto& each : row.values) line += each.value_or("NULL") + '|';
    lines.push_back(line.substr(0, line.size() - 1));
  }
  return lines;
}

postgres::Connection& ClickHouseTest::pg() {
  if (!connection_) {
    settings.database_url = postgres_server.emplace().url();
    connection_.emplace(settings.database_url);
  }
  return *connection_;
}

void ClickHouseTest::mark_as_events(std::string_view table) {
  pg().script(fmt::format("COMMENT ON TABLE {} IS 'interlock:events'", table));
}

void ClickHouseTest::migration(const std::string& name, std::string_view up,
                               std::string_view down) const {
  project.write(fmt::format("db/clickhouse/{}.up.sql", name), up);
  if (!down.empty()) project.write(fmt::format("db/clickhouse/{}.down.sql", name), down);
}

Server& ClickHouseTest::start_with_module() {
  if (registry_of(workers).start_hooks.empty()) clickhouse::install(workers, settings);
  return start();
}

ChildOptions ClickHouseTest::command(std::vector<std::string> arguments) const {
  arguments.insert(arguments.begin(), INTERLOCK_BINARY_DIR "/interlock");
  return {.argv = std::move(arguments),
          .environment = {{"REDIS_URL", redis.url()},
                          {"CLICKHOUSE_URL", settings.url},
                          {"DATABASE_URL", settings.database_url}},
          .directory = project.path()};
}

Ran ClickHouseTest::cli(std::vector<std::string> arguments) const {
  Program program{command(std::move(arguments))};
  const int code = program.wait().code.value_or(-1);
  return {code, program.output() + program.errors()};
}

bool ClickHouseTest::kill_at_statement(int number, std::vector<std::string> arguments) {
  Proxy between{database.port()};
  between.delay_reply_to(fmt::format("-w{}&", number));
  ChildOptions child = command(std::move(arguments));
  child.environment["CLICKHOUSE_URL"] = database.url_through(between);
  Program program{child};
  EXPECT_TRUE(eventually([&] { return between.is_delaying() || !program.running(); }));
  if (!program.running()) {
    EXPECT_TRUE(program.wait().success()) << program.errors();
    return false;
  }
  program.signal(SIGKILL);
  program.wait();
  lapse();
  return true;
}

void ClickHouseTest::lapse() {
  for (const std::string& key : keys("gitlab:exclusive_lease:*")) redis.call("DEL", key);
  for (const auto& member : redis.strings("ZRANGE", "click_house:workers:active_workers", 0, -1)) {
    if (member.starts_with("direct:"))
      redis.call("ZREM", "click_house:workers:active_workers", member);
  }
}

void ClickHouseTest::keep_writing(int writers, const std::function<void(std::int64_t)>& step) {
  workers.add({"Writer", {.retry = 0, .writes_to_clickhouse = true}, [this, step](Context& job) {
                 step(writes++);
                 job.client().enqueue("Writer");
                 return Outcome::done();
               }});
  start_with_module();
  for (int writer = 0; writer < writers; ++writer) enqueue("Writer");
}

void ClickHouseTest::stop_writing() {
  servers.clear();
  EXPECT_THAT(members("dead"), ::testing::IsEmpty());
}

}  // namespace interlock::test
