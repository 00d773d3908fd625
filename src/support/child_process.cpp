#include "support/child_process.hpp"

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <interlock/errors.hpp>

#include "support/text.hpp"
#include "support/waiting.hpp"

namespace interlock {
namespace {

std::vector<char*> null_terminated(const std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> environment_with(const std::map<std::string, std::string>& additions) {
  std::vector<std::string> variables;
  for (char** each = environ; *each != nullptr; ++each) {
    if (!additions.contains({*each, std::strcspn(*each, "=")})) variables.emplace_back(*each);
  }
  for (const auto& [name, value] : additions)
    variables.push_back(fmt::format("{}={}", name, value));
  return variables;
}

/// A `group` of 0 starts a new one.
pid_t spawn(const ChildOptions& options, pid_t group, const sigset_t& blocked) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int stream = 0; const auto& source : {options.input, options.output, options.error}) {
    if (source) posix_spawn_file_actions_adddup2(&actions, *source, stream);
    ++stream;
  }
  posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
  if (options.directory) posix_spawn_file_actions_addchdir_np(&actions, options.directory->c_str());

  sigset_t every_signal;
  sigfillset(&every_signal);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setpgroup(&attributes, group);
  posix_spawnattr_setsigmask(&attributes, &blocked);
  posix_spawnattr_setsigdefault(&attributes, &every_signal);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  pid_t pid = 0;
  const int failure = ::posix_spawnp(&pid, options.argv.front().c_str(), &actions, &attributes,
                                     null_terminated(options.argv).data(),
                                     null_terminated(environment_with(options.environment)).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (failure != 0) {
    throw Error{
        fmt::format("cannot run {}: {}", in_quotes(options.argv.front()), error_text(failure))};
  }
  return pid;
}

ExitStatus reap(pid_t pid) {
  int status = 0;
  while (::waitpid(pid, &status, 0) < 0) {
    // The program that embeds us reaps children itself, so success cannot be assumed.
    if (errno != EINTR) return {.code = -1};
  }
  if (WIFEXITED(status)) return {.code = WEXITSTATUS(status)};
  return {.code = std::nullopt, .signal = WTERMSIG(status)};
}

}  // namespace

std::string ExitStatus::describe() const {
  if (code) return fmt::format("exited with status {}", *code);
  const char* name = ::sigabbrev_np(signal);
  return name != nullptr ? fmt::format("was killed by SIG{}", name)
                         : fmt::format("was killed by signal {}", signal);
}

// The kernel's parent-death signal reaches only a direct child. So a guardian leads the group,
// waits on a pipe that closes when this process ends, and then kills the group.
ChildProcess::ChildProcess(const ChildOptions& options) {
  if (options.argv.empty()) throw Error{"cannot run an empty command"};
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) < 0) throw Error{"cannot open a pipe: " + error_text(errno)};
  const FileDescriptor watched_end{ends[0]};
  lifeline_ = FileDescriptor{ends[1]};

  sigset_t blocked;
  sigfillset(&blocked);
  guardian_ = spawn({.argv = {"/bin/sh", "-c", "trap '' HUP INT TERM TSTP TTIN; read _; kill -9 0"},
                     .input = watched_end.get()},
                    0, blocked);
  try {
    sigemptyset(&blocked);
    pid_ = spawn(options, guardian_, blocked);
    exit_ = FileDescriptor{static_cast<int>(::syscall(SYS_pidfd_open, pid_, 0))};
    if (!exit_) throw Error{"cannot watch a child process: " + error_text(errno)};
  } catch (...) {
    end_group();
    throw;
  }
}

ChildProcess::~ChildProcess() {
  end_group();
}

void ChildProcess::end_group() {
  signal(SIGKILL);
  if (pid_ != 0 && !status_) {
    ::kill(pid_, SIGKILL);  // It may have left the group.
    reap(pid_);
  }
  reap(guardian_);
}

// The guardian is reaped last, so its id cannot have gone to another group.
void ChildProcess::signal(int number) const {
  ::kill(-guardian_, number);
}

ExitStatus ChildProcess::wait() {
  if (!status_) status_ = reap(pid_);
  return *status_;
}

std::optional<ExitStatus> ChildProcess::wait_until(SteadyTime deadline) {
  pollfd ended{exit_.get(), POLLIN, 0};
  if (!poll_until({&ended, 1}, deadline)) return std::nullopt;
  return wait();
}

}  // namespace interlock
