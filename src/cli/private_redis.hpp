#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "support/child_process.hpp"
#include "support/waiting.hpp"

namespace interlock::cli {

/// The folder `.interlock/` of the working directory, where a private Redis keeps its socket and
/// its data.
class PrivateFolder {
 public:
  static constexpr const char* name = ".interlock";

  /// No value if there is none. Throws ConfigError if it belongs to another user.
  static std::optional<PrivateFolder> find();
  static PrivateFolder create();

  /// It may be valid only while this object lives.
  const std::string& redis_url() const { return redis_url_; }
  /// False for a socket that a killed Redis left behind.
  bool redis_listens() const;
  /// Whether this process now is the one that runs the folder's Redis. It stays so until it ends.
  bool try_to_own() const;

 private:
  explicit PrivateFolder(FileDescriptor folder);

  FileDescriptor folder_;
  std::string redis_url_;
};

/// Keeps a Redis running in `.interlock/`. Several of these share one, and when its owner ends,
/// another takes over.
class PrivateRedis {
 public:
  using Notify = std::function<void(std::string_view message)>;

  /// Throws if it is the owner and `redis-server` does not start.
  explicit PrivateRedis(Notify notify);
  /// Lets Redis finish its files.
  ~PrivateRedis();

  const std::string& url() const { return folder_.redis_url(); }

 private:
  void start();
  void supervise();

  Notify notify_;
  PrivateFolder folder_ = PrivateFolder::create();
  std::optional<ChildProcess> redis_;
  std::optional<Repeater> supervisor_;
};

}  // namespace interlock::cli
