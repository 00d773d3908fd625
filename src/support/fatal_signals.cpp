#include "support/fatal_signals.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>

#include <execinfo.h>
#include <poll.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <unistd.h>

#include <interlock/context.hpp>
#include <interlock/errors.hpp>

#include "support/waiting.hpp"

namespace interlock {
namespace {

constexpr std::array fatal_signals{SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, SIGSYS};
constexpr std::size_t signal_stack_bytes = std::size_t{64} << 10;

/// All that the handler touches.
struct Shared {
  std::atomic<bool> is_installed = false;
  pid_t process = 0;
  std::array<struct sigaction, fatal_signals.size()> earlier{};
  sem_t wakeup{};

  std::atomic<bool> is_claimed = false;
  std::array<void*, 64> frames{};
  FatalSignal first{};
  std::atomic<int> frame_count = 0;
  std::atomic<bool> is_described = false;
  std::atomic<bool> is_over = false;
} shared;

void restore_handlers() {
  for (std::size_t index = 0; index < fatal_signals.size(); ++index) {
    ::sigaction(fatal_signals.at(index), &shared.earlier.at(index), nullptr);
  }
}

template <class Flag>
bool await(const std::atomic<Flag>& flag, std::chrono::milliseconds left) {
  constexpr std::chrono::milliseconds step{2};
  for (; left > step && flag == Flag{}; left -= step) ::poll(nullptr, 0, step.count());
  return flag != Flag{};
}

void handle(int number, siginfo_t* info, void* /*context*/) {
  const bool is_fault = info->si_code > 0;
  // A child that was forked has the handler, but not the thread.
  if (::getpid() == shared.process) {
    if (!shared.is_claimed.exchange(true)) {
      const bool is_own = is_fault || (info->si_code == SI_TKILL && info->si_pid == shared.process);
      shared.first = {number, is_own ? Context::current() : nullptr};
      shared.is_described = true;
      ::sem_post(&shared.wakeup);
      // This comes last, because on a damaged stack it can fault, and so call this handler again.
      shared.frame_count = ::backtrace(shared.frames.data(), shared.frames.size());
    }
    if (!await(shared.is_over, FatalSignalHandler::longest_report)) {
      ::backtrace_symbols_fd(shared.frames.data(), shared.frame_count, STDERR_FILENO);
    }
  }
  restore_handlers();
  // A fault happens again by itself, with its details, but a trap is behind us.
  if (!is_fault || number == SIGTRAP || number == SIGSYS) static_cast<void>(::raise(number));
}

}  // namespace

std::span<void* const> FatalSignal::await_stack() {
  await(shared.frame_count, FatalSignalHandler::longest_report / 4);
  // The first two are the handler and the kernel's way back from it.
  const int count = shared.frame_count;
  return std::span{shared.frames}.first(count).subspan(std::min(count, 2));
}

FatalSignalHandler::FatalSignalHandler(std::function<void(const FatalSignal&)> report) {
  if (shared.is_installed.exchange(true)) {
    throw ConfigError{"only one server in a process can have catch_crashes"};
  }
  shared.process = ::getpid();
  ::sem_init(&shared.wakeup, 0, 0);
  // Its first call loads a library, which a handler must not do.
  ::backtrace(shared.frames.data(), 1);
  thread_ = std::jthread{[report = std::move(report)] {
    name_this_thread("crash-reporter");
    while (::sem_wait(&shared.wakeup) != 0 && errno == EINTR) continue;
    if (!shared.is_described) return;
    report(shared.first);
    shared.is_over = true;
    // The faulting thread may hang in the unwinder.
    if (await(shared.frame_count, longest_report / 4)) return;
    restore_handlers();
    static_cast<void>(::raise(shared.first.number));
  }};

  struct sigaction action{};
  action.sa_sigaction = handle;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER;
  for (std::size_t index = 0; index < fatal_signals.size(); ++index) {
    ::sigaction(fatal_signals.at(index), &action, &shared.earlier.at(index));
  }
}

FatalSignalHandler::~FatalSignalHandler() {
  restore_handlers();
  ::sem_post(&shared.wakeup);
  thread_.join();
  shared.is_installed = false;
}

SignalStack::SignalStack() {
  stack_t stack{};
  // A sanitizer brings its own.
  if (::sigaltstack(nullptr, &stack) != 0 || (stack.ss_flags & SS_DISABLE) == 0) return;
  void* memory = ::mmap(nullptr, signal_stack_bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
  if (memory == MAP_FAILED) return;
  memory_ = memory;
  stack = {.ss_sp = memory, .ss_flags = 0, .ss_size = signal_stack_bytes};
  ::sigaltstack(&stack, nullptr);
}

SignalStack::~SignalStack() {
  if (memory_ == nullptr) return;
  const stack_t none{.ss_sp = nullptr, .ss_flags = SS_DISABLE, .ss_size = 0};
  ::sigaltstack(&none, nullptr);
  ::munmap(memory_, signal_stack_bytes);
}

}  // namespace interlock
