#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "redis/address.hpp"

namespace interlock::redis {

/// Bytes to and from one server. Calls block for at most the address's timeout, and throw Error
/// with the bare cause. No call raises SIGPIPE.
class Stream {
 public:
  virtual ~Stream() = default;
  virtual void write(std::string_view bytes) = 0;
  /// Returns how many bytes it read: at least one.
  virtual std::size_t read(std::span<char> buffer) = 0;
  virtual int descriptor() const = 0;
};

/// Connects over TCP or a unix socket.
std::unique_ptr<Stream> open_socket(const Address& address);

/// Adds TLS. The server's certificate must be trusted and must name `host`.
std::unique_ptr<Stream> open_tls(std::unique_ptr<Stream> socket, const std::string& host,
                                 const TlsOptions& options);

}  // namespace interlock::redis
