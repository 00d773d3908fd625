// The parent of one program at a time. The kernel hands it every orphan among that program's
// descendants, so it can signal them all and tell when the last has ended. It starts with all
// signals blocked.
//
// One runs beside each command job, so it uses nothing of C++ that needs the runtime library.

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <optional>
#include <utility>

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/subreaper/descendants.hpp"
#include "support/subreaper/protocol.hpp"

namespace interlock::subreaper {
namespace {

/// Those of a Launch, in order, and then -1.
using Descriptors = std::array<int, Launch::most_descriptors>;

bool receive(void* bytes, std::size_t size, Descriptors* descriptors = nullptr) {
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(Descriptors))> control{};
  iovec part{bytes, size};
  msghdr message{nullptr, 0, &part, 1, control.data(), control.size(), 0};
  if (::recvmsg(channel_descriptor, &message, MSG_WAITALL) != static_cast<ssize_t>(size))
    return false;
  if (const cmsghdr* rights = CMSG_FIRSTHDR(&message);
      rights != nullptr && descriptors != nullptr) {
    std::memcpy(descriptors->data(), CMSG_DATA(rights), rights->cmsg_len - CMSG_LEN(0));
  }
  return true;
}

void report(const auto& message) {
  ::send(channel_descriptor, &message, sizeof message, MSG_NOSIGNAL);
}

[[noreturn]] void refuse(int error) {
  report(Started{.pid = 0, .error = error});
  ::_exit(1);
}

std::int64_t now_ms() {
  timespec now{};
  ::clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
}

/// Takes `count` words off `text`, as a list that ends with a null pointer.
char** take_words(char*& text, std::size_t count) {
  auto** words = static_cast<char**>(std::calloc(count + 1, sizeof(char*)));
  if (words == nullptr) refuse(ENOMEM);
  for (std::size_t index = 0; index < count; ++index) {
    words[index] = text;
    text += std::strlen(text) + 1;
  }
  return words;
}

/// A child that has already ended. Until it is reaped, it keeps a process group in existence.
pid_t start_placeholder() {
  const pid_t pid = ::vfork();  // NOLINT(bugprone-unsafe-functions): the child only exits.
  if (pid == 0) ::_exit(0);
  if (pid < 0) refuse(errno);
  return pid;
}

/// The program gets the group that has this process's id, which nobody else can be given. It must
/// not lead a group, or `setsid` would fork and return at once. This process stays outside, where
/// the program's `kill -9 0` does not reach it.
void leave_own_group() {
  ::setpgid(0, 0);
  start_placeholder();
  const pid_t leader = start_placeholder();
  if (::setpgid(leader, leader) < 0 || ::setpgid(0, leader) < 0) refuse(errno);
}

void add_descriptors(posix_spawn_file_actions_t& actions, const Launch& launch,
                     const Descriptors& passed) {
  for (int place = 0, next = 0; place < Launch::most_descriptors; ++place) {
    if ((launch.passed >> place & 1) == 0) continue;
    const int descriptor = passed[next++];
    if (descriptor < 0) refuse(EMFILE);
    const int error = place <= STDERR_FILENO
                          ? posix_spawn_file_actions_adddup2(&actions, descriptor, place)
                          : posix_spawn_file_actions_addfchdir_np(&actions, descriptor);
    if (error != 0) refuse(error);
  }
  if (posix_spawn_file_actions_addclosefrom_np(&actions, channel_descriptor) != 0) refuse(ENOMEM);
}

pid_t start_program(const Descriptors& passed) {
  Launch launch{};
  if (!receive(&launch, sizeof launch)) refuse(EPROTO);
  auto* text = static_cast<char*>(std::malloc(launch.text_bytes));
  if (text == nullptr) refuse(ENOMEM);
  if (!receive(text, launch.text_bytes)) refuse(EPROTO);
  char* rest = text;
  environ = take_words(rest, 1);
  char** arguments = take_words(rest, launch.arguments);
  char** variables = take_words(rest, launch.variables);

  rlimit descriptors{};
  ::getrlimit(RLIMIT_NOFILE, &descriptors);
  descriptors.rlim_cur = std::min<rlim_t>(launch.descriptor_limit, descriptors.rlim_max);
  ::setrlimit(RLIMIT_NOFILE, &descriptors);

  leave_own_group();
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  add_descriptors(actions, launch, passed);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setpgroup(&attributes, ::getpid());
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
  pid_t pid = 0;
  const int error = ::posix_spawnp(&pid, arguments[0], &actions, &attributes, arguments, variables);
  if (error != 0) refuse(error);
  report(Started{.pid = pid, .error = 0});

  posix_spawn_file_actions_destroy(&actions);
  for (char** words : {std::exchange(environ, nullptr), arguments, variables})
    std::free(static_cast<void*>(words));
  std::free(text);
  for (const int descriptor : passed) {
    if (descriptor >= 0) ::close(descriptor);
  }
  return pid;
}

int open_signals() {
  sigset_t wanted;
  sigemptyset(&wanted);
  sigaddset(&wanted, SIGCHLD);
  sigaddset(&wanted, SIGTERM);
  const int descriptor = ::signalfd(-1, &wanted, SFD_NONBLOCK);
  if (descriptor < 0) refuse(errno);
  return descriptor;
}

class Subreaper {
 public:
  void run() {
    while (start_next_program()) {
      supervise();
      if (channel_.fd < 0) return;
      report(Idle{});
    }
  }

