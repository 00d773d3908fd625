#include "cli/private_redis.hpp"

#include <cerrno>
#include <csignal>
#include <fstream>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <interlock/errors.hpp>

#include "redis/database.hpp"
#include "support/text.hpp"
#include "support/url.hpp"

namespace interlock::cli {
namespace {

using namespace std::chrono_literals;
namespace fs = std::filesystem;

constexpr const char* socket_name = "redis.sock";

std::string socket_url(const fs::path& path) {
  std::string url = "unix://";
  for (const fs::path& part : path.relative_path()) url += '/' + percent_encode(part.string());
  return url;
}

std::string last_line(const fs::path& file) {
  std::ifstream input{file};
  std::string last;
  for (std::string line; std::getline(input, line);) {
    if (!line.empty()) last = line;
  }
  return last;
}

}  // namespace

PrivateFolder::PrivateFolder(FileDescriptor folder) : folder_{std::move(folder)} {
  fs::path socket = fs::absolute(name) / socket_name;
  // A socket's address is short, so a deep folder is reached through its descriptor.
  if (socket.native().size() >= sizeof(sockaddr_un::sun_path)) {
    socket = fmt::format("/proc/self/fd/{}/{}", folder_.get(), socket_name);
  }
  redis_url_ = socket_url(socket);
}

std::optional<PrivateFolder> PrivateFolder::find() {
  FileDescriptor folder{::open(name, O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
  if (!folder && errno == ENOENT) return std::nullopt;
  struct stat status{};
  if (!folder || ::fstat(folder.get(), &status) < 0) {
    throw ConfigError{fmt::format("cannot open {}/: {}", name, error_text(errno))};
  }
  if (status.st_uid != ::geteuid()) {
    throw ConfigError{fmt::format("{}/ belongs to another user; set REDIS_URL instead", name)};
  }
  return PrivateFolder{std::move(folder)};
}

PrivateFolder PrivateFolder::create() {
  const int failure = ::mkdir(name, S_IRWXU) < 0 ? errno : 0;
  std::optional<PrivateFolder> created = find();
  if (!created || ::fchmod(created->folder_.get(), S_IRWXU) < 0) {
    throw ConfigError{
        fmt::format("cannot create {}/ for a private Redis: {}; set REDIS_URL instead", name,
                    error_text(created ? errno : failure))};
  }
  std::ofstream{fs::path{name} / ".gitignore"} << "*\n";
  return std::move(*created);
}

bool PrivateFolder::redis_listens() const {
  try {
    const redis::Command ping{"PING"};
    redis::Database{redis_url_}.attempt({&ping, 1});
    return true;
  } catch (const Error&) {
    return false;
  }
}

bool PrivateFolder::try_to_own() const {
  return ::flock(folder_.get(), LOCK_EX | LOCK_NB) == 0;
}

PrivateRedis::PrivateRedis(Notify notify) : notify_{std::move(notify)} {
  if (folder_.try_to_own()) {
    start();
    notify_(
        "no Redis is configured, so a private one runs in .interlock/ until this server ends; "
        "set REDIS_URL to use your own");
  } else {
    notify_("no Redis is configured, so this server shares the private one in .interlock/");
  }
  supervisor_.emplace("private redis", [this] {
    supervise();
    return 500ms;
  });
}

PrivateRedis::~PrivateRedis() {
  supervisor_.reset();
  if (!redis_) return;
  redis_->signal(SIGTERM);
  redis_->wait_until(steady_now() + 30s);
}

// It has a process group of its own, so Ctrl-C reaches only the server, which still needs it.
void PrivateRedis::start() {
  // The Redis of an owner that was killed a moment ago is on its way out.
  for (const SteadyTime patience = steady_now() + 5s; folder_.redis_listens();) {
    if (steady_now() > patience) throw Error{"some other Redis listens in .interlock/"};
    std::this_thread::sleep_for(10ms);
  }
  const fs::path log_path = fs::path{PrivateFolder::name} / "redis.log";
  const FileDescriptor log{
      ::open(log_path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600)};
  try {
    // It dies with a killed server, so each write must be in the file before it is answered.
    redis_.emplace(ChildOptions{
        .argv = {"redis-server", "--port", "0", "--unixsocket", socket_name, "--unixsocketperm",
                 "600", "--appendonly", "yes", "--appendfsync", "always", "--save", ""},
        .directory = PrivateFolder::name,
        .output = log.get(),
        .error = log.get()});
  } catch (const Error& cause) {
    throw ConfigError{fmt::format(
        "no Redis is configured, and {}; set REDIS_URL, or install redis-server", cause.what())};
  }
  while (!folder_.redis_listens()) {
    if (const auto status = redis_->wait_until(steady_now() + 5ms)) {
      redis_.reset();
      throw Error{fmt::format("the private Redis {}; {} ends with: {}", status->describe(),
                              log_path.string(), printable(last_line(log_path)))};
    }
  }
}

void PrivateRedis::supervise() {
  if (redis_ ? !redis_->wait_until(steady_now()) : !folder_.try_to_own()) return;
  try {
    redis_.reset();
    start();
    notify_("the private Redis had ended, and this server has started it again");
  } catch (const std::exception& cause) {
    notify_(cause.what());
  }
}

}  // namespace interlock::cli
