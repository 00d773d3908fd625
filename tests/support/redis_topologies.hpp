#pragma once

#include <deque>
#include <optional>
#include <string>
#include <string_view>

#include "support/redis_server.hpp"

namespace interlock::test {

/// Sends a command to that very server, where a Database would route it.
redis::Reply ask(std::uint16_t port, const redis::Command& command);

/// Returns once `replica` is in step with `primary`.
void replicate(RedisServer& replica, RedisServer& primary);

/// How often the server has run a command, named in lower case.
std::int64_t calls_of(RedisServer& server, std::string_view command);

/// A primary, its replica and a Sentinel, which knows them as `main`.
class RedisWithSentinel {
 public:
  RedisWithSentinel();

  std::string url() const;
  std::uint16_t sentinel_port() const { return port_.number(); }

  /// Promotes the replica, and returns once the Sentinel names it. The old primary, if it lives,
  /// goes on answering as a primary for some seconds.
  void fail_over() const;

  RedisServer primary;
  RedisServer replica;

 private:
  Folder folder_;
  ReservedPort port_;
  std::optional<Program> sentinel_;
};

/// A Cluster of three primaries.
class RedisCluster {
 public:
  RedisCluster();

  /// Of one node.
  std::string url() const { return nodes_.front().server.url(); }
  RedisServer& node(std::size_t index) { return nodes_.at(index).server; }
  RedisServer& owner_of(std::string_view key);
  /// A primary that does not hold the key.
  RedisServer& other_than_owner_of(std::string_view key);

  /// The stages of moving the slot of `key` to another primary.
  void begin_migration(std::string_view key, RedisServer& target);
  void migrate_keys(std::string_view key, RedisServer& target);
  void finish_migration(std::string_view key, RedisServer& target);
  void move_slot(std::string_view key);

  RedisServer& add_replica(RedisServer& primary);

 private:
  struct Member {
    Member();
    ReservedPort bus;
    RedisServer server;
  };

  void meet(Member& member);

  std::deque<Member> nodes_;
  /// The primary of each slot.
  std::vector<RedisServer*> owners_;
};

}  // namespace interlock::test
