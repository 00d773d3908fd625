#include "support/subreaper/descendants.hpp"

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <optional>
#include <span>

#include <dirent.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/file_descriptor.hpp"

// Ids here are those of /proc, which may belong to an outer PID namespace, so `kill` cannot be
// trusted with them. A signal goes through an open /proc/PID, which never comes to mean another
// process.

namespace interlock::subreaper {
namespace {

/// An id can be reused, but not within the same clock tick.
struct Identity {
  long pid;
  long started;
};

struct Process {
  FileDescriptor folder;
  long parent;
  long group;
  long started;
};

/// Field `number` of /proc/PID/stat, as proc(5) counts them, given the text from the end of
/// field 2.
long stat_field(const char* text, int number) {
  for (int field = 2; field < number && text != nullptr; ++field) text = std::strchr(text + 1, ' ');
  return text != nullptr ? std::strtol(text, nullptr, 10) : -1;
}

std::optional<Process> open_process(long pid) {
  std::array<char, 32> path{};
  std::snprintf(path.data(), path.size(), "/proc/%ld", pid);
  FileDescriptor folder{::open(path.data(), O_RDONLY | O_DIRECTORY)};
  const FileDescriptor file{::openat(folder.get(), "stat", O_RDONLY)};
  std::array<char, 1024> text{};
  if (::read(file.get(), text.data(), text.size() - 1) <= 0) return std::nullopt;
  // Field 2 is the program's name in parentheses, which may hold anything.
  const char* rest = std::strrchr(text.data(), ')');
  return Process{std::move(folder), stat_field(rest, 4), stat_field(rest, 5), stat_field(rest, 22)};
}

std::optional<Process> open_process(const Identity& identity) {
  std::optional<Process> process = open_process(identity.pid);
  if (process && process->started != identity.started) return std::nullopt;
  return process;
}

/// Each thread has a list of the children that it started.
void for_each_child(const Process& parent, const auto& visit) {
  DIR* threads = ::fdopendir(::openat(parent.folder.get(), "task", O_RDONLY | O_DIRECTORY));
  if (threads == nullptr) return;
  char* word = nullptr;
  std::size_t capacity = 0;
  while (const dirent* thread = ::readdir(threads)) {
    const FileDescriptor folder{::openat(::dirfd(threads), thread->d_name, O_RDONLY)};
    std::FILE* children = ::fdopen(::openat(folder.get(), "children", O_RDONLY), "r");
    if (children == nullptr) continue;
    while (::getdelim(&word, &capacity, ' ', children) > 0) visit(std::strtol(word, nullptr, 10));
    std::fclose(children);
  }
  std::free(word);
  ::closedir(threads);
}

/// Breadth first. Of a larger tree, the rest is found when killing is repeated.
std::span<const Identity> find_descendants(long self) {
  static std::array<Identity, 65536> found;
  const std::optional<Process> root = open_process(self);
  if (!root) return {};
  found[0] = {self, root->started};
  std::size_t count = 1;
  for (std::size_t next = 0; next < count; ++next) {
    const std::optional<Process> parent = open_process(found[next]);
    if (!parent) continue;
    for_each_child(*parent, [&](long pid) {
      const std::optional<Process> child = open_process(pid);
      const bool is_anothers = child && child->parent != found[next].pid && child->parent != self;
      if (!is_anothers && count < found.size()) found[count++] = {pid, child ? child->started : -1};
    });
  }
  return std::span{found}.subspan(1, count - 1);
}

/// With `hidepid`, /proc hides a program such as ssh-agent. Once it is a child of this process, the
/// kernel can confirm its id, which stays its own until it is reaped.
void signal_if_child(pid_t pid, int signal) {
  siginfo_t ignored{};
  const bool is_child = ::waitid(P_PID, pid, &ignored, WEXITED | WNOHANG | WNOWAIT) == 0;
  if (is_child && ::getpgid(pid) != ::getpid()) ::kill(pid, signal);
}

}  // namespace

void signal_descendants(int signal) {
  std::array<char, 32> link{};
  const bool has_id = ::readlink("/proc/self", link.data(), link.size() - 1) > 0;
  const long self = has_id ? std::strtol(link.data(), nullptr, 10) : 0;
  // They are found first, because a process that ends hands its children to another.
  const std::span<const Identity> descendants = find_descendants(self);
  ::kill(-::getpid(), signal);
  for (const Identity& identity : descendants) {
    const std::optional<Process> process = open_process(identity);
    if (!process) {
      signal_if_child(static_cast<pid_t>(identity.pid), signal);
    } else if (process->group != self) {
      ::syscall(SYS_pidfd_send_signal, process->folder.get(), signal, nullptr, 0);
    }
  }
}

}  // namespace interlock::subreaper
