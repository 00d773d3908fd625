#pragma once

#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "store/store.hpp"

namespace interlock::postgres {

/// The queues whose rows wait in the outbox, because their primary does not answer or its replicas
/// do not confirm. Pushing such rows again and again would hold up other queues, or repeat jobs.
/// Thread-safe.
class BlockedQueues {
 public:
  /// Servers that share their workers share their Redis, so the first one's serves them all.
  void use(const std::string& redis_url);

  void add(std::string_view queue);
  std::vector<std::string> queues() const;
  /// Frees each queue where a trial write is confirmed. Throws Error if any stays.
  void review();

 private:
  mutable std::mutex mutex_;
  std::optional<store::Store> store_;
  std::set<std::string> queues_;
};

}  // namespace interlock::postgres
