#pragma once

#include <atomic>
#include <list>
#include <thread>

#include "support/loopback.hpp"

namespace interlock::soak {

/// Carries all of one server's connections to Redis. A client first sends the loopback port that
/// it wants, and gets one byte back if that port has accepted.
class Wire {
 public:
  enum class State {
    sound,
    /// Connections are closed, and new ones refused.
    cut,
    /// Connections swallow what they are given, and go on doing so when the wire is sound again.
    half_open,
    /// Bytes are kept back until the wire is sound, and arrive even if their sender has given up.
    holding,
    /// Some replies are lost together with their connection.
    losing_replies,
  };

  Wire();
  ~Wire();

  std::uint16_t port() const { return port_.number(); }
  void set(State state) { state_ = state; }
  std::int64_t replies_lost() const { return replies_lost_; }

 private:
  struct Link {
    void close() const;

    FileDescriptor client;
    FileDescriptor redis;
    std::atomic<bool> is_silent = false;
    std::atomic<bool> has_ended = false;
    std::jthread thread;
  };

  void accept_links(const std::stop_token& stop);
  void serve(Link& link);
  void pump(Link& link, int from, int to);

  test::ReservedPort port_;
  std::atomic<State> state_ = State::sound;
  std::atomic<std::int64_t> replies_lost_ = 0;
  std::list<Link> links_;
  std::jthread acceptor_;
};

}  // namespace interlock::soak
