#include "clickhouse/two_nodes.hpp"

#include <future>
#include <list>

#include <fmt/format.h>
#include <sys/socket.h>

namespace interlock::test {
namespace {

using namespace std::chrono_literals;

bool becomes_readable(int descriptor) {
  std::array<pollfd, 1> waiting{{{descriptor, POLLIN, 0}}};
  return poll_until(waiting, steady_now() + 20ms);
}

bool send_all(int connection, std::string_view bytes) {
  return ::send(connection, bytes.data(), bytes.size(), MSG_NOSIGNAL) == std::ssize(bytes);
}

}  // namespace

Balancer::Balancer(std::vector<std::uint16_t> ports, Duration idle_timeout)
    : ports_{std::move(ports)}, idle_timeout_{idle_timeout} {
  ::listen(port_.descriptor(), 64);
  thread_ = std::jthread{[this](const std::stop_token& stop) {
    std::list<std::future<void>> relays;
    while (!stop.stop_requested()) {
      relays.remove_if([](auto& each) { return each.wait_for(0s) == std::future_status::ready; });
      if (!becomes_readable(port_.descriptor())) continue;
      const int accepted = ::accept4(port_.descriptor(), nullptr, nullptr, SOCK_CLOEXEC);
      relays.push_back(std::async(std::launch::async, [this, stop, accepted] {
        const FileDescriptor client{accepted};
        relay(stop, client.get());
      }));
    }
  }};
}

std::string Balancer::url_of(const ClickHouseDatabase& database) const {
  return fmt::format("http://127.0.0.1:{}?database={}", port_.number(), database.name());
}

void Balancer::relay(const std::stop_token& stop, int client) {
  std::string request = read_request(client);
  const std::size_t first_line = request.find("\r\n");
  if (first_line == std::string::npos) return;
  // So the client comes back on a new connection, which goes to the next node.
  request.insert(first_line, "\r\nConnection: close");
  const FileDescriptor server = connect_to_loopback(ports_[requests_++ % ports_.size()]);
  send_all(server.get(), request);

  std::array<char, 65536> bytes{};
  for (SteadyTime heard_at = steady_now(); !stop.stop_requested();) {
    if (!becomes_readable(server.get())) {
      if (steady_now() - heard_at > idle_timeout_) return;
      continue;
    }
    const ssize_t size = ::read(server.get(), bytes.data(), bytes.size());
    if (size <= 0 || !send_all(client, {bytes.data(), static_cast<std::size_t>(size)})) return;
    heard_at = steady_now();
  }
}

TwoNodes::TwoNodes()
    : nodes_{{{"shop", configuration(0)}, {"shop", configuration(1)}}},
      balancer_{{nodes_[0].port(), nodes_[1].port()}} {
  execute_on_both("SYSTEM START LISTEN TCP");
}

std::string TwoNodes::configuration(std::size_t node) const {
  std::string replicas;
  for (const ReservedPort& port : native_ports_) {
    replicas +=
        fmt::format("<replica><host>127.0.0.1</host><port>{}</port></replica>", port.number());
  }
  return fmt::format(
      "<tcp_port>{}</tcp_port><remote_servers><pair><shard>{}</shard></pair></remote_servers>",
      native_ports_.at(node).number(), replicas);
}

void TwoNodes::execute_on_both(const std::string& statement) const {
  for (std::size_t node = 0; node < nodes_.size(); ++node) client(node).execute({statement});
}

void TwoNodes::create_shared_table(const std::string& name, std::string_view columns) const {
  shared_.write(name, "");
  execute_on_both(fmt::format("CREATE TABLE {} {} ENGINE = File(TabSeparated, '{}')", name, columns,
                              shared_ / name));
}

}  // namespace interlock::test
