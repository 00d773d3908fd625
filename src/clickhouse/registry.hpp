#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "clickhouse/permit.hpp"
#include "redis/database.hpp"
#include "support/waiting.hpp"

namespace interlock::clickhouse {

/// The writers that are running, in Redis. It renews those of this process. Thread-safe.
class Registry {
 public:
  struct Writer {
    /// `<queue>:<jid>`.
    std::string member;
    /// For people, such as the job's class.
    std::string description;
    /// Called from another thread when the registration is lost, but never after it has ended.
    std::function<void()> on_loss{};
  };
  class Registration;

  Registry(redis::Database& redis, Duration ttl) : redis_{redis}, ttl_{ttl} {}

  /// A description of each, whichever process runs it.
  std::vector<std::string> running();

 private:
  struct Entry;
  std::vector<std::shared_ptr<Entry>> entries();
  Duration renew();
  Duration watch_clock();

  redis::Database& redis_;
  const Duration ttl_;
  std::mutex mutex_;
  std::set<std::shared_ptr<Entry>> entries_;
  // A renewal can hang for longer than a registration has left, so a second thread keeps time.
  std::optional<Repeater> renewer_;
  std::optional<Repeater> watcher_;
};

/// While it lives, migrations and rebuilds wait. It may end on any thread.
class Registry::Registration {
 public:
  Registration(Registry& registry, Writer writer);
  ~Registration();
  Registration(const Registration&) = delete;
  Registration& operator=(const Registration&) = delete;

  /// For the statements that go out in its name.
  const std::shared_ptr<const Permit>& permit() const { return permit_; }

 private:
  Registry& registry_;
  std::shared_ptr<Entry> entry_;
  std::shared_ptr<const Permit> permit_;
};

}  // namespace interlock::clickhouse
