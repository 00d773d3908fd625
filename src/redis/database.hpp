#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "redis/connection.hpp"

namespace interlock::redis {

/// A Redis database, safe to use from any thread. It connects on first use and reconnects with
/// backoff. Calls that arrive during a round trip share the next one.
///
/// A request is never sent twice. RedisUnavailable means that it was not sent, and OutcomeUnknown
/// that its reply was lost.
class Database {
 public:
  explicit Database(Address address);
  /// Throws ConfigError for a bad URL.
  explicit Database(std::string_view url);
  ~Database();

  /// Throws RedisError if Redis refuses the command.
  Reply call(const Command& command);
  /// Sends the commands in order. Throws RedisError if Redis refuses any; the others still ran.
  std::vector<Reply> call(std::span<const Command> commands);
  /// The same, but refusals are left among the replies.
  std::vector<Reply> attempt(std::span<const Command> commands);

  /// A connection of the caller's own to the server that holds `key`, for a blocking command.
  std::unique_ptr<Connection> dedicated_connection(std::string_view key);

  /// Where it is, without credentials.
  std::string describe() const { return address_.describe(); }

 private:
  struct Request;

  void lead();
  void serve(std::span<Request* const> requests);
  Connection& connection();

  Address address_;

  std::mutex mutex_;
  std::vector<Request*> waiting_;
  bool has_leader_ = false;

  // Only the leader uses these.
  std::optional<Connection> connection_;
  bool was_connected_ = false;
};

/// Throws RedisError if the reply is a refusal.
void throw_if_refused(const Command& command, const Reply& reply);

}  // namespace interlock::redis
