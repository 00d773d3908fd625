#include "postgres/postgres_server.hpp"

#include <csignal>
#include <stdexcept>

#include <fmt/format.h>

#include "support/eventually.hpp"

namespace interlock::test {

PostgresServer::PostgresServer() {
  start();
}

PostgresServer::~PostgresServer() {
  // SIGKILL would leave its shared memory behind.
  stop();
}

std::string PostgresServer::url(std::string_view database) const {
  return fmt::format("postgres://postgres@127.0.0.1:{}/{}", port(), database);
}

std::string PostgresServer::create_database(std::string_view name) const {
  postgres::Connection connection{url()};
  connection.script("CREATE DATABASE " + connection.identifier(name));
  return url(name);
}

void PostgresServer::start() {
  program_.emplace(ChildOptions{
      .argv = {std::string{INTERLOCK_SOURCE_DIR} + "/scripts/private-postgres", folder_.path(),
               "-p", std::to_string(port()), "--listen_addresses=127.0.0.1", "--fsync=off",
               "--shared_buffers=16MB", "--jit=off"},
      .environment = {{"POSTGRES_TEMPLATE", INTERLOCK_BINARY_DIR "/postgres-template"}}});
  const auto ready = [&] {
    return program_->errors().find("ready to accept connections") != std::string::npos;
  };
  if (!eventually([&] { return ready() || !program_->running(); }) || !ready()) {
    throw std::runtime_error{"PostgreSQL did not start:\n" + program_->errors()};
  }
}

void PostgresServer::stop() {
  if (!program_->running()) return;
  program_->signal(SIGQUIT);
  program_->wait();
}

std::vector<std::string> rows(postgres::Connection& connection, const std::string& sql) {
  const postgres::Result result = connection.query(sql);
  const int columns = static_cast<int>(result.column_names().size());
  std::vector<std::string> lines;
  for (const postgres::Row row : result) {
    std::string& line = lines.emplace_back();
    for (int column = 0; column < columns; ++column) {
      if (column > 0) line += '|';
      if (!row.is_null(column)) line += row.view(column);
    }
  }
  return lines;
}

}  // namespace interlock::test
