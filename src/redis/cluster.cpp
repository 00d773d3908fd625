#include "redis/cluster.hpp"

#include <algorithm>
#include <array>
#include <set>

#include <fmt/format.h>

#include <interlock/errors.hpp>

#include "redis/refusals.hpp"
#include "support/text.hpp"

namespace interlock::redis {
namespace {

constexpr std::size_t slot_count = 16384;
constexpr int most_redirections = 5;

/// CRC-16/XMODEM, as the Cluster specification prescribes.
std::uint16_t crc16(std::string_view bytes) {
  unsigned crc = 0;
  for (const char byte : bytes) {
    crc ^= unsigned{static_cast<unsigned char>(byte)} << 8;
    for (int bit = 0; bit < 8; ++bit) crc = (crc << 1) ^ ((crc & 0x8000) != 0 ? 0x1021 : 0);
  }
  return static_cast<std::uint16_t>(crc);
}

/// A node that does not know its own host gives none, or "?".
Address announced(const Address& source, std::string_view host, std::int64_t port) {
  return source.at(host == "?" ? "" : host, static_cast<std::uint16_t>(port));
}

/// Reads `MOVED 3999 10.0.0.1:6381` and `ASK 3999 ::1:6381`.
Address redirection_target(std::string_view error, const Address& source) {
  const std::string_view place = error.substr(error.rfind(' ') + 1);
  const std::size_t colon = place.rfind(':');
  return announced(source, place.substr(0, colon),
                   parse_number<int>(place.substr(colon + 1)).value_or(0));
}

}  // namespace

std::uint16_t hash_slot(std::string_view key) {
  const std::size_t open = key.find('{');
  const std::size_t close = key.find('}', open);
  if (close != std::string_view::npos && close > open + 1) {
    key = key.substr(open + 1, close - open - 1);
  }
  return crc16(key) % slot_count;
}

Cluster::Cluster(const std::vector<Address>& seeds) {
  for (const Address& seed : seeds) node_at(seed);
}

Answer Cluster::send(const Request& request) {
  if (std::ranges::any_of(request.commands, [](auto& each) { return each.name() == "MULTI"; })) {
    throw RedisError{"cannot run a transaction on a Redis Cluster"};
  }
  Answer all;
  for (const Command& command : request.commands) {
    try {
      Answer one = follow_redirections({{&command, 1}, request.confirm, request.undo});
      all.confirmed &= one.confirmed;
      all.replies.push_back(std::move(one.replies.back()));
    } catch (const RedisUnavailable& error) {
      // The exception would claim that nothing was sent.
      if (all.replies.empty()) throw;
      all.replies.push_back(
          {.type = Reply::Type::error, .text = fmt::format("CLUSTERDOWN {}", error.what())});
    }
    if (is_passing_refusal(all.replies.back())) {
      slots_are_stale_ = true;
      all.replies.resize(request.commands.size(), Reply{all.replies.back()});
      break;
    }
  }
  return all;
}

Answer Cluster::follow_redirections(const Request& single) {
  const Command& command = single.commands.front();
  Node* node = &node_for(command.routing_key());
  Answer answer = send_to(*node, single);
  for (int count = 0; count < most_redirections; ++count) {
    const Reply& reply = answer.replies.back();
    const bool moved = reply.is_error("MOVED ");
    if (!moved && !reply.is_error("ASK ")) break;
    {
      const std::lock_guard lock{mutex_};
      node = &node_at(redirection_target(reply.text, node->address()));
    }
    if (moved) {
      slots_are_stale_ = true;
      answer = send_to(*node, single);
    } else {
      const std::array asking{Command{"ASKING"}, command};
      answer = send_to(*node, {asking, single.confirm, single.undo});
    }
  }
  return answer;
}

Answer Cluster::send_to(Node& node, const Request& request) {
  try {
    Answer answer = node.send(request);
    // It may be cut off from the others, who then know better.
    if (answer.replies.back().is_error("CLUSTERDOWN")) distrust(node);
    return answer;
  } catch (const Error&) {
    distrust(node);
    throw;
  }
}

Node& Cluster::node_for(std::string_view key) {
  // One caller reloads, while the others go on with the slots that there are.
  if (!was_reached_ || (slots_are_stale_ && slots_are_stale_.exchange(false))) load_slots();
  const std::lock_guard lock{mutex_};
  Node* owner = owners_[hash_slot(key)];
  return owner != nullptr ? *owner : nodes_.front();
}

std::vector<Node*> Cluster::primaries() {
  load_slots();
  const std::lock_guard lock{mutex_};
  std::set<Node*> owners{owners_.begin(), owners_.end()};
  owners.erase(nullptr);
  return {owners.begin(), owners.end()};
}

void Cluster::load_slots() {
  std::vector<Node*> sources;
  {
    const std::lock_guard lock{mutex_};
    for (Node& node : nodes_) sources.push_back(&node);
  }
  const Command slots{"CLUSTER", "SLOTS"};
  std::string cause;
  for (Node* source : sources) {
    try {
      const Reply ranges = std::move(send_to(*source, {{&slots, 1}}).replies.front());
      if (ranges.is_error("NOPERM")) {
        throw ConfigError{"the Redis user needs +cluster|slots: " + printable(ranges.text)};
      }
      throw_if_refused(slots, ranges);
      read_slots(ranges, source->address());
      return;
    } catch (const ConfigError&) {
      throw;
    } catch (const Error& error) {
      cause = error.what();
    }
  }
  throw RedisUnavailable{"no node of the Redis Cluster answers: " + cause};
}

void Cluster::read_slots(const Reply& ranges, const Address& source) {
  const std::lock_guard lock{mutex_};
  owners_.assign(slot_count, nullptr);
  for (const Reply& range : ranges.elements) {
    // The first and last slot, the primary, and replicas, which may be all that is left one day.
    for (std::size_t index = 2; index < range.elements.size(); ++index) {
      Node& node = node_at(announced(source, range[index][0].text, range[index][1].integer));
      if (index > 2) continue;
      for (auto slot = range[0].integer; slot <= range[1].integer; ++slot) owners_.at(slot) = &node;
    }
  }
  slots_are_stale_ = false;
  was_reached_ = true;
}

void Cluster::distrust(const Node& node) {
  const std::lock_guard lock{mutex_};
  const auto place = std::ranges::find(nodes_, &node, [](const Node& each) { return &each; });
  nodes_.splice(nodes_.end(), nodes_, place);
  slots_are_stale_ = true;
}

Node& Cluster::node_at(const Address& address) {
  const auto known = std::ranges::find(nodes_, address.describe(),
                                       [](const Node& node) { return node.address().describe(); });
  if (known != nodes_.end()) return *known;
  return nodes_.emplace_back(Location{.servers = {address}}, Connection::Mode::cluster);
}

}  // namespace interlock::redis
