#include "support/subreaper/handle.hpp"

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <mutex>
#include <vector>

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <interlock/errors.hpp>

#include "support/descriptors.hpp"
#include "support/subreaper/image.hpp"
#include "support/subreaper/protocol.hpp"

namespace interlock::subreaper {
namespace {

/// Where the subreaper's process finds the file that it is to execute.
constexpr int image_descriptor = channel_descriptor + 1;
constexpr std::size_t most_idle = 32;

FileDescriptor load_image() {
  FileDescriptor file;
  try {
    constexpr unsigned executable = 0x10;  // MFD_EXEC
    file = spare_memory_file("subreaper", image(), executable);
  } catch (const Error&) {
    // Linux before 6.3 refuses the flag, and makes every such file executable.
    file = spare_memory_file("subreaper", image());
  }
  // Above the numbers that the subreaper's descriptors are moved to.
  FileDescriptor moved{::fcntl(file.get(), F_DUPFD_CLOEXEC, image_descriptor + 1)};
  if (!moved) throw_system_failure(errno, "cannot keep the subreaper's program open");
  return moved;
}

/// A forked copy of this process would cost time in proportion to its memory. One that shared the
/// memory would be killed together with it when memory runs out. So it is a program of its own.
pid_t spawn(int channel) {
  static const int program = load_image().release();
  const std::string path = "/proc/self/fd/" + std::to_string(image_descriptor);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, channel, channel_descriptor);
  posix_spawn_file_actions_adddup2(&actions, program, image_descriptor);
  posix_spawn_file_actions_addclosefrom_np(&actions, image_descriptor + 1);

  sigset_t every_signal;
  sigfillset(&every_signal);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &every_signal);
  posix_spawnattr_setsigdefault(&attributes, &every_signal);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  std::string name = "subreaper";
  const std::array<char*, 2> arguments{name.data(), nullptr};
  const std::array<char*, 1> variables{nullptr};
  pid_t pid = 0;
  const int failure =
      ::posix_spawn(&pid, path.c_str(), &actions, &attributes, arguments.data(), variables.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (failure != 0) throw_system_failure(failure, "cannot start a subreaper from " + path);
  return pid;
}

/// Waits for a child to end. The result is all zeros if another thread has reaped it.
siginfo_t wait_for(pid_t pid, int options) {
  siginfo_t ending{};
  while (::waitid(P_PID, pid, &ending, WEXITED | options) < 0 && errno == EINTR) {
  }
  return ending;
}

struct IdleHandles {
  /// A forked copy of the owner must leave them alone.
  bool are_ours() const { return owner == ::getpid(); }

  pid_t owner = ::getpid();
  std::mutex mutex;
  std::vector<std::unique_ptr<Handle>> handles;
};

IdleHandles& idle() {
  // Never destroyed, because threads may still run commands while the process exits.
  static IdleHandles& all = *[] {
    // Not every container has an init process that would reap them.
    std::atexit([] {
      while (take_idle()) {
      }
    });
    return new IdleHandles;
  }();
  return all;
}

}  // namespace

Handle::Handle() {
  DescriptorPair ends = spare_socket_pair();
  pid_ = spawn(ends.second.get());
  channel_ = std::move(ends.first);
}

Handle::~Handle() {
  ::shutdown(channel_.get(), SHUT_WR);
  // A subreaper that was killed has not cleaned up. The program's group has the subreaper's id,
  // which cannot go to another process before the subreaper is reaped.
  const int ending = wait_for(pid_, WNOWAIT).si_code;
  if (ending == CLD_KILLED || ending == CLD_DUMPED) ::kill(-pid_, SIGKILL);
  if (ending != 0) wait_for(pid_, 0);
}

std::unique_ptr<Handle> take_idle() {
  if (!idle().are_ours()) return nullptr;
  const std::lock_guard lock{idle().mutex};
  if (idle().handles.empty()) return nullptr;
  std::unique_ptr<Handle> handle = std::move(idle().handles.back());
  idle().handles.pop_back();
  return handle;
}

void keep_idle(std::unique_ptr<Handle> handle) {
  if (!idle().are_ours()) return;
  const std::lock_guard lock{idle().mutex};
  if (idle().handles.size() < most_idle) idle().handles.push_back(std::move(handle));
}

}  // namespace interlock::subreaper
