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

constexpr int most_redirections = 5;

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

bool is_redirection(const Reply& reply) {
  return reply.is_error("MOVED ") || reply.is_error("ASK ");
}

/// For one command among others, where the exception would claim that none was sent.
Reply not_sent(const RedisUnavailable& error) {
  return {.type = Reply::Type::error, .text = fmt::format("CLUSTERDOWN {}", error.what())};
}

}  // namespace

Cluster::Cluster(const std::vector<Address>& seeds) {
  for (const Address& seed : seeds) node_at(seed);
}

Answer Cluster::send(const Request& request) {
  if (std::ranges::any_of(request.commands, [](auto& each) { return each.name() == "MULTI"; })) {
    throw RedisError{"cannot run a transaction on a Redis Cluster"};
  }
  std::vector<std::uint16_t> slots;
  slots.reserve(request.commands.size());
  for (const Command& command : request.commands) slots.push_back(hash_slot(command.routing_key()));
  const std::vector<Group> groups = group(slots);

  Answer all = groups.size() == 1 ? send_to(*groups.front().primary, request)
                                  : send_in_parts(groups, request);
  for (const auto& [primary, positions] : groups) {
    for (const std::size_t position : positions) {
      Reply& reply = all.replies[position];
      if (!is_redirection(reply)) continue;
      const Request single{request.commands.subspan(position, 1), request.confirm, request.undo};
      all.confirmed &= follow_redirections(single, *primary, reply);
    }
  }
  if (std::ranges::any_of(all.replies, is_passing_refusal)) slots_are_stale_ = true;
  return all;
}

Answer Cluster::send_in_parts(std::span<const Group> groups, const Request& request) {
  Answer all{std::vector<Reply>(request.commands.size())};
  std::size_t unreached = 0;
  for (const auto& [primary, positions] : groups) {
    std::vector<Command> commands;
    commands.reserve(positions.size());
    for (const std::size_t position : positions) commands.push_back(request.commands[position]);
    Answer part;
    try {
      part = send_to(*primary, {commands, request.confirm, request.undo});
    } catch (const RedisUnavailable& error) {
      if (++unreached == groups.size()) throw;
      part.replies.assign(positions.size(), not_sent(error));
    }
    all.confirmed &= part.confirmed;
    for (std::size_t index = 0; index < positions.size(); ++index) {
      all.replies[positions[index]] = std::move(part.replies[index]);
    }
  }
  return all;
}

bool Cluster::follow_redirections(const Request& single, Node& from, Reply& reply) {
  bool confirmed = true;
  Node* node = &from;
  for (int count = 0; count < most_redirections && is_redirection(reply); ++count) {
    {
      const std::lock_guard lock{mutex_};
      node = &node_at(redirection_target(reply.text, node->address()));
    }
    const bool moved = reply.is_error("MOVED ");
    if (moved) slots_are_stale_ = true;
    const std::array asking{Command{"ASKING"}, single.commands.front()};
    try {
      Answer answer = send_to(*node, moved ? single : Request{asking, single.confirm, single.undo});
      confirmed = answer.confirmed;
      reply = std::move(answer.replies.back());
    } catch (const RedisUnavailable& error) {
      reply = not_sent(error);
    }
  }
  return confirmed;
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

std::vector<Cluster::Group> Cluster::group(std::span<const std::uint16_t> slots) {
  // One caller reloads, while the others go on with the slots that there are.
  if (!was_reached_ || (slots_are_stale_ && slots_are_stale_.exchange(false))) load_slots();
  std::vector<Group> groups;
  const std::lock_guard lock{mutex_};
  for (std::size_t position = 0; const std::uint16_t slot : slots) {
    auto found = std::ranges::find(groups, owners_[slot], &Group::primary);
    if (found == groups.end()) found = groups.insert(found, {owners_[slot]});
    found->positions.push_back(position++);
  }
  // Slots that nobody owns stay a group of their own, and any node can refuse them.
  for (Group& each : groups) {
    if (each.primary == nullptr) each.primary = &nodes_.front();
  }
  return groups;
}

Node& Cluster::node_for(std::string_view key) {
  return *group(std::array{hash_slot(key)}).front().primary;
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
