#include "support/process_socket.hpp"

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <fstream>

#include <sys/socket.h>
#include <sys/un.h>

#include "support/host.hpp"

namespace interlock {
namespace {

FileDescriptor open_socket() {
  return FileDescriptor{::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
}

/// Returns 0 or an `errno` value.
int at_address(decltype(&::connect) call, const FileDescriptor& socket, std::string_view name) {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  // A name ends in what makes it unique.
  const std::string_view end = name.substr(name.size() - std::min<std::size_t>(name.size(), 90));
  std::string{"interlock:"}.append(end).copy(&address.sun_path[1], sizeof address.sun_path - 1);
  return call(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0
             ? 0
             : errno;
}

}  // namespace

ProcessSocket::ProcessSocket(std::string_view name) : socket_{open_socket()} {
  std::string boot;
  std::ifstream{"/proc/sys/kernel/random/boot_id"} >> boot;
  std::error_code error;
  const std::string network = std::filesystem::read_symlink("/proc/self/ns/net", error);
  if (boot.empty() || error || at_address(::bind, socket_, name) != 0) return;
  ::shutdown(socket_.get(), SHUT_RD);
  scope_ = host_name() + ' ' + boot + ' ' + network;
}

bool ProcessSocket::is_gone(std::string_view name) {
  return at_address(::connect, open_socket(), name) == ECONNREFUSED;
}

}  // namespace interlock
