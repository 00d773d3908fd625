#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "redis/connection.hpp"
#include "redis/refusals.hpp"
#include "redis/request.hpp"

namespace interlock::redis {

class Cluster;
class Node;

/// A Redis database, safe to use from any thread: one server, a primary behind Sentinels, or a
/// Cluster. It connects on first use, and rides out restarts, failovers and reshardings for as long
/// as its timeout. Calls that arrive during a round trip share the next one.
///
/// A command is sent again only if Redis said that it did not run. RedisUnavailable means that the
/// request was not sent, and OutcomeUnknown that its reply was lost.
class Database {
 public:
  explicit Database(Location location);
  explicit Database(Address address);
  /// Throws ConfigError for a bad URL.
  explicit Database(std::string_view url);
  ~Database();

  /// Throws RedisError if Redis refuses the command.
  Reply call(const Command& command);
  /// Sends the commands in order, which on a Cluster holds within each slot. Throws RedisError if
  /// Redis refuses any; the others still ran.
  std::vector<Reply> call(std::span<const Command> commands);
  /// The same, but refusals are left among the replies.
  std::vector<Reply> attempt(std::span<const Command> commands);
  /// As `attempt`, for writes that replicas should confirm or that can be undone.
  Answer send(const Request& request);

  /// Sends the command to each primary. One that cannot be reached answers with an error.
  std::vector<std::pair<Address, Reply>> ask_primaries(const Command& command);
  /// Every key that matches a glob pattern, sorted. In a Cluster, from every primary.
  std::vector<std::string> scan(std::string_view pattern);

  /// A connection of the caller's own to the server that holds `key`, for a blocking command.
  std::unique_ptr<Connection> dedicated_connection(std::string_view key);

  /// Connects, if it never has.
  bool is_cluster();
  /// What to put before keys that one script uses together: on a Cluster, a hash tag. Connects too.
  std::string_view common_tag() { return is_cluster() ? cluster_tag : ""; }
  static constexpr std::string_view cluster_tag = "{interlock}:";
  /// The positions of these hash slots, in one group for each primary that has any.
  std::vector<std::vector<std::size_t>> group_by_primary(std::span<const std::uint16_t> slots);

  /// Where it is, without credentials.
  std::string describe() const { return location_.describe(); }

 private:
  class Backoff;

  std::vector<Node*> primaries();
  Answer send_once(const Request& request);
  Answer send_when_reachable(const Request& request, Backoff& backoff);
  void resend_refused(const Request& request, Answer& answer, Backoff& backoff);

  Location location_;
  std::unique_ptr<Node> node_;
  std::unique_ptr<Cluster> cluster_;
  std::atomic<bool> uses_cluster_;
};

}  // namespace interlock::redis
