#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <string_view>
#include <vector>

#include <interlock/server.hpp>

#include "support/spelling.hpp"

namespace interlock::server {

/// The queues that a server was given, and which of them it takes jobs from now. Thread-safe.
///
/// A queue that was named, and that no worker here declares, may be meant for another program: a
/// `sidekiq.yml` lists all of Ruby's. Such a queue is undeclared. The first job of an unknown class
/// makes the server leave it, and it is declared for good once it is seen to hold a known one.
class ServedQueues {
 public:
  using List = std::shared_ptr<const std::vector<QueueOption>>;

  ServedQueues(const Workers& workers, const ServerOptions& options,
               std::function<void()> on_change);

  const std::vector<QueueOption>& all() const { return all_; }
  std::vector<std::string> names() const;
  /// Those that have not been left. It is the same object until that changes.
  List current() const;
  bool takes_from(std::string_view queue) const;

  void leave(const std::string& queue);
  /// Returns whether the queue is undeclared.
  bool leave_if_undeclared(const std::string& queue);
  /// Takes its jobs again, and counts it as declared.
  void take_back(const std::string& queue);

 private:
  void publish();

  const std::vector<QueueOption> all_;
  const std::function<void()> on_change_;
  mutable std::mutex mutex_;
  Names declared_;
  Names left_;
  List current_;
};

}  // namespace interlock::server
