#include "support/descriptors.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <mutex>
#include <system_error>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <interlock/errors.hpp>

#include "support/text.hpp"

namespace interlock {
namespace {

/// 0 until the limit is raised.
std::atomic<rlim_t> limit_before_raise = 0;

rlimit descriptor_limit() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  return limit;
}

/// `open` fills in one descriptor or two, and returns a negative number if it fails.
DescriptorPair open_spare(const char* failure, const auto& open) {
  const rlim_t first_reserved = descriptor_limit().rlim_cur / 3 * 2;
  int error = EMFILE;
  {
    // Many threads at once could use up the reserve before any of them had given its share back.
    static std::mutex one_at_a_time;
    const std::lock_guard lock{one_at_a_time};
    std::array<int, 2> numbers{-1, -1};
    if (open(numbers.data()) < 0) {
      error = errno;
    } else {
      DescriptorPair pair{FileDescriptor{numbers[0]}, FileDescriptor{numbers[1]}};
      // The kernel hands out the lowest free number.
      if (static_cast<rlim_t>(std::ranges::max(numbers)) < first_reserved) return pair;
    }
  }
  throw_system_failure(error, failure);
}

}  // namespace

void throw_system_failure(int error, const std::string& what) {
  // A program cannot be run while a deploy is writing it, which passes too.
  if (error == EMFILE || error == ENFILE || error == ENOMEM || error == EAGAIN ||
      error == ETXTBSY) {
    throw Shortage{error, std::generic_category(), what};
  }
  throw Error{what + ": " + error_text(error)};
}

void raise_descriptor_limit() {
  rlimit limit = descriptor_limit();
  if (limit.rlim_cur == limit.rlim_max) return;
  limit_before_raise = std::exchange(limit.rlim_cur, limit.rlim_max);
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

std::uint64_t original_descriptor_limit() {
  const rlim_t before = limit_before_raise;
  return before != 0 ? before : descriptor_limit().rlim_cur;
}

DescriptorPair spare_pipe() {
  return open_spare("cannot open a pipe", [](int* ends) { return ::pipe2(ends, O_CLOEXEC); });
}

DescriptorPair spare_socket_pair() {
  return open_spare("cannot open a socket", [](int* ends) {
    return ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends);
  });
}

FileDescriptor spare_memory_file(const char* name, std::string_view contents, unsigned flags) {
  constexpr const char* failure = "cannot create a file in memory";
  FileDescriptor file = open_spare(failure, [&](int* number) {
                          return *number = ::memfd_create(name, MFD_CLOEXEC | flags);
                        }).first;
  const ssize_t written = ::pwrite(file.get(), contents.data(), contents.size(), 0);
  if (written != std::ssize(contents)) {
    throw_system_failure(written >= 0 || errno == ENOSPC ? ENOMEM : errno, failure);
  }
  return file;
}

}  // namespace interlock
