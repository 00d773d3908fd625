#include "store/inflight/queue_watcher.hpp"

#include <interlock/errors.hpp>

namespace interlock::store {
namespace {

constexpr std::chrono::seconds longest_wait{10};

}  // namespace

// Moving the next job to where it already is changes nothing. The wait has an end so that an idle
// connection is not dropped unseen by something on the way.
void QueueWatcher::arm(std::unique_ptr<Exchange> fetch) {
  const redis::Command wait{"BLMOVE", key_, key_, "RIGHT", "RIGHT", longest_wait.count()};
  std::vector<const redis::Command*> commands{&wait};
  for (const redis::Command& command : fetch->commands()) commands.push_back(&command);

  std::unique_ptr<redis::Connection> connection = std::move(connection_);
  if (!connection) connection = database_->dedicated_connection(key_);
  connection->send(commands);
  connection_ = std::move(connection);
  fetch_ = std::move(fetch);
  armed_at_ = steady_now();
}

bool QueueWatcher::is_silent() const {
  return is_armed() && steady_now() - armed_at_ >= longest_wait * 3 / 2;
}

void QueueWatcher::give_up() {
  fetch_.reset();
  connection_.reset();
}

QueueWatcher::Answer QueueWatcher::answer() {
  const std::unique_ptr<Exchange> fetch = std::move(fetch_);
  std::unique_ptr<redis::Connection> connection = std::move(connection_);
  try {
    const redis::Reply wait = connection->receive_without_text();
    std::vector<redis::Reply> replies;
    for (const redis::Command& command : fetch->commands()) {
      replies.push_back(connection->receive(command.packs_reply()));
    }
    Exchange::Answer answer = fetch->interpret(std::move(replies));
    const bool is_usable = !wait.is_error() || wait.is_error("OOM") || wait.is_error("WRONGTYPE");
    if (is_usable) connection_ = std::move(connection);
    return {std::move(answer.lists), !wait.is_error()};
  } catch (const Error&) {
    return {};
  }
}

}  // namespace interlock::store
