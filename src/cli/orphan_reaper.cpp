#include "cli/orphan_reaper.hpp"

#include <filesystem>
#include <fstream>
#include <iterator>
#include <sstream>
#include <vector>

#include <sys/wait.h>
#include <unistd.h>

namespace interlock::cli {
namespace {

using namespace std::chrono_literals;

/// The main thread also inherits the children of a thread that ends, and those cannot be told from
/// orphans. Whoever wants their exit status has this long to collect it.
constexpr Duration time_to_collect = 3s;

std::set<std::string> children_of_main_thread() {
  std::error_code no_proc;
  const std::filesystem::path self = std::filesystem::read_symlink("/proc/self", no_proc);
  std::ifstream children{"/proc/self/task" / self / "children"};
  return {std::istream_iterator<std::string>{children}, {}};
}

/// A process's id in each PID namespace, from that of /proc inward.
std::vector<pid_t> ids_of(const std::string& name) {
  constexpr std::string_view label = "NSpid:";
  std::ifstream status{"/proc/" + name + "/status"};
  for (std::string line; std::getline(status, line);) {
    if (!line.starts_with(label)) continue;
    std::istringstream ids{line.substr(label.size())};
    return {std::istream_iterator<pid_t>{ids}, {}};
  }
  return {};
}

bool has_ended(pid_t child) {
  siginfo_t ending{};
  return ::waitid(P_PID, child, &ending, WEXITED | WNOHANG | WNOWAIT) == 0 && ending.si_pid != 0;
}

}  // namespace

OrphanReaper::OrphanReaper() {
  if (::getpid() != 1) return;
  earlier_children_ = children_of_main_thread();
  repeater_.emplace("orphans", [this] {
    reap();
    return 250ms;
  });
}

void OrphanReaper::reap() {
  const std::size_t depth = ids_of("self").size();
  if (depth == 0) return;
  const std::set<std::string> children = children_of_main_thread();
  const SteadyTime now = steady_now();
  std::erase_if(zombies_, [&](const auto& zombie) { return !children.contains(zombie.first); });
  for (const std::string& name : children) {
    const auto known = zombies_.find(name);
    const bool is_new = known == zombies_.end();
    if (is_new ? earlier_children_.contains(name) : now - known->second < time_to_collect) continue;
    const std::vector<pid_t> ids = ids_of(name);
    if (ids.size() < depth) continue;
    if (!is_new) {
      ::waitpid(ids[depth - 1], nullptr, WNOHANG);
    } else if (has_ended(ids[depth - 1])) {
      zombies_.emplace(name, now);
    }
  }
}

}  // namespace interlock::cli
