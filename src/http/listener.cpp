#include "http/listener.hpp"

#include <cerrno>

#include <fmt/format.h>
#include <microhttpd.h>
#include <netdb.h>

#include "http/exchange.hpp"
#include "support/file_descriptor.hpp"
#include "support/text.hpp"

namespace interlock::http {
namespace {

constexpr unsigned most_connections = 128;
constexpr unsigned idle_seconds = 30;

// libmicrohttpd can bind for itself, but then does not say why it could not.
FileDescriptor listen_on(const std::string& host, std::uint16_t port) {
  const auto explain = [&](std::string_view cause) {
    return fmt::format("cannot listen on {}:{}: {}", printable(host), port, cause);
  };
  addrinfo wanted{};
  wanted.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (const int error =
          ::getaddrinfo(host.c_str(), std::to_string(port).c_str(), &wanted, &found)) {
    throw ConfigError{explain(::gai_strerror(error))};
  }
  const std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)> owner{found, ::freeaddrinfo};

  FileDescriptor socket{::socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)};
  const int on = 1;
  if (!socket || ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
      ::bind(socket.get(), found->ai_addr, found->ai_addrlen) != 0 ||
      ::listen(socket.get(), SOMAXCONN) != 0) {
    if (errno == EADDRINUSE) throw PortTaken{explain("the port is taken")};
    throw ConfigError{explain(error_text(errno))};
  }
  return socket;
}

std::uint16_t port_of(const FileDescriptor& socket) {
  // Both families keep the port in the same place.
  sockaddr_in6 address{};
  socklen_t size = sizeof address;
  ::getsockname(socket.get(), reinterpret_cast<sockaddr*>(&address), &size);
  return ntohs(address.sin6_port);
}

MHD_Result on_request(void* handler, MHD_Connection* connection, const char* path,
                      const char* method, const char* /*version*/, const char* upload,
                      std::size_t* upload_size, void** state) {
  auto* exchange = static_cast<Exchange*>(*state);
  bool goes_on = false;
  if (exchange == nullptr) {
    *state = exchange = new Exchange{connection, method};
    goes_on = exchange->begin();
  } else if (*upload_size > 0) {
    goes_on = exchange->receive({upload, std::exchange(*upload_size, 0)});
  } else {
    goes_on = exchange->finish(path, *static_cast<const Listener::Handler*>(handler));
  }
  return goes_on ? MHD_YES : MHD_NO;
}

void on_end(void* /*handler*/, MHD_Connection* /*connection*/, void** state,
            MHD_RequestTerminationCode /*why*/) {
  delete static_cast<Exchange*>(std::exchange(*state, nullptr));
}

}  // namespace

Listener::Listener(const std::string& host, std::uint16_t port, Handler handler)
    : handler_{std::move(handler)}, daemon_{nullptr, MHD_stop_daemon} {
  FileDescriptor socket = listen_on(host, port);
  port_ = port_of(socket);
  daemon_.reset(MHD_start_daemon(
      MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC, 0, nullptr,
      nullptr, on_request, &handler_, MHD_OPTION_LISTEN_SOCKET, socket.get(),
      MHD_OPTION_CONNECTION_LIMIT, most_connections, MHD_OPTION_CONNECTION_TIMEOUT, idle_seconds,
      MHD_OPTION_NOTIFY_COMPLETED, on_end, nullptr, MHD_OPTION_END));
  if (!daemon_) throw Error{"cannot start the HTTP listener"};
  socket.release();
}

Listener::Listener(const std::string& host, std::uint16_t port, PathHandler handler)
    : Listener{host, port, [handler = std::move(handler)](const Request& request) {
                 return request.is_post ? Response{405, "only GET and HEAD are served\n"}
                                        : handler(request.path);
               }} {}

}  // namespace interlock::http
