#pragma once

#include <optional>
#include <string>
#include <vector>

#include "redis/database.hpp"
#include "support/folder.hpp"
#include "support/loopback.hpp"
#include "support/program.hpp"

namespace interlock::test {

/// `redis-server`, unless INTERLOCK_REDIS_SERVER names another program, such as Valkey's.
std::string redis_program();

/// A private redis-server on a loopback port and a unix socket, for one test.
class RedisServer {
 public:
  /// `options` are further words for its command line.
  explicit RedisServer(std::vector<std::string> options = {});

  std::uint16_t port() const { return port_.number(); }
  std::string url() const;
  std::string socket_path() const { return folder_ / "redis.sock"; }
  redis::Database& database() { return database_; }

  template <class... Arguments>
  redis::Reply call(std::string_view name, const Arguments&... arguments) {
    return database_.call(redis::Command{name, arguments...});
  }
  /// The elements of an array reply.
  template <class... Arguments>
  std::vector<std::string> strings(std::string_view name, const Arguments&... arguments) {
    std::vector<std::string> texts;
    for (redis::Reply& each : call(name, arguments...).elements) texts.push_back(each.text);
    return texts;
  }

  /// Saves the data and exits; `start` brings it back.
  void stop();
  void start();
  void signal(int number) const { program_->signal(number); }

 private:
  Folder folder_;
  ReservedPort port_;
  std::vector<std::string> options_;
  std::optional<Program> program_;
  redis::Database database_;
};

}  // namespace interlock::test
