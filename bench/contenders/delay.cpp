// A proxy between two loopback ports that holds every byte for a while, as a network does.
//   bench_delay from=PORT to=PORT microseconds=EACH_WAY events=FILE

#include <array>
#include <cerrno>
#include <deque>
#include <system_error>
#include <thread>

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "protocol.hpp"

namespace bench {
namespace {

struct Packet {
  std::int64_t due;
  std::string bytes;
};

int checked(int result, const char* action) {
  if (result < 0) throw std::system_error{errno, std::generic_category(), action};
  return result;
}

/// `attach` is `bind` or `connect`.
int loopback_socket(std::int64_t port, decltype(&::connect) attach) {
  const int socket = checked(::socket(AF_INET, SOCK_STREAM, 0), "socket");
  const int on = 1;
  ::setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);  // accepted ones inherit it
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_port = htons(static_cast<std::uint16_t>(port));
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  checked(attach(socket, reinterpret_cast<sockaddr*>(&address), sizeof address), "loopback port");
  return socket;
}

void forward(int from, int to, std::int64_t delay) {
  std::deque<Packet> on_the_way;
  std::array<char, std::size_t{256} * 1024> buffer{};
  for (pollfd source{from, POLLIN, 0}; source.fd >= 0 || !on_the_way.empty();) {
    const std::int64_t wait =
        on_the_way.empty() ? 1'000'000 : on_the_way.front().due - now_microseconds();
    if (wait <= 0) {
      const std::string& bytes = on_the_way.front().bytes;
      if (::send(to, bytes.data(), bytes.size(), MSG_NOSIGNAL) < 0) break;
      on_the_way.pop_front();
      continue;
    }
    const timespec timeout{wait / 1'000'000, wait % 1'000'000 * 1000};
    if (::ppoll(&source, 1, &timeout, nullptr) <= 0) continue;
    if (const ssize_t size = ::read(from, buffer.data(), buffer.size()); size > 0) {
      on_the_way.push_back({now_microseconds() + delay, std::string(buffer.data(), size)});
    } else {
      source.fd = -1;
    }
  }
  ::shutdown(to, SHUT_WR);
}

void relay(int client, std::int64_t port, std::int64_t delay) {
  const int server = loopback_socket(port, ::connect);
  std::thread replies{forward, server, client, delay};
  forward(client, server, delay);
  replies.join();
  ::close(client);
  ::close(server);
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  using namespace bench;
  const Settings settings{std::span{argv, static_cast<std::size_t>(argc)}.subspan(1)};
  ::prctl(PR_SET_TIMERSLACK, 1);  // or each wait may take 50 µs longer
  const int listener = loopback_socket(settings.number("from"), ::bind);
  checked(::listen(listener, SOMAXCONN), "listen");
  Events{settings.text("events")}.report("listening", 0);
  while (true) {
    std::thread{relay, checked(::accept(listener, nullptr, nullptr), "accept"),
                settings.number("to"), settings.number("microseconds")}
        .detach();
  }
}
