#include <condition_variable>
#include <mutex>

#include <libpq-fe.h>
#include <poll.h>

#include <interlock/postgres.hpp>

namespace interlock::postgres {
namespace {

/// An idle connection has nothing to read, unless the server has said goodbye.
bool was_closed(const Connection& connection) {
  pollfd socket{PQsocket(connection.native()), POLLIN, 0};
  return ::poll(&socket, 1, 0) != 0;
}

}  // namespace

struct Pool::State {
  State(std::string database_url, std::size_t most, std::string statements)
      : url{std::move(database_url)}, setup{std::move(statements)}, free{most} {}

  /// Null if the caller has to connect.
  std::unique_ptr<Connection> check_out() {
    std::unique_lock lock{mutex};
    returned.wait(lock, [this] { return free > 0; });
    --free;
    if (idle.empty()) return nullptr;
    std::unique_ptr<Connection> connection = std::move(idle.back());
    idle.pop_back();
    return connection;
  }

  void check_in(std::unique_ptr<Connection> connection) {
    const std::lock_guard lock{mutex};
    if (connection && connection->is_idle()) idle.push_back(std::move(connection));
    ++free;
    returned.notify_one();
  }

  const std::string url;
  const std::string setup;
  std::mutex mutex;
  std::condition_variable returned;
  std::size_t free;
  std::vector<std::unique_ptr<Connection>> idle;
};

Pool::Pool(std::string url, std::size_t most, std::string setup)
    : state_{std::make_shared<State>(std::move(url), most, std::move(setup))} {}

std::shared_ptr<Connection> Pool::take() const {
  std::unique_ptr<Connection> connection = state_->check_out();
  try {
    if (!connection || was_closed(*connection)) {
      connection = std::make_unique<Connection>(state_->url);
      if (!state_->setup.empty()) connection->script(state_->setup);
    }
  } catch (...) {
    state_->check_in(nullptr);
    throw;
  }
  return {connection.release(), [state = state_](Connection* used) {
            state->check_in(std::unique_ptr<Connection>{used});
          }};
}

}  // namespace interlock::postgres
