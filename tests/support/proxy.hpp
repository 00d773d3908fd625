#pragma once

#include <atomic>
#include <cstdint>
#include <list>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "support/loopback.hpp"
#include "support/waiting.hpp"

namespace interlock::test {

/// Stands between the code under test and a Redis on loopback, and breaks things on request.
class Proxy {
 public:
  explicit Proxy(std::uint16_t redis_port);

  std::string url() const;

  /// Forwards the next request that holds `text`, then closes its connection instead of replying.
  void drop_reply_to(std::string text);
  /// The same, for the next reply that holds `text`.
  void drop_reply_holding(std::string text);
  int replies_dropped() const { return replies_dropped_; }

  /// Forwards the next request that holds `text`, and keeps its reply back until `end_delay`.
  void delay_reply_to(std::string text);
  bool is_delaying() const { return delaying_; }
  void end_delay();

  /// Closes every connection, and new ones too until `restore`.
  void cut();
  void restore() { cut_ = false; }

 private:
  struct Link {
    FileDescriptor client;
    FileDescriptor server;
    bool drops_next_reply = false;
    bool is_delayed = false;
  };

  void serve(const std::stop_token& stop);
  bool forward_request(Link& link);
  bool forward_reply(Link& link);
  bool triggers(std::optional<std::string>& trigger, std::string_view bytes);

  std::uint16_t redis_port_;
  ReservedPort port_;
  std::mutex mutex_;
  std::optional<std::string> request_trigger_;
  std::optional<std::string> reply_trigger_;
  std::optional<std::string> delay_trigger_;
  std::atomic<bool> delaying_ = false;
  std::atomic<int> replies_dropped_ = 0;
  std::atomic<bool> cut_ = false;
  Wakeup wakeup_;
  std::jthread thread_;
};

}  // namespace interlock::test
