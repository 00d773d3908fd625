#include "support/child_process.hpp"

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <interlock/errors.hpp>

#include "support/descriptors.hpp"
#include "support/subreaper/image.hpp"
#include "support/subreaper/protocol.hpp"
#include "support/text.hpp"
#include "support/waiting.hpp"

namespace interlock {
namespace {

/// Where the subreaper's process finds the file that it is to execute.
constexpr int image_descriptor = subreaper::channel_descriptor + 1;

std::string cannot_run(const ChildOptions& options) {
  return "cannot run " + in_quotes(options.argv.front());
}

FileDescriptor load_subreaper_image() {
  FileDescriptor file;
  try {
    constexpr unsigned executable = 0x10;  // MFD_EXEC
    file = spare_memory_file("subreaper", subreaper::image(), executable);
  } catch (const Error&) {
    // Linux before 6.3 refuses the flag, and makes every such file executable.
    file = spare_memory_file("subreaper", subreaper::image());
  }
  // Above the numbers that the subreaper's other descriptors are moved to.
  FileDescriptor moved{::fcntl(file.get(), F_DUPFD_CLOEXEC, image_descriptor + 1)};
  if (!moved) throw_system_failure(errno, "cannot keep the subreaper's program open");
  return moved;
}

/// A forked copy of this process would cost time in proportion to its memory. One that shared the
/// memory would be killed together with it when memory runs out. So it is a program of its own.
pid_t spawn_subreaper(const ChildOptions& options, int channel) {
  static const int image = load_subreaper_image().release();
  static const std::string path = fmt::format("/proc/self/fd/{}", image_descriptor);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  const std::array<std::optional<int>, image_descriptor + 1> sources{options.input, options.output,
                                                                     options.error, channel, image};
  for (int target = 0; const std::optional<int>& source : sources) {
    if (source) posix_spawn_file_actions_adddup2(&actions, *source, target);
    ++target;
  }
  posix_spawn_file_actions_addclosefrom_np(&actions, image_descriptor + 1);
  if (options.directory) posix_spawn_file_actions_addchdir_np(&actions, options.directory->c_str());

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
  if (failure == 0) return pid;
  throw_system_failure(
      failure, cannot_run(options) + (options.directory
                                          ? " in " + in_quotes(options.directory->string())
                                          : ", because its subreaper did not start from " + path));
}

std::string launch_message(const ChildOptions& options) {
  subreaper::Launch launch{original_descriptor_limit(), options.argv.size(), 0, 0};
  std::string message(sizeof launch, '\0');
  // As for `exec`, a word ends at its first NUL.
  const auto add = [&](const char* word) { message.append(word).push_back('\0'); };
  const char* path = std::getenv("PATH");
  add(fmt::format("PATH={}", path != nullptr ? path : "/bin:/usr/bin").c_str());
  for (const std::string& word : options.argv) add(word.c_str());
  for (char** each = environ; *each != nullptr; ++each) {
    if (options.environment.contains({*each, std::strcspn(*each, "=")})) continue;
    add(*each);
    ++launch.variables;
  }
  for (const auto& [name, value] : options.environment) {
    add(fmt::format("{}={}", name, value).c_str());
    ++launch.variables;
  }
  launch.text_bytes = message.size() - sizeof launch;
  std::memcpy(message.data(), &launch, sizeof launch);
  return message;
}

/// A failure shows when the answer is read.
void send_all(const FileDescriptor& channel, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t sent = ::send(channel.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return;
    if (sent > 0) bytes.remove_prefix(static_cast<std::size_t>(sent));
  }
}

/// It fails once the subreaper has ended, and then there is nobody left to signal.
void send_request(const FileDescriptor& channel, const subreaper::Request& request) {
  ::send(channel.get(), &request, sizeof request, MSG_NOSIGNAL | MSG_DONTWAIT);
}

/// No value if the subreaper has ended without sending it.
template <class Message>
std::optional<Message> receive(const FileDescriptor& channel) {
  for (Message message{};;) {
    const ssize_t size = ::recv(channel.get(), &message, sizeof message, MSG_WAITALL);
    if (size == sizeof message) return message;
    if (size >= 0 || errno != EINTR) return std::nullopt;
  }
}

/// Waits for a child to end. The result is all zeros if another thread has reaped it.
siginfo_t wait_for(pid_t pid, int options) {
  siginfo_t ending{};
  while (::waitid(P_PID, pid, &ending, WEXITED | options) < 0 && errno == EINTR) {
  }
  return ending;
}

}  // namespace

std::string ExitStatus::describe() const {
  if (code) return fmt::format("exited with status {}", *code);
  const char* name = ::sigabbrev_np(signal);
  return name != nullptr ? fmt::format("was killed by SIG{}", name)
                         : fmt::format("was killed by signal {}", signal);
}

ChildProcess::ChildProcess(const ChildOptions& options) {
  if (options.argv.empty()) throw Error{"cannot run an empty command"};
  {
    DescriptorPair ends = spare_socket_pair();
    subreaper_ = spawn_subreaper(options, ends.second.get());
    channel_ = std::move(ends.first);
  }
  try {
    launch(options);
  } catch (...) {
    end_subreaper();
    throw;
  }
}

ChildProcess::~ChildProcess() {
  end_subreaper();
}

void ChildProcess::launch(const ChildOptions& options) {
  send_all(channel_, launch_message(options));
  const auto started = receive<subreaper::Started>(channel_);
  // It was killed, or the C library could not be loaded, which a shortage alone explains.
  if (!started) throw_system_failure(EAGAIN, cannot_run(options) + ", because its subreaper died");
  if (started->error != 0) throw_system_failure(started->error, cannot_run(options));
  pid_ = started->pid;
}

void ChildProcess::end_subreaper() {
  ::shutdown(channel_.get(), SHUT_WR);
  // A subreaper that was killed has not cleaned up. The program's group has the subreaper's id,
  // which cannot go to another process before the subreaper is reaped.
  const int ending = wait_for(subreaper_, WNOWAIT).si_code;
  if (ending == CLD_KILLED || ending == CLD_DUMPED) ::kill(-subreaper_, SIGKILL);
  if (ending != 0) wait_for(subreaper_, 0);
}

void ChildProcess::signal(int number) const {
  send_request(channel_, {.signal = number, .kill_after_ms = -1});
}

void ChildProcess::stop(Duration kill_after) const {
  const auto wait = std::chrono::ceil<std::chrono::milliseconds>(kill_after);
  send_request(channel_, {.signal = SIGTERM, .kill_after_ms = wait.count()});
}

ExitStatus ChildProcess::wait() {
  if (status_) return *status_;
  const auto [status, was_stopped] =
      receive<subreaper::Ended>(channel_).value_or(subreaper::Ended{W_EXITCODE(0, SIGKILL), 0});
  return status_.emplace(
      ExitStatus{.code = WIFEXITED(status) ? std::optional{WEXITSTATUS(status)} : std::nullopt,
                 .signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0,
                 .was_stopped = was_stopped != 0});
}

std::optional<ExitStatus> ChildProcess::wait_until(SteadyTime deadline) {
  pollfd ended{channel_.get(), POLLIN, 0};
  if (!status_ && !poll_until({&ended, 1}, deadline)) return std::nullopt;
  return wait();
}

}  // namespace interlock
