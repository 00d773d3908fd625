// The linker sends the program's calls of two functions here.

#include <cstring>

#include <hiredis/hiredis.h>
#include <sys/socket.h>

#include "soak/load/load.hpp"

namespace {

const interlock::soak::Mailbox* orders = nullptr;

}  // namespace

void interlock::soak::obey(const Mailbox& mailbox) {
  orders = &mailbox;
}

/// std::chrono::system_clock::now
extern "C" std::int64_t __wrap__ZNSt6chrono3_V212system_clock3nowEv() {
  timespec now{};
  ::clock_gettime(CLOCK_REALTIME, &now);
  const std::int64_t skew = orders != nullptr ? orders->clock_skew.load().count() : 0;
  return now.tv_sec * 1'000'000'000 + now.tv_nsec + skew;
}

extern "C" redisContext* __real_redisConnectWithTimeout(const char*, int, timeval);

/// Sentinels and Cluster nodes announce their own ports, so no URL can put the Wire in between.
extern "C" redisContext* __wrap_redisConnectWithTimeout(const char* host, int port,
                                                        timeval timeout) {
  redisContext* context = __real_redisConnectWithTimeout(host, orders->wire_port, timeout);
  if (context == nullptr || context->err != 0) return context;
  const auto wanted = static_cast<std::uint16_t>(port);
  char accepted = 0;
  if (::send(context->fd, &wanted, sizeof wanted, MSG_NOSIGNAL) != sizeof wanted ||
      ::recv(context->fd, &accepted, 1, 0) != 1) {
    context->err = REDIS_ERR_IO;
    std::strcpy(context->errstr, "Connection refused");
  }
  return context;
}
