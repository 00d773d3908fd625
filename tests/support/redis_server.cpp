#include "support/redis_server.hpp"

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <stdexcept>

#include <fmt/format.h>

#include "redis/slots.hpp"
#include "store/shards.hpp"
#include "support/eventually.hpp"
#include "support/redis_topologies.hpp"

namespace interlock::test {

std::string redis_program() {
  const char* program = std::getenv("INTERLOCK_REDIS_SERVER");
  return program != nullptr && *program != '\0' ? program : "redis-server";
}

bool tests_use_cluster() {
  return std::getenv("INTERLOCK_TEST_CLUSTER") != nullptr;
}

RedisServer::RedisServer() : RedisServer{{}, tests_use_cluster()} {}

RedisServer::RedisServer(std::vector<std::string> options)
    : RedisServer{std::move(options), false} {}

RedisServer::RedisServer(std::vector<std::string> options, bool is_cluster)
    : options_{std::move(options)},
      database_{(is_cluster ? url() : "unix://" + socket_path()) + "?timeout=30s"} {
  if (is_cluster) {
    const std::string bus = std::to_string(cluster_bus_.emplace().number());
    options_ = {"--cluster-enabled", "yes", "--cluster-port", bus};
  }
  start();
}

std::string RedisServer::key(std::string_view name, std::string_view queue) const {
  const auto starts_with_any = [&](std::initializer_list<std::string_view> prefixes) {
    return std::ranges::any_of(prefixes, [&](auto prefix) { return name.starts_with(prefix); });
  };
  std::string plain{name};
  if (!cluster_bus_) return plain;
  if (name.starts_with("queue:")) return fmt::format("{{0:{}}}:{}", name.substr(6), name);
  if (starts_with_any(
          {"processes", "stat:processed", "stat:failed", "flipper_features", "interlock:slots"})) {
    return "{interlock}:" + plain;
  }
  const bool is_of_a_queue =
      starts_with_any({"schedule", "retry", "dead", "queues", "it-", "interlock:"});
  return is_of_a_queue && !name.starts_with("interlock:clickhouse")
             ? fmt::format("{{0:{}}}:{}", queue, name)
             : plain;
}

std::vector<std::string> RedisServer::keys(std::string_view pattern) {
  std::vector<std::string> names = database_.scan(pattern);
  if (!cluster_bus_) return names;
  std::erase_if(names, [](const std::string& name) { return name.starts_with('{'); });
  for (const std::string& name : database_.scan(fmt::format("{{*}}:{}", pattern))) {
    if (!name.ends_with(":shards") && name != "{interlock}:queues")
      names.push_back(name.substr(name.find("}:") + 2));
  }
  return names;
}

std::string RedisServer::url() const {
  return fmt::format("redis://127.0.0.1:{}", port());
}

void RedisServer::start(std::vector<std::string> launcher) {
  // It saves only when it is told to exit.
  std::vector<std::string> argv{redis_program(), "--port",       std::to_string(port()),
                                "--bind",        "127.0.0.1",    "--save",
                                "86400 999999",  "--unixsocket", socket_path()};
  argv.insert(argv.end(), options_.begin(), options_.end());
  argv.insert(argv.begin(), launcher.begin(), launcher.end());
  program_.emplace(ChildOptions{.argv = argv, .directory = folder_.path()});
  // Redis 7.0 announces each kind of listener in its own words.
  const auto ready = [&] { return program_->printed("eady to accept connections"); };
  if (!eventually([&] { return ready() || !program_->running(); }) || !ready()) {
    throw std::runtime_error{"redis-server did not start:\n" + program_->output() +
                             program_->errors()};
  }
  if (cluster_bus_) await_cluster();
}

void RedisServer::await_cluster() {
  // Refused after a restart, when it still has them.
  ask(port(), redis::Command{"CLUSTER", "ADDSLOTSRANGE", 0, redis::slot_count - 1});
  if (!eventually([&] { return program_->printed("Cluster state changed: ok"); })) {
    throw std::runtime_error{"the Cluster did not come up:\n" + program_->output()};
  }
  // Tests write to this queue's keys directly.
  store::Store store{url()};
  store::enlist_queue(store, "default");
}

void RedisServer::stop() {
  program_->signal(SIGTERM);
  program_->wait();
}

}  // namespace interlock::test
