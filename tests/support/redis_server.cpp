#include "support/redis_server.hpp"

#include <csignal>
#include <cstdlib>
#include <stdexcept>

#include <fmt/format.h>

#include "support/eventually.hpp"

namespace interlock::test {

std::string redis_program() {
  const char* program = std::getenv("INTERLOCK_REDIS_SERVER");
  return program != nullptr && *program != '\0' ? program : "redis-server";
}

RedisServer::RedisServer(std::vector<std::string> options)
    : options_{std::move(options)}, database_{"unix://" + socket_path() + "?timeout=30s"} {
  start();
}

std::string RedisServer::url() const {
  return fmt::format("redis://127.0.0.1:{}", port());
}

void RedisServer::start() {
  // It saves only when it is told to exit.
  std::vector<std::string> argv{redis_program(), "--port",       std::to_string(port()),
                                "--bind",        "127.0.0.1",    "--save",
                                "86400 999999",  "--unixsocket", socket_path()};
  argv.insert(argv.end(), options_.begin(), options_.end());
  program_.emplace(ChildOptions{.argv = argv, .directory = folder_.path()});
  // Redis 7.0 announces each kind of listener in its own words.
  const auto ready = [&] { return program_->printed("eady to accept connections"); };
  if (!eventually([&] { return ready() || !program_->running(); }) || !ready()) {
    throw std::runtime_error{"redis-server did not start:\n" + program_->output() +
                             program_->errors()};
  }
}

void RedisServer::stop() {
  program_->signal(SIGTERM);
  program_->wait();
}

}  // namespace interlock::test
