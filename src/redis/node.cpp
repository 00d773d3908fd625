#include "redis/node.hpp"

#include <algorithm>
#include <exception>
#include <iterator>
#include <utility>

#include <fmt/format.h>
#include <semaphore.h>

#include <interlock/errors.hpp>

#include "redis/refusals.hpp"

namespace interlock::redis {
namespace {

constexpr Duration sentinel_check_interval = std::chrono::seconds{1};

}  // namespace

/// The first caller to arrive leads: it makes a round trip for everyone who waits, then passes the
/// lead on. A lone caller so pays for no other thread.
struct Node::Caller {
  explicit Caller(const Request& to_send) : request{to_send} { ::sem_init(&turn, 0, 0); }
  ~Caller() { ::sem_destroy(&turn); }

  void wait() {
    while (::sem_wait(&turn) != 0) {
    }
  }
  void wake() { ::sem_post(&turn); }

  Request request;
  Answer answer;
  std::exception_ptr failure;
  bool served = false;
  // POSIX allows destroying it as soon as the wait ends; std::binary_semaphore does not.
  sem_t turn{};
};

Node::Node(Location location, Connection::Mode expected)
    : location_{std::move(location)}, expected_{expected} {
  if (!location_.sentinels.empty()) sentinels_.emplace(location_);
}

Answer Node::send(const Request& request) {
  Caller caller{request};
  bool follows = false;
  {
    const std::lock_guard lock{mutex_};
    waiting_.push_back(&caller);
    follows = std::exchange(has_leader_, true);
  }
  if (follows) caller.wait();
  if (!caller.served) lead();
  if (caller.failure) std::rethrow_exception(caller.failure);
  return std::move(caller.answer);
}

void Node::lead() {
  std::vector<Caller*> callers;
  {
    const std::lock_guard lock{mutex_};
    callers.swap(waiting_);
  }
  try {
    serve(callers);
  } catch (...) {
    send_undos(callers);
    connection_.reset();
    for (Caller* caller : callers) caller->failure = std::current_exception();
  }
  for (Caller* caller : callers) {
    caller->served = true;
    caller->wake();
  }
  const std::lock_guard lock{mutex_};
  has_leader_ = !waiting_.empty();
  if (has_leader_) waiting_.front()->wake();
}

void Node::serve(std::span<Caller* const> callers) {
  if (connection_ && connection_->closed_by_server()) connection_.reset();
  if (connection_ && sentinels_) check_with_sentinels();
  if (!connection_) connect();

  std::vector<const Command*> commands;
  bool confirm = false;
  for (const Caller* caller : callers) {
    for (const Command& command : caller->request.commands) commands.push_back(&command);
    confirm |= caller->request.confirm;
  }
  Answer all =
      confirm ? replicas_->exchange(*connection_, std::move(commands), sentinels_know_replicas_)
              : Answer{.replies = connection_->exchange(commands)};
  if (!all.confirmed) next_sentinel_check_ = {};
  // Connecting again looks the name up again.
  if (std::ranges::any_of(all.replies, was_demoted)) connection_.reset();

  auto next = std::make_move_iterator(all.replies.begin());
  for (Caller* caller : callers) {
    const auto first = std::exchange(next, next + std::ssize(caller->request.commands));
    caller->answer.replies.assign(first, next);
    caller->answer.confirmed = all.confirmed || !caller->request.confirm;
  }
}

void Node::send_undos(std::span<Caller* const> callers) {
  if (!connection_) return;
  for (const Caller* caller : callers) {
    if (caller->request.undo != nullptr) connection_->send_last_words(*caller->request.undo);
  }
}

void Node::connect() {
  const Address primary = sentinels_ ? ask_sentinels() : address();
  connection_ = open(primary);
  was_reached_ = true;
  if (!connection_->is_replica()) was_primary_ = true;
  // What is known of the replicas outlives a broken connection to the same server.
  if (std::exchange(connected_to_, primary.describe()) != primary.describe()) {
    replicas_.emplace(primary);
  }
}

// A deposed primary answers, and takes writes that it will lose, until a Sentinel demotes it.
void Node::check_with_sentinels() {
  const SteadyTime start = steady_now();
  if (start < next_sentinel_check_) return;
  try {
    if (ask_sentinels().describe() != connected_to_) connection_.reset();
  } catch (const Error&) {
    // Without Sentinels there is no failover either, and waiting for them must not slow each call.
    next_sentinel_check_ = steady_now() + sentinel_check_interval + 10 * (steady_now() - start);
  }
}

Address Node::ask_sentinels() {
  Sentinels::Primary primary = sentinels_->find_primary();
  was_reached_ = true;
  sentinels_know_replicas_ = primary.has_replicas;
  next_sentinel_check_ = steady_now() + sentinel_check_interval;
  return std::move(primary.address);
}

std::unique_ptr<Connection> Node::open(const Address& address) const {
  auto connection = std::make_unique<Connection>(address);
  const auto say = [&](std::string_view what) {
    return fmt::format("Redis at {} {}", address.describe(), what);
  };
  if (connection->mode() == Connection::Mode::sentinel) {
    throw ConfigError{say("is a Sentinel; its URL is redis+sentinel://host:port/PRIMARY_NAME")};
  }
  if (connection->mode() != expected_) {
    if (expected_ == Connection::Mode::standalone) throw PartOfCluster{};
    throw ConfigError{
        say("is not part of a Cluster; several URLs name Cluster nodes or Sentinels")};
  }
  if (sentinels_ && connection->is_replica()) {
    throw RedisUnavailable{say("is a replica, though a Sentinel names it as the primary")};
  }
  return connection;
}

std::unique_ptr<Connection> Node::dedicated_connection() const {
  return open(sentinels_ ? Sentinels{location_}.find_primary().address : address());
}

}  // namespace interlock::redis
