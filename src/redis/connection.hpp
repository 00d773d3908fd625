#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "redis/address.hpp"
#include "redis/command.hpp"
#include "redis/reply.hpp"
#include "redis/stream.hpp"

namespace interlock::redis {

/// One open, authenticated connection. Not thread-safe. After any exception, discard it.
class Connection {
 public:
  enum class Mode { standalone, cluster, sentinel };

  /// Throws RedisUnavailable if the server cannot be reached, and ConfigError if it refuses the
  /// credentials or the database number.
  explicit Connection(const Address& address);

  /// One round trip. Errors from Redis are among the replies; a broken connection throws
  /// OutcomeUnknown.
  std::vector<Reply> exchange(std::span<const Command* const> commands);

  /// The halves of a round trip, for a blocking command whose reply is awaited with `poll`.
  void send(const Command& command);
  void send(std::span<const Command* const> commands);
  /// A reply of much more than `most_bytes` counts as lost.
  Reply receive(bool packed = false, std::size_t most_bytes = SIZE_MAX);
  /// For the first reply of a round trip. A string of any size costs no memory, and may be emptied.
  Reply receive_without_text();
  int descriptor() const { return stream_->descriptor(); }

  /// After a lost reply, sends one more command if that needs no waiting. Its fate is unknown.
  void send_last_words(const Command& command);

  /// Whether the server closed it since the last reply. Nothing has been lost in that case.
  bool closed_by_server() const;

  /// What the server said of itself on connecting.
  Mode mode() const { return mode_; }
  bool is_replica() const { return is_replica_; }

 private:
  void greet(const Address& address);
  void resend_forgotten_scripts(std::span<const Command* const> commands,
                                std::vector<Reply>& replies);
  void encode(const Command& command);
  void flush();
  [[noreturn]] void lost(const std::exception& cause) const;

  std::string server_;
  std::unique_ptr<Stream> stream_;
  ReplyReader reader_;
  std::string outgoing_;
  std::vector<char> incoming_;
  std::vector<const Script*> known_scripts_;
  Mode mode_ = Mode::standalone;
  bool is_replica_ = false;
};

}  // namespace interlock::redis