 private:
  /// Returns false once the owner wants no more. Requests for the last program may still come.
  bool start_next_program() {
    Descriptors passed{-1, -1, -1, -1};
    for (Request request{}; request.signal != Request::launch;) {
      ::poll(events_.data(), events_.size(), -1);
      read_signals();
      if (owner_.revents != 0) return false;
      if (channel_.revents != 0 && !receive(&request, sizeof request, &passed)) return false;
    }
    was_stopped_ = false;
    kill_at_ms_.reset();
    repeat_ms_ = 1;
    program_ = start_program(passed);
    return true;
  }

  /// Returns once no descendant is left.
  void supervise() {
    for (;;) {
      const std::int64_t wait_ms =
          kill_at_ms_ ? std::clamp<std::int64_t>(*kill_at_ms_ - now_ms(), 0, 60'000) : -1;
      ::poll(events_.data(), events_.size(), static_cast<int>(wait_ms));
      read_signals();
      // Before a request is read, so that a program which has ended does not count as stopped.
      if (!reap()) return;
      if (channel_.revents != 0) serve_request();
      if (owner_.revents != 0) stop_serving();
      if (kill_at_ms_ && now_ms() >= *kill_at_ms_) kill_all();
    }
  }

  /// Some platforms stop a service by sending SIGTERM to each of its processes.
  void read_signals() {
    for (signalfd_siginfo signal{}; ::read(signals_.fd, &signal, sizeof signal) > 0;) {
      const auto sender = static_cast<pid_t>(signal.ssi_pid);
      if (signal.ssi_signo == SIGTERM && sender != program_) was_stopped_ = true;
    }
  }

  /// Whether any child is left.
  bool reap() {
    for (int status = 0;;) {
      const pid_t pid = ::waitpid(-1, &status, WNOHANG | __WALL);
      if (pid <= 0) return pid == 0;
      if (pid != program_) continue;
      report(Ended{.wait_status = status, .was_stopped = was_stopped_ ? 1 : 0});
      program_ = -1;
    }
  }

  void serve_request() {
    Request request{};
    if (!receive(&request, sizeof request)) return stop_serving();
    if (request.signal == SIGKILL) return kill_within(0);
    signal_descendants(static_cast<int>(request.signal));
    if (request.kill_after_ms >= 0) kill_within(request.kill_after_ms);
  }

  void stop_serving() {
    channel_.fd = owner_.fd = -1;
    kill_within(0);
  }

  void kill_within(std::int64_t wait_ms) {
    was_stopped_ = true;
    kill_at_ms_ = std::min(kill_at_ms_.value_or(INT64_MAX), now_ms() + wait_ms);
  }

  /// It is repeated, because a process may have forked since the descendants were found.
  void kill_all() {
    signal_descendants(SIGKILL);
    kill_at_ms_ = now_ms() + repeat_ms_;
    repeat_ms_ = std::min(repeat_ms_ + 1, 1000);
  }

  // A forked copy of the owner may keep the socket open, so the owner's process is watched too.
  std::array<pollfd, 3> events_{
      {{channel_descriptor, POLLIN, 0},
       {static_cast<int>(::syscall(SYS_pidfd_open, ::getppid(), 0)), POLLIN, 0},
       {open_signals(), POLLIN, 0}}};
  pollfd& channel_ = events_[0];
  pollfd& owner_ = events_[1];
  pollfd& signals_ = events_[2];
  pid_t program_ = -1;
  bool was_stopped_ = false;
  std::optional<std::int64_t> kill_at_ms_;
  int repeat_ms_ = 1;
};

}  // namespace
}  // namespace interlock::subreaper

int main() {
  // Not the server's name, so that killing all servers by name leaves this to clean up.
  ::prctl(PR_SET_NAME, "subreaper");
  if (::prctl(PR_SET_CHILD_SUBREAPER, 1) < 0) interlock::subreaper::refuse(errno);
  // A descriptor that it is passed must not get the number of a standard stream that is closed.
  for (int stream = 0; stream <= STDERR_FILENO; ++stream) {
    if (::fcntl(stream, F_GETFD) < 0)
      ::dup3(interlock::subreaper::channel_descriptor, stream, O_CLOEXEC);
  }
  interlock::subreaper::Subreaper{}.run();
}
