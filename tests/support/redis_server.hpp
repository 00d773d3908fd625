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

/// Whether INTERLOCK_TEST_CLUSTER is set, so that the same tests run on a Cluster.
bool tests_use_cluster();

/// A private redis-server on a loopback port and a unix socket, for one test.
class RedisServer {
 public:
  /// If `tests_use_cluster`, it is a Cluster of one primary.
  RedisServer();
  /// `options` are further words for its command line.
  explicit RedisServer(std::vector<std::string> options);

  std::uint16_t port() const { return port_.number(); }
  std::string url() const;
  std::string socket_path() const { return folder_ / "redis.sock"; }
  redis::Database& database() { return database_; }

  /// Tests name keys as on a single Redis. On a Cluster this adds the hash tag, which for a job's
  /// keys is that of `queue`.
  std::string key(std::string_view name, std::string_view queue = "default") const;
  /// Those that match, without their tags.
  std::vector<std::string> keys(std::string_view pattern);

  /// The first argument goes through `key`.
  template <class... Arguments>
  redis::Reply call(std::string_view name, std::string_view first, const Arguments&... arguments) {
    return database_.call(redis::Command{name, key(first), arguments...});
  }
  template <std::integral... Numbers>
  redis::Reply call(std::string_view name, Numbers... numbers) {
    return database_.call(redis::Command{name, numbers...});
  }
  /// The elements of an array reply.
  template <class... Arguments>
  std::vector<std::string> strings(std::string_view name, const Arguments&... arguments) {
    std::vector<std::string> texts;
    for (redis::Reply& each : call(name, arguments...).elements) texts.push_back(each.text);
    return texts;
  }

  /// Saves the data and exits; `start` brings it back, through a program such as `env` if one is
  /// given.
  void stop();
  void start(std::vector<std::string> launcher = {});
  void signal(int number) const { program_->signal(number); }

 private:
  RedisServer(std::vector<std::string> options, bool is_cluster);

  void await_cluster();

  Folder folder_;
  ReservedPort port_;
  std::optional<ReservedPort> cluster_bus_;
  std::vector<std::string> options_;
  std::optional<Program> program_;
  redis::Database database_;
};

}  // namespace interlock::test
