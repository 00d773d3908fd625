#include "support/child_process.hpp"

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <span>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <interlock/errors.hpp>

#include "support/descriptors.hpp"
#include "support/subreaper/handle.hpp"
#include "support/subreaper/protocol.hpp"
#include "support/text.hpp"
#include "support/waiting.hpp"

namespace interlock {
namespace {

using subreaper::Launch;
using subreaper::Request;

std::string cannot_run(const ChildOptions& options) {
  return "cannot run " + in_quotes(options.argv.front());
}

FileDescriptor open_directory(const ChildOptions& options) {
  if (!options.directory) return {};
  // The dot makes it need the right to enter.
  FileDescriptor directory{::open((*options.directory / ".").c_str(), O_PATH | O_CLOEXEC)};
  if (directory) return directory;
  const int error = errno;
  throw_system_failure(error,
                       cannot_run(options) + " in " + in_quotes(options.directory->string()));
}

std::string launch_message(const ChildOptions& options, std::uint64_t passed) {
  struct {
    Request request;
    Launch launch;
  } header{{Request::launch, -1}, {passed, original_descriptor_limit(), options.argv.size(), 0, 0}};
  Launch& launch = header.launch;
  std::string message(sizeof header, '\0');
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
  launch.text_bytes = message.size() - sizeof header;
  std::memcpy(message.data(), &header, sizeof header);
  return message;
}

/// Returns false if the subreaper has ended, or the kernel has no room for the descriptors.
bool send_all(int channel, std::span<char> bytes, std::span<const int> descriptors) {
  alignas(cmsghdr) std::array<char, CMSG_SPACE(Launch::most_descriptors * sizeof(int))> control{};
  msghdr message{};
  if (!descriptors.empty()) {
    message.msg_control = control.data();
    message.msg_controllen = CMSG_SPACE(descriptors.size_bytes());
    cmsghdr* rights = CMSG_FIRSTHDR(&message);
    rights->cmsg_len = CMSG_LEN(descriptors.size_bytes());
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(rights), descriptors.data(), descriptors.size_bytes());
  }
  while (!bytes.empty()) {
    iovec rest{bytes.data(), bytes.size()};
    message.msg_iov = &rest;
    message.msg_iovlen = 1;
    const ssize_t sent = ::sendmsg(channel, &message, MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return false;
    if (sent <= 0) continue;
    bytes = bytes.subspan(static_cast<std::size_t>(sent));
    message.msg_controllen = 0;
  }
  return true;
}

/// It fails once the subreaper has ended, and then there is nobody left to signal.
bool send_request(int channel, const Request& request) {
  return ::send(channel, &request, sizeof request, MSG_NOSIGNAL | MSG_DONTWAIT) == sizeof request;
}

/// No value if the subreaper has ended without sending it.
template <class Message>
std::optional<Message> receive(int channel) {
  for (Message message{};;) {
    const ssize_t size = ::recv(channel, &message, sizeof message, MSG_WAITALL);
    if (size == sizeof message) return message;
    if (size >= 0 || errno != EINTR) return std::nullopt;
  }
}

/// Null if not even a new subreaper would take the request.
std::unique_ptr<subreaper::Handle> request_launch(const ChildOptions& options) {
  const FileDescriptor directory = open_directory(options);
  std::vector<int> descriptors;
  std::uint64_t passed = 0;
  for (std::uint64_t bit = 1; const std::optional<int>& each :
                              {options.input, options.output, options.error,
                               directory ? std::optional{directory.get()} : std::nullopt}) {
    if (each) descriptors.push_back(*each);
    passed |= each ? bit : 0;
    bit *= 2;
  }
  std::string message = launch_message(options, passed);
  for (bool is_new = false; !is_new;) {
    std::unique_ptr<subreaper::Handle> handle = subreaper::take_idle();
    is_new = handle == nullptr;
    if (is_new) handle = std::make_unique<subreaper::Handle>();
    if (send_all(handle->channel(), message, descriptors)) return handle;
  }
  return nullptr;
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
  subreaper_ = request_launch(options);
  const auto started = subreaper_ ? receive<subreaper::Started>(exit_descriptor()) : std::nullopt;
  // It was killed, or the C library could not be loaded, which a shortage alone explains.
  if (!started) throw_system_failure(EAGAIN, cannot_run(options) + ", because its subreaper died");
  if (started->error != 0) throw_system_failure(started->error, cannot_run(options));
  pid_ = started->pid;
}

ChildProcess::~ChildProcess() {
  if (!send_request(exit_descriptor(), {.signal = SIGKILL, .kill_after_ms = -1})) return;
  wait();
  if (receive<subreaper::Idle>(exit_descriptor())) subreaper::keep_idle(std::move(subreaper_));
}

int ChildProcess::exit_descriptor() const {
  return subreaper_->channel();
}

void ChildProcess::signal(int number) const {
  send_request(exit_descriptor(), {.signal = number, .kill_after_ms = -1});
}

void ChildProcess::stop(Duration kill_after) const {
  const auto wait = std::chrono::ceil<std::chrono::milliseconds>(kill_after);
  send_request(exit_descriptor(), {.signal = SIGTERM, .kill_after_ms = wait.count()});
}

ExitStatus ChildProcess::wait() {
  if (status_) return *status_;
  const auto [status, was_stopped] = receive<subreaper::Ended>(exit_descriptor())
                                         .value_or(subreaper::Ended{W_EXITCODE(0, SIGKILL), 0});
  return status_.emplace(
      ExitStatus{.code = WIFEXITED(status) ? std::optional{WEXITSTATUS(status)} : std::nullopt,
                 .signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0,
                 .was_stopped = was_stopped != 0});
}

std::optional<ExitStatus> ChildProcess::wait_until(SteadyTime deadline) {
  pollfd ended{exit_descriptor(), POLLIN, 0};
  if (!status_ && !poll_until({&ended, 1}, deadline)) return std::nullopt;
  return wait();
}

}  // namespace interlock
