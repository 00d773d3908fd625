#include "soak/rig/post.hpp"

#include <algorithm>
#include <csignal>
#include <fstream>

#include <fcntl.h>
#include <fmt/format.h>

#include "soak/rig/await.hpp"

namespace interlock::soak {

using namespace std::chrono_literals;

Post::Post(std::filesystem::path folder, Journal& journal, Addresses addresses,
           std::vector<Life>& lives)
    : folder_{std::move(folder)},
      journal_{journal},
      addresses_{std::move(addresses)},
      lives_{lives} {
  start();
}

void Post::start() {
  process_ = static_cast<ProcessId>(lives_.size());
  lives_.emplace_back();
  mailbox().wire_port = wire_.port();
  const std::filesystem::path log = folder_ / fmt::format("server-{}.log", process_);
  const FileDescriptor output{::open(log.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600)};
  ChildOptions options{.argv = {INTERLOCK_BINARY_DIR "/tests/soak/interlock_soak_server",
                                journal_.path.data(), std::to_string(process_)},
                       .environment = addresses_.as_environment(),
                       .output = output.get(),
                       .error = output.get()};
  // AddressSanitizer's store of freed memory would look like a leak.
  options.environment["ASAN_OPTIONS"] = "quarantine_size_mb=1";
  child_.emplace(options);
}

void Post::signal(int number) const {
  ::kill(child_->pid(), number);
}

void Post::end(int signal_number) {
  signal(signal_number);
  const std::optional<ExitStatus> status = child_->wait_until(steady_now() + 60s);
  const bool was_killed = signal_number == SIGKILL;
  if (!status || (was_killed ? status->signal != SIGKILL : !status->success())) {
    throw Stuck{fmt::format("server {} {}", process_, status ? status->describe() : "did not end")};
  }
  lives_[process_] = {steady_now(), was_killed, mailbox().logged, mailbox().counted};
}

bool Post::has_worked_since(SteadyTime time) {
  if (const std::optional<ExitStatus> status = child_->wait_until(steady_now())) {
    throw Stuck{fmt::format("server {} {}", process_, status->describe())};
  }
  return std::ranges::all_of(mailbox().last_start,
                             [&](const auto& start) { return start.load() >= time; });
}

// Only anonymous memory counts, because the journal's pages are resident too.
Footprint Post::footprint() const {
  const std::filesystem::path folder = fmt::format("/proc/{}", child_->pid());
  Footprint footprint;
  std::ifstream status{folder / "status"};
  for (std::string word; status >> word;) {
    if (word == "RssAnon:") status >> footprint.kilobytes;
  }
  std::error_code ignored;
  footprint.descriptors =
      std::distance(std::filesystem::directory_iterator{folder / "fd", ignored}, {});
  return footprint;
}

}  // namespace interlock::soak
