#include <cerrno>

#include <fcntl.h>
#include <hiredis/hiredis.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <interlock/errors.hpp>

#include "redis/stream.hpp"
#include "support/file_descriptor.hpp"
#include "support/text.hpp"
#include "support/time.hpp"

namespace interlock::redis {
namespace {

FileDescriptor connect(const Address& address) {
  if (address.socket_path.size() >= sizeof(sockaddr_un::sun_path)) {
    throw Error{"the socket's path is longer than 107 bytes"};
  }
  const std::int64_t milliseconds = to_milliseconds(address.timeout);
  const timeval timeout{milliseconds / 1000, milliseconds % 1000 * 1000};
  const bool tcp = address.socket_path.empty();
  std::unique_ptr<redisContext, decltype(&redisFree)> context{
      tcp ? redisConnectWithTimeout(address.host.c_str(), address.port, timeout)
          : redisConnectUnixWithTimeout(address.socket_path.c_str(), timeout),
      redisFree};
  if (!context) throw std::bad_alloc{};
  if (context->err == 0) redisSetTimeout(context.get(), timeout);
  if (context->err == 0 && tcp) redisEnableKeepAlive(context.get());
  if (context->err != 0) throw Error{context->errstr};

  FileDescriptor socket{redisFreeKeepFd(context.release())};
  ::fcntl(socket.get(), F_SETFD, FD_CLOEXEC);
  return socket;
}

class SocketStream final : public Stream {
 public:
  explicit SocketStream(const Address& address)
      : socket_{connect(address)}, timeout_{address.timeout} {}

  void write(std::string_view bytes) override {
    while (!bytes.empty()) {
      const ssize_t sent = ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
      if (sent >= 0) {
        bytes.remove_prefix(static_cast<std::size_t>(sent));
      } else {
        throw_unless_interrupted();
      }
    }
  }

  std::size_t read(std::span<char> buffer) override {
    for (;;) {
      const ssize_t received = ::recv(socket_.get(), buffer.data(), buffer.size(), 0);
      if (received > 0) return static_cast<std::size_t>(received);
      if (received == 0) throw Error{"the connection was closed"};
      throw_unless_interrupted();
    }
  }

  int descriptor() const override { return socket_.get(); }

 private:
  void throw_unless_interrupted() const {
    if (errno == EAGAIN) throw Error{"no answer within " + format_duration(timeout_)};
    if (errno != EINTR) throw Error{error_text(errno)};
  }

  FileDescriptor socket_;
  Duration timeout_;
};

}  // namespace

std::unique_ptr<Stream> open_socket(const Address& address) {
  return std::make_unique<SocketStream>(address);
}

}  // namespace interlock::redis
