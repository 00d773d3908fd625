#pragma once

#include <mutex>
#include <optional>

#include <interlock/flags.hpp>
#include <interlock/leases.hpp>

#include "lease/protocol.hpp"
#include "lease/redis_store.hpp"
#include "lease/sweeper.hpp"

namespace interlock::lease {

/// The protocol, connected to Redis, the flags and the clock. Thread-safe.
class Service {
 public:
  /// Without `flags`, it reads them itself, once a phase is first needed.
  Service(std::string_view redis_url, const LeaseOptions& options,
          std::optional<Flags> flags = std::nullopt);

  Protocol& protocol() { return protocol_; }
  RedisStore& old_store() { return old_store_; }
  /// Null if there is one store.
  RedisStore* new_store() { return new_store_.get(); }

 private:
  Phase phase();

  std::string redis_url_;
  std::mutex flags_mutex_;
  std::optional<Flags> flags_;
  RedisStore old_store_;
  std::unique_ptr<RedisStore> new_store_;
  Sweeper sweeper_;
  Protocol protocol_;
};

/// The leases, and each one obtained through them, keep the service alive.
Leases leases_of(const std::shared_ptr<Service>& service);

}  // namespace interlock::lease
