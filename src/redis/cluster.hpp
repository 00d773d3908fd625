#pragma once

#include <atomic>
#include <cstdint>
#include <list>
#include <mutex>
#include <string_view>
#include <vector>

#include "redis/node.hpp"
#include "redis/slots.hpp"

namespace interlock::redis {

/// Sends each command to the primary that holds its key, and follows redirections. Thread-safe.
class Cluster {
 public:
  explicit Cluster(const std::vector<Address>& seeds);

  /// One attempt, with one round trip to each primary. Order holds within a slot.
  Answer send(const Request& request);

  struct Group {
    Node* primary;
    std::vector<std::size_t> positions{};
  };
  /// Sorts the slots by their primary, in order of first appearance.
  std::vector<Group> group(std::span<const std::uint16_t> slots);
  Node& node_for(std::string_view key);
  /// The nodes that hold slots now.
  std::vector<Node*> primaries();

  bool was_reached() const { return was_reached_; }

 private:
  Answer send_in_parts(std::span<const Group> groups, const Request& request);
  /// Replaces `reply`, and returns whether the write was confirmed.
  bool follow_redirections(const Request& single, Node& from, Reply& reply);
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
