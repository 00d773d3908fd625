#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "redis/connection.hpp"
#include "redis/replicas.hpp"
#include "redis/request.hpp"
#include "redis/sentinels.hpp"

namespace interlock::redis {

/// The shared connection to one primary: at a fixed address, or wherever Sentinels say that it is.
/// Thread-safe. Requests that arrive during a round trip share the next one.
class Node {
 public:
  /// Thrown, before anything is sent, when a server expected to stand alone is part of a Cluster.
  struct PartOfCluster {};

  Node(Location location, Connection::Mode expected);

  /// Makes one attempt, connecting first if need be.
  Answer send(const Request& request);

  std::unique_ptr<Connection> dedicated_connection() const;

  /// The fixed address.
  const Address& address() const { return location_.servers.front(); }
  /// Whether a server or a Sentinel has ever answered.
  bool was_reached() const { return was_reached_; }
  /// Whether the address has only ever led to a replica.
  bool is_only_a_replica() const { return !was_primary_; }

 private:
  struct Caller;

  void lead();
  void serve(std::span<Caller* const> callers);
  void send_undos(std::span<Caller* const> callers);
  void connect();
  void check_with_sentinels();
  Address ask_sentinels();
  std::unique_ptr<Connection> open(const Address& address) const;

  const Location location_;
  const Connection::Mode expected_;
  std::atomic<bool> was_reached_ = false;
  std::atomic<bool> was_primary_ = false;

  std::mutex mutex_;
  std::vector<Caller*> waiting_;
  bool has_leader_ = false;

  // Only the leader uses these.
  std::unique_ptr<Connection> connection_;
  std::string connected_to_;
  std::optional<Replicas> replicas_;
  std::optional<Sentinels> sentinels_;
  bool sentinels_know_replicas_ = false;
  SteadyTime next_sentinel_check_{};
};

}  // namespace interlock::redis
