#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <typeindex>
#include <utility>
#include <vector>

#include <interlock/arguments.hpp>
#include <interlock/logging.hpp>
#include <interlock/time.hpp>

namespace interlock {

class Client;
class Flags;
class Leases;
namespace detail {
struct Access;
}

/// The running job, as its worker, middleware and hooks see it. One thread at a time may use it,
/// and it and every view that it returns are valid until the job ends.
class Context {
 public:
  /// The job whose code this thread is running, or null.
  static Context* current() { return State::current; }

  virtual std::string_view jid() const = 0;
  /// The worker's name; for an ActiveJob wrapper, the wrapped class.
  virtual std::string_view class_name() const = 0;
  virtual std::string_view queue() const = 0;
  /// Jobs that this one enqueues inherit it. A job that came without one uses its `jid`.
  virtual std::string_view correlation_id() const = 0;
  /// 1 on the first run, and one more after each failure.
  virtual int attempt() const = 0;

  /// Each argument as JSON text.
  virtual std::span<const std::string_view> arguments() const = 0;
  /// The whole job as JSON text, as it was in the queue.
  virtual std::string_view payload() const = 0;
  /// One top-level field of the payload as JSON text.
  virtual std::optional<std::string_view> field(std::string_view name) const = 0;

  /// Fires on a timeout, a cancellation, the shutdown deadline or a lost heartbeat. A job that
  /// took the token and returns after it fired counts as cut short, unless it returns an Outcome.
  virtual std::stop_token stop_token() = 0;
  bool stop_requested() { return stop_token().stop_requested(); }
  /// Throws Interrupted if the stop token has fired.
  virtual void throw_if_stopped() const = 0;
  /// Sleeps, or throws Interrupted as soon as the stop token fires.
  virtual void sleep_for(Duration duration) const = 0;
  /// For middleware whose job has lost something that it needs. Fires the stop token, and a job
  /// that this cuts short runs again without spending a retry. Any thread may call it.
  virtual void interrupt() = 0;

  /// Variables that middleware adds to a command worker's environment.
  virtual std::map<std::string, std::string>& environment() = 0;

  /// Makes a `T` that lives until this run ends, however it ends and on whichever thread.
  template <class T, class... Arguments>
  T& attach(Arguments&&... arguments) {
    auto value = std::make_shared<T>(std::forward<Arguments>(arguments)...);
    state_.attachments.emplace_back(typeid(T), value);
    return *value;
  }
  /// The first `T` that was attached, or null.
  template <class T>
  T* attached() const {
    for (const auto& [type, value] : state_.attachments) {
      if (type == typeid(T)) return static_cast<T*>(value.get());
    }
    return nullptr;
  }

  /// Where an earlier run of this job got to, if it made a checkpoint.
  template <class T>
  std::optional<T> cursor() {
    const std::optional<std::string> json = load_cursor();
    if (!json) return std::nullopt;
    return detail::decode<T>({*json, detail::Argument::cursor});
  }
  /// Saves `position` in Redis. Then throws Interrupted if the time budget is spent or the server
  /// is stopping; the job later runs again, with this cursor and without spending a retry.
  template <class T>
  void checkpoint(const T& position) {
    std::string json;
    detail::encode(json, position);
    save_cursor(json);
  }

  /// The server's copy of the feature flags.
  virtual const Flags& flags() const = 0;
  /// For enqueueing further jobs. Include <interlock/client.hpp> to use it.
  virtual const Client& client() const = 0;
  /// On the server's Redis and lease options. Include <interlock/leases.hpp> to use them.
  virtual const Leases& leases() const = 0;
  /// Writes a line to the server's log, with this job's class, `jid` and correlation id.
  virtual void log(std::string_view message, LogLevel level = LogLevel::info) const = 0;

 protected:
  ~Context() = default;

  virtual std::optional<std::string> load_cursor() = 0;
  virtual void save_cursor(std::string_view json) = 0;

 private:
  friend struct detail::Access;

  struct State {
    static inline thread_local Context* current = nullptr;
    std::vector<std::pair<std::type_index, std::shared_ptr<void>>> attachments;
  };
  State& state() { return state_; }

  State state_;
};

}  // namespace interlock
