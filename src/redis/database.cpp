#include "redis/database.hpp"

#include <algorithm>
#include <numeric>
#include <set>
#include <thread>
#include <utility>

#include <interlock/errors.hpp>

#include "redis/cluster.hpp"
#include "redis/node.hpp"
#include "redis/usage.hpp"
#include "support/random.hpp"
#include "support/time.hpp"

namespace interlock::redis {

class Database::Backoff {
 public:
  explicit Backoff(SteadyTime deadline) : deadline_{deadline} {}

  /// Sleeps for longer each time. Returns false instead once that would pass the deadline.
  bool pause() {
    if (steady_now() + pause_ > deadline_) return false;
    std::this_thread::sleep_for(pause_ * (1 + random_fraction()) / 2);
    pause_ = std::min<Duration>(2 * pause_, std::chrono::milliseconds{250});
    return true;
  }

 private:
  SteadyTime deadline_;
  Duration pause_ = std::chrono::milliseconds{5};
};

Database::Database(Location location)
    : location_{std::move(location)},
      node_{std::make_unique<Node>(location_, Connection::Mode::standalone)},
      cluster_{std::make_unique<Cluster>(location_.servers)},
      uses_cluster_{location_.servers.size() > 1} {}
Database::Database(Address address) : Database{Location{.servers = {std::move(address)}}} {}
Database::Database(std::string_view url) : Database{Location::parse(url)} {}
Database::~Database() = default;

Reply Database::call(const Command& command) {
  return std::move(call({&command, 1}).front());
}

std::vector<Reply> Database::call(std::span<const Command> commands) {
  std::vector<Reply> replies = attempt(commands);
  for (std::size_t index = 0; index < commands.size(); ++index) {
    throw_if_refused(commands[index], replies[index]);
  }
  return replies;
}

std::vector<Reply> Database::attempt(std::span<const Command> commands) {
  return send({commands}).replies;
}

Answer Database::send(const Request& request) {
  if (request.commands.empty()) return {};
  const Usage::Meter meter{std::ssize(request.commands)};
  Backoff backoff{meter.start() + location_.servers.front().timeout};
  try {
    Answer answer = send_when_reachable(request, backoff);
    resend_refused(request, answer, backoff);
    return answer;
  } catch (const OutcomeUnknown&) {
    ++Usage::of_this_thread().lost_replies;
    throw;
  }
}

Answer Database::send_once(const Request& request) {
  try {
    if (!uses_cluster_) return node_->send(request);
  } catch (const Node::PartOfCluster&) {
    uses_cluster_ = true;
  }
  return cluster_->send(request);
}

// A server that has answered before is probably restarting or failing over, so it gets until the
// timeout. One that never has is more likely a wrong address, which is better reported at once.
Answer Database::send_when_reachable(const Request& request, Backoff& backoff) {
  for (;;) {
    try {
      return send_once(request);
    } catch (const RedisUnavailable&) {
      const bool was_reached = node_->was_reached() || cluster_->was_reached();
      if (!was_reached || !backoff.pause()) throw;
    }
  }
}

void Database::resend_refused(const Request& request, Answer& answer, Backoff& backoff) {
  if (!uses_cluster_ && node_->is_only_a_replica()) return;
  for (;;) {
    const std::vector<std::size_t> positions = worth_resending(request.commands, answer.replies);
    if (positions.empty() || !backoff.pause()) return;
    // A WAIT after nothing but refusals says nothing about the writes.
    if (positions.size() == request.commands.size()) answer.confirmed = true;

    std::vector<Command> refused;
    refused.reserve(positions.size());
    for (const std::size_t position : positions) refused.push_back(request.commands[position]);
    try {
      Answer again = send_once({refused, request.confirm, request.undo});
      answer.confirmed &= again.confirmed;
      for (std::size_t index = 0; index < positions.size(); ++index) {
        answer.replies[positions[index]] = std::move(again.replies[index]);
      }
    } catch (const RedisUnavailable&) {
      // ignored: other commands may have run, so the refusals stand until the next try
    }
  }
}

std::vector<Node*> Database::primaries() {
  return is_cluster() ? cluster_->primaries() : std::vector{node_.get()};
}

std::vector<std::pair<Address, Reply>> Database::ask_primaries(const Command& command) {
  std::vector<std::pair<Address, Reply>> replies;
  for (Node* node : primaries()) {
    Reply& reply = replies.emplace_back(node->address(), Reply{}).second;
    try {
      reply = std::move(node->send({{&command, 1}}).replies.front());
    } catch (const Error& cause) {
      reply = {.type = Reply::Type::error, .text = cause.what()};
    }
  }
  return replies;
}

std::vector<std::string> Database::scan(std::string_view pattern) {
  std::set<std::string> keys;
  for (Node* node : primaries()) {
    std::string cursor = "0";
    do {
      // A cursor means nothing to another server, so these commands are never redirected.
      const Command scan{"SCAN", cursor, "MATCH", pattern, "COUNT", 1000};
      Reply page = std::move(node->send({{&scan, 1}}).replies.front());
      throw_if_refused(scan, page);
      cursor = page[0].text;
      for (Reply& key : page[1].elements) keys.insert(std::move(key.text));
    } while (cursor != "0");
  }
  return {keys.begin(), keys.end()};
}

std::unique_ptr<Connection> Database::dedicated_connection(std::string_view key) {
  try {
    if (!uses_cluster_) return node_->dedicated_connection();
  } catch (const Node::PartOfCluster&) {
    uses_cluster_ = true;
  }
  return cluster_->node_for(key).dedicated_connection();
}

std::vector<std::vector<std::size_t>> Database::group_by_primary(
    std::span<const std::uint16_t> slots) {
  std::vector<std::vector<std::size_t>> groups;
  if (is_cluster()) {
    for (auto& group : cluster_->group(slots)) groups.push_back(std::move(group.positions));
  } else if (!slots.empty()) {
    std::vector<std::size_t>& all = groups.emplace_back(slots.size());
    std::iota(all.begin(), all.end(), 0);
  }
  return groups;
}

bool Database::is_cluster() {
  if (uses_cluster_ || node_->was_reached()) return uses_cluster_;
  try {
    node_->send({});
  } catch (const Node::PartOfCluster&) {
    uses_cluster_ = true;
  } catch (const RedisUnavailable&) {
    // A Sentinel's answer settles it, even if its primary is away.
    if (!node_->was_reached()) throw;
  }
  return uses_cluster_;
}

}  // namespace interlock::redis
