#include "redis/replicas.hpp"

#include <algorithm>

#include <interlock/errors.hpp>

namespace interlock::redis {
namespace {

using namespace std::chrono_literals;

/// Longer than the second within which a replica reports its position unasked.
constexpr Duration count_interval = 1500ms;
constexpr Duration first_probe_patience = 50ms;
/// Without ROLE, a slow replica looks like none. So one counts as gone only after this long.
constexpr Duration absence_until_gone = 15s;

Reply take_last(std::vector<Reply>& replies) {
  Reply last = std::move(replies.back());
  replies.pop_back();
  return last;
}

}  // namespace

Answer Replicas::exchange(Connection& connection, std::vector<const Command*> commands,
                          bool known_to_exist) {
  const auto needed = [&]() -> std::int64_t {
    if (primary_.wait_replicas) return *primary_.wait_replicas;
    return std::max<std::int64_t>(count_, known_to_exist ? 1 : 0);
  };
  Answer answer;
  if (!primary_.wait_replicas && steady_now() >= next_count_) {
    const Command role{"ROLE"};
    if (!role_is_refused_) commands.push_back(&role);
    answer.replies = connection.exchange(commands);
    commands.clear();
    if (!role_is_refused_) recount(take_last(answer.replies));
    if (role_is_refused_) recount_without_role();
    next_count_ = steady_now() + count_interval;
    if (needed() == 0) return answer;
  } else if (needed() == 0) {
    return {.replies = connection.exchange(commands)};
  }

  const Duration patience = std::min(primary_.wait_timeout, primary_.timeout / 2);
  const Command wait{"WAIT", needed(), to_milliseconds(patience)};
  commands.push_back(&wait);
  std::vector<Reply> replies = connection.exchange(commands);
  answer.confirmed = take_last(replies).integer >= needed();
  if (!replies.empty()) answer.replies = std::move(replies);
  if (!answer.confirmed && !role_is_refused_) next_count_ = {};
  return answer;
}

void Replicas::recount(const Reply& role) {
  role_is_refused_ = role.is_error("NOPERM") || role.is_error("ERR unknown command");
  if (role.elements.size() == 3) count_ = std::ssize(role[2].elements);
}

// WAIT counts the replicas that have caught up with a connection's previous command. On a
// connection that has been idle since the last count, that is all of them, with no waiting.
void Replicas::recount_without_role() {
  try {
    const bool is_new = !probe_ || probe_->closed_by_server();
    if (is_new) probe_.emplace(primary_);
    probe_->send(Command{"WAIT", is_new ? 1 : 0, to_milliseconds(first_probe_patience)});
    const std::int64_t seen = probe_->receive().integer;
    if (seen >= count_ || steady_now() - last_seen_ > absence_until_gone) {
      count_ = seen;
      last_seen_ = steady_now();
    }
  } catch (const Error&) {
    // The writes have run, so their replies matter more. The last count stands.
    probe_.reset();
  }
}

}  // namespace interlock::redis
