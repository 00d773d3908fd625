#pragma once

#include <atomic>
#include <cstdint>
#include <list>
#include <mutex>
#include <string_view>
#include <vector>

#include "redis/node.hpp"

namespace interlock::redis {

/// The slot that a Cluster keeps `key` in. Only a `{tag}` counts, if the key has one.
std::uint16_t hash_slot(std::string_view key);

/// Sends each command to the primary that holds its key, and follows redirections. Thread-safe.
class Cluster {
 public:
  explicit Cluster(const std::vector<Address>& seeds);

  /// One attempt, a command at a time so that their order holds across nodes. After a passing
  /// refusal, the remaining commands are not sent and get the same reply.
  Answer send(const Request& request);

  Node& node_for(std::string_view key);
  /// The nodes that hold slots now.
  std::vector<Node*> primaries();

  bool was_reached() const { return was_reached_; }

 private:
  Answer follow_redirections(const Request& single);
  Answer send_to(Node& node, const Request& request);
  void load_slots();
  void read_slots(const Reply& ranges, const Address& source);
  void distrust(const Node& node);
  Node& node_at(const Address& address);

  std::atomic<bool> was_reached_ = false;
  std::atomic<bool> slots_are_stale_ = true;

  std::mutex mutex_;
  /// In the order in which to ask them for the slots. None is ever removed.
  std::list<Node> nodes_;
  /// For each slot; null where it is unknown.
  std::vector<Node*> owners_;
};

}  // namespace interlock::redis
