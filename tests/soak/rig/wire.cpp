#include "soak/rig/wire.hpp"

#include <array>
#include <vector>

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "support/random.hpp"
#include "support/waiting.hpp"

namespace interlock::soak {

using namespace std::chrono_literals;

Wire::Wire() {
  ::listen(port_.descriptor(), SOMAXCONN);
  acceptor_ = std::jthread{[this](const std::stop_token& stop) { accept_links(stop); }};
}

Wire::~Wire() {
  acceptor_ = {};
  state_ = State::cut;
  for (const Link& link : links_) link.close();
}

void Wire::Link::close() const {
  ::shutdown(client.get(), SHUT_RDWR);
  ::shutdown(redis.get(), SHUT_RDWR);
}

void Wire::accept_links(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    links_.remove_if([](const Link& link) { return link.has_ended.load(); });
    for (Link& link : links_) {
      if (state_ == State::cut) link.close();
      if (state_ == State::half_open) link.is_silent = true;
    }
    pollfd caller{port_.descriptor(), POLLIN, 0};
    if (!poll_until({&caller, 1}, steady_now() + 20ms)) continue;

    FileDescriptor client{::accept4(port_.descriptor(), nullptr, nullptr, SOCK_CLOEXEC)};
    std::uint16_t wanted = 0;
    if (::recv(client.get(), &wanted, sizeof wanted, MSG_WAITALL) != sizeof wanted) continue;
    FileDescriptor redis =
        state_ == State::cut ? FileDescriptor{} : test::connect_to_loopback(wanted);
    if (!redis) continue;
    Link& link =
        links_.emplace_back(std::move(client), std::move(redis), state_ == State::half_open);
    link.thread = std::jthread{[this, &link] { serve(link); }};
  }
}

void Wire::serve(Link& link) {
  const int on = 1;
  for (const int socket : {link.client.get(), link.redis.get()}) {
    ::setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  }
  ::send(link.client.get(), "+", 1, MSG_NOSIGNAL);
  std::jthread replies{[&] { pump(link, link.redis.get(), link.client.get()); }};
  pump(link, link.client.get(), link.redis.get());
  // Redis runs what it has been sent before it sees the end.
  ::shutdown(link.redis.get(), SHUT_WR);
  replies.join();
  link.has_ended = true;
}

void Wire::pump(Link& link, int from, int to) {
  const bool carries_replies = from == link.redis.get();
  std::vector<char> bytes(std::size_t{1} << 16);
  for (;;) {
    const ssize_t count = ::recv(from, bytes.data(), bytes.size(), 0);
    while (state_ == State::holding) std::this_thread::sleep_for(10ms);
    if (count <= 0) break;
    if (link.is_silent) continue;
    if (carries_replies && state_ == State::losing_replies && random_fraction() < 0.05) {
      ++replies_lost_;
      break;
    }
    if (::send(to, bytes.data(), count, MSG_NOSIGNAL) != count) break;
  }
  if (carries_replies && !link.is_silent) link.close();
}

}  // namespace interlock::soak
