#include "redis/database.hpp"

#include <algorithm>
#include <exception>
#include <iterator>
#include <thread>
#include <utility>

#include <fmt/format.h>
#include <semaphore.h>

#include <interlock/errors.hpp>

#include "redis/usage.hpp"
#include "support/random.hpp"
#include "support/text.hpp"
#include "support/time.hpp"

namespace interlock::redis {
namespace {

using namespace std::chrono_literals;

constexpr Duration first_backoff = 5ms;
constexpr Duration longest_backoff = 250ms;

/// Whether the server is no longer the one to write to, so that its name should be looked up again.
bool was_demoted(const Reply& reply) {
  return reply.is_error("READONLY") || reply.is_error("MASTERDOWN");
}

}  // namespace

/// One caller's commands. The first caller to arrive leads: it makes a round trip for everyone
/// who waits, then passes the lead on. A lone caller so pays for no other thread.
struct Database::Request {
  explicit Request(std::span<const Command> to_send) : commands{to_send} {
    ::sem_init(&turn, 0, 0);
  }
  ~Request() { ::sem_destroy(&turn); }

  void wait() {
    while (::sem_wait(&turn) != 0) {
    }
  }
  void wake() { ::sem_post(&turn); }

  std::span<const Command> commands;
  std::vector<Reply> replies;
  std::exception_ptr failure;
  bool served = false;
  // POSIX allows destroying it as soon as the wait ends; std::binary_semaphore does not.
  sem_t turn{};
};

Database::Database(Address address) : address_{std::move(address)} {}
Database::Database(std::string_view url) : Database{Address::parse(url)} {}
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
  if (commands.empty()) return {};
  const SteadyTime start = steady_now();
  Request request{commands};
  bool follows = false;
  {
    const std::lock_guard lock{mutex_};
    waiting_.push_back(&request);
    follows = std::exchange(has_leader_, true);
  }
  if (follows) request.wait();
  if (!request.served) lead();

  Usage& usage = Usage::of_this_thread();
  usage.calls += std::ssize(commands);
  usage.duration += steady_now() - start;
  if (request.failure) std::rethrow_exception(request.failure);
  return std::move(request.replies);
}

void Database::lead() {
  std::vector<Request*> requests;
  {
    const std::lock_guard lock{mutex_};
    requests.swap(waiting_);
  }
  try {
    serve(requests);
  } catch (...) {
    connection_.reset();
    for (Request* request : requests) request->failure = std::current_exception();
  }
  for (Request* request : requests) {
    request->served = true;
    request->wake();
  }
  const std::lock_guard lock{mutex_};
  has_leader_ = !waiting_.empty();
  if (has_leader_) waiting_.front()->wake();
}

void Database::serve(std::span<Request* const> requests) {
  std::vector<const Command*> commands;
  for (const Request* request : requests) {
    for (const Command& command : request->commands) commands.push_back(&command);
  }
  std::vector<Reply> replies = connection().exchange(commands);
  if (std::ranges::any_of(replies, was_demoted)) connection_.reset();

  auto next = std::make_move_iterator(replies.begin());
  for (Request* request : requests) {
    const auto first = std::exchange(next, next + std::ssize(request->commands));
    request->replies.assign(first, next);
  }
}

// A server that has answered before is probably restarting, so it gets until the timeout to come
// back. One that never has is more likely a wrong address, which is better reported at once.
Connection& Database::connection() {
  if (connection_ && connection_->closed_by_server()) connection_.reset();
  if (connection_) return *connection_;

  const SteadyTime deadline = steady_now() + address_.timeout;
  for (Duration backoff = first_backoff;; backoff = std::min(2 * backoff, longest_backoff)) {
    try {
      connection_.emplace(address_);
      was_connected_ = true;
      return *connection_;
    } catch (const RedisUnavailable&) {
      if (!was_connected_ || steady_now() + backoff > deadline) throw;
    }
    std::this_thread::sleep_for(backoff * (1 + random_fraction()) / 2);
  }
}

std::unique_ptr<Connection> Database::dedicated_connection(std::string_view /*key*/) {
  return std::make_unique<Connection>(address_);
}

void throw_if_refused(const Command& command, const Reply& reply) {
  if (!reply.is_error()) return;
  throw RedisError{fmt::format("Redis refused {}{}: {}", command.script() ? "the script " : "",
                               command.name(), printable(reply.text))};
}

}  // namespace interlock::redis
