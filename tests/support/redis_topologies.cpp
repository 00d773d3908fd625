#include "support/redis_topologies.hpp"

#include <stdexcept>

#include <fmt/format.h>

#include "redis/slots.hpp"
#include "support/eventually.hpp"

namespace interlock::test {
namespace {

using redis::Command;
using redis::Reply;
using redis::slot_count;

constexpr int primary_count = 3;

void await(std::string_view what, const std::function<bool()>& condition) {
  if (!eventually(condition)) throw std::runtime_error{fmt::format("never happened: {}", what)};
}

template <class... Arguments>
Reply tell(const RedisServer& server, std::string_view name, const Arguments&... arguments) {
  const Command command{name, arguments...};
  Reply reply = ask(server.port(), command);
  redis::throw_if_refused(command, reply);
  return reply;
}

std::string id_of(const RedisServer& node) {
  return tell(node, "CLUSTER", "MYID").text;
}

bool holds(const Reply& reply, std::string_view text) {
  return reply.text.find(text) != std::string::npos;
}

void await_replica_of(const RedisServer& primary) {
  // WAIT counts a replica only once it takes the stream of writes, a little after it is listed.
  await("a replica is in step", [&] {
    redis::Connection connection{redis::Address::parse(primary.url() + "?timeout=30s")};
    connection.send(Command{"PUBLISH", "in-step", ""});
    connection.send(Command{"WAIT", 1, 100});
    connection.receive();
    return connection.receive().integer > 0;
  });
}

}  // namespace

Reply ask(std::uint16_t port, const Command& command) {
  redis::Connection connection{
      redis::Address::parse(fmt::format("redis://127.0.0.1:{}?timeout=30s", port))};
  connection.send(command);
  return connection.receive();
}

void replicate(RedisServer& replica, RedisServer& primary) {
  tell(primary, "CONFIG", "SET", "repl-diskless-sync", "no");
  tell(replica, "REPLICAOF", "127.0.0.1", primary.port());
  await("the link is up", [&] { return holds(tell(replica, "INFO"), "master_link_status:up"); });
  await_replica_of(primary);
}

std::int64_t calls_of(RedisServer& server, std::string_view command) {
  const std::string statistics = tell(server, "INFO", "commandstats").text;
  const std::string label = fmt::format("cmdstat_{}:calls=", command);
  const std::size_t start = statistics.find(label);
  return start == std::string::npos ? 0 : std::stoll(statistics.substr(start + label.size()));
}

RedisWithSentinel::RedisWithSentinel() {
  replicate(replica, primary);
  const std::string settings =
      folder_.write("sentinel.conf", fmt::format("port {}\nbind 127.0.0.1\n"
                                                 "sentinel monitor main 127.0.0.1 {} 1\n",
                                                 sentinel_port(), primary.port()));
  sentinel_.emplace(
      ChildOptions{.argv = {redis_program(), settings, "--sentinel"}, .directory = folder_.path()});
  await("the Sentinel knows the replica", [&] {
    if (!sentinel_->printed("+slave")) return false;
    const Reply replicas = ask(sentinel_port(), Command{"SENTINEL", "REPLICAS", "main"});
    return replicas[0].field("master-link-status") == "ok";
  });
}

std::string RedisWithSentinel::url() const {
  return fmt::format("redis+sentinel://127.0.0.1:{}/main", sentinel_port());
}

void RedisWithSentinel::fail_over() const {
  await("the Sentinel names the replica", [&] {
    const Reply place =
        ask(sentinel_port(), Command{"SENTINEL", "GET-MASTER-ADDR-BY-NAME", "main"});
    if (place[1].number() == replica.port()) return true;
    // Refused while one is under way.
    ask(sentinel_port(), Command{"SENTINEL", "FAILOVER", "main"});
    return false;
  });
}

RedisCluster::Member::Member()
    : server{{"--cluster-enabled", "yes", "--cluster-port", std::to_string(bus.number()),
              "--repl-diskless-sync", "no", "--cluster-allow-replica-migration", "no"}} {}

RedisCluster::RedisCluster() {
  for (int index = 0; index < primary_count; ++index) {
    Member& member = nodes_.emplace_back();
    const int end = (index + 1) * slot_count / primary_count;
    tell(member.server, "CLUSTER", "ADDSLOTSRANGE", owners_.size(), end - 1);
    tell(member.server, "CLUSTER", "SET-CONFIG-EPOCH", index + 1);
    owners_.resize(end, &member.server);
    meet(member);
  }
  for (const Member& member : nodes_) {
    await("the Cluster is up",
          [&] { return holds(tell(member.server, "CLUSTER", "INFO"), "cluster_state:ok"); });
  }
}

void RedisCluster::meet(Member& member) {
  for (const Member& other : nodes_) {
    if (&other == &member) continue;
    tell(member.server, "CLUSTER", "MEET", "127.0.0.1", other.server.port(), other.bus.number());
  }
}

RedisServer& RedisCluster::owner_of(std::string_view key) {
  return *owners_[redis::hash_slot(key)];
}

RedisServer& RedisCluster::other_than_owner_of(std::string_view key) {
  return &owner_of(key) == &node(0) ? node(1) : node(0);
}

void RedisCluster::begin_migration(std::string_view key, RedisServer& target) {
  const int slot = redis::hash_slot(key);
  tell(target, "CLUSTER", "SETSLOT", slot, "IMPORTING", id_of(owner_of(key)));
  tell(owner_of(key), "CLUSTER", "SETSLOT", slot, "MIGRATING", id_of(target));
}

void RedisCluster::migrate_keys(std::string_view key, RedisServer& target) {
  const Reply names = tell(owner_of(key), "CLUSTER", "GETKEYSINSLOT", redis::hash_slot(key), 1000);
  for (const Reply& name : names.elements) {
    tell(owner_of(key), "MIGRATE", "127.0.0.1", target.port(), name.text, 0, 30'000);
  }
}

void RedisCluster::finish_migration(std::string_view key, RedisServer& target) {
  const int slot = redis::hash_slot(key);
  const std::string id = id_of(target);
  tell(target, "CLUSTER", "SETSLOT", slot, "NODE", id);
  for (int index = 0; index < primary_count; ++index) {
    if (&node(index) != &target) tell(node(index), "CLUSTER", "SETSLOT", slot, "NODE", id);
  }
  owners_[slot] = &target;
}

void RedisCluster::move_slot(std::string_view key) {
  RedisServer& target = other_than_owner_of(key);
  begin_migration(key, target);
  migrate_keys(key, target);
  finish_migration(key, target);
}

RedisServer& RedisCluster::add_replica(RedisServer& primary) {
  Member& member = nodes_.emplace_back();
  meet(member);
  const Command follow{"CLUSTER", "REPLICATE", id_of(primary)};
  await("the replica knows its primary",
        [&] { return !ask(member.server.port(), follow).is_error(); });
  await("the link is up",
        [&] { return holds(tell(member.server, "INFO"), "master_link_status:up"); });
  await_replica_of(primary);
  return member.server;
}

}  // namespace interlock::test
