#include "support/proxy.hpp"

#include <vector>

#include <fmt/format.h>
#include <sys/socket.h>

namespace interlock::test {
namespace {

/// Empty once the other side has closed.
std::string read_some(const FileDescriptor& socket) {
  std::string bytes(std::size_t{1} << 16, '\0');
  const ssize_t count = ::recv(socket.get(), bytes.data(), bytes.size(), 0);
  bytes.resize(count > 0 ? static_cast<std::size_t>(count) : 0);
  return bytes;
}

bool write_all(const FileDescriptor& socket, std::string_view bytes) {
  return ::send(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL) == std::ssize(bytes);
}

}  // namespace

Proxy::Proxy(std::uint16_t redis_port) : redis_port_{redis_port} {
  ::listen(port_.descriptor(), SOMAXCONN);
  thread_ = std::jthread{[this](const std::stop_token& stop) { serve(stop); }};
}

std::string Proxy::url() const {
  return fmt::format("redis://127.0.0.1:{}", port_.number());
}

void Proxy::drop_reply_to(std::string text) {
  const std::lock_guard lock{mutex_};
  request_trigger_ = std::move(text);
}

void Proxy::drop_reply_holding(std::string text) {
  const std::lock_guard lock{mutex_};
  reply_trigger_ = std::move(text);
}

void Proxy::delay_reply_to(std::string text) {
  const std::lock_guard lock{mutex_};
  delay_trigger_ = std::move(text);
}

void Proxy::end_delay() {
  delaying_ = false;
  wakeup_.notify();
}

void Proxy::cut() {
  cut_ = true;
  wakeup_.notify();
}

void Proxy::serve(const std::stop_token& stop) {
  const std::stop_callback wake{stop, [this] { wakeup_.notify(); }};
  std::list<Link> links;
  while (!stop.stop_requested()) {
    std::vector<pollfd> sockets{{wakeup_.descriptor(), POLLIN, 0}, {port_.descriptor(), POLLIN, 0}};
    for (const Link& link : links) {
      sockets.push_back({link.client.get(), POLLIN, 0});
      sockets.push_back({link.is_delayed && delaying_ ? -1 : link.server.get(), POLLIN, 0});
    }
    poll_until(sockets, SteadyTime::max());
    wakeup_.clear();

    auto ready = sockets.begin() + 2;
    for (auto link = links.begin(); link != links.end(); ready += 2) {
      const bool open = !cut_ && (ready[0].revents == 0 || forward_request(*link)) &&
                        (ready[1].revents == 0 || forward_reply(*link));
      link = open ? std::next(link) : links.erase(link);
    }
    if (sockets[1].revents != 0) {
      Link link{FileDescriptor{::accept4(port_.descriptor(), nullptr, nullptr, SOCK_CLOEXEC)},
                connect_to_loopback(redis_port_)};
      if (link.server && !cut_) links.push_back(std::move(link));
    }
  }
}

bool Proxy::forward_request(Link& link) {
  const std::string bytes = read_some(link.client);
  if (triggers(request_trigger_, bytes)) link.drops_next_reply = true;
  if (triggers(delay_trigger_, bytes)) link.is_delayed = delaying_ = true;
  return !bytes.empty() && write_all(link.server, bytes);
}

bool Proxy::forward_reply(Link& link) {
  std::string bytes = read_some(link.server);
  // A Cluster's answer to CLUSTER SLOTS would lead the client past the proxy.
  const auto announcement = [](std::uint16_t port) { return fmt::format(":{}\r\n$40\r\n", port); };
  const std::string direct = announcement(redis_port_);
  if (const std::size_t place = bytes.find(direct); place != std::string::npos) {
    bytes.replace(place, direct.size(), announcement(port_.number()));
  }
  if (link.drops_next_reply || triggers(reply_trigger_, bytes)) {
    ++replies_dropped_;
    return false;
  }
  return !bytes.empty() && write_all(link.client, bytes);
}

bool Proxy::triggers(std::optional<std::string>& trigger, std::string_view bytes) {
  const std::lock_guard lock{mutex_};
  if (!trigger || bytes.find(*trigger) == std::string_view::npos) return false;
  trigger.reset();
  return true;
}

}  // namespace interlock::test
