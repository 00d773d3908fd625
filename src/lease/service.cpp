#include "lease/service.hpp"

#include <fmt/format.h>

#include "support/access.hpp"

namespace interlock::lease {
namespace {

std::unique_ptr<RedisStore> new_store_for(const LeaseOptions& options) {
  if (options.new_redis_url.empty()) return nullptr;
  try {
    return std::make_unique<RedisStore>(options.new_redis_url, options.prefix);
  } catch (const ConfigError& cause) {
    throw ConfigError{fmt::format("the new lease store (LEASE_REDIS_URL): {}", cause.what())};
  }
}

}  // namespace

Service::Service(std::string_view redis_url, const LeaseOptions& options,
                 std::optional<Flags> flags)
    : redis_url_{redis_url},
      flags_{std::move(flags)},
      old_store_{redis_url, options.prefix},
      new_store_{new_store_for(options)},
      protocol_{{
          .old_store = old_store_,
          .new_store = new_store_.get(),
          .phase = [this] { return phase(); },
          .left_behind = [this](Store& store, const Claim& claim) { sweeper_.add(store, claim); },
      }} {}

Phase Service::phase() {
  const std::lock_guard lock{flags_mutex_};
  if (!flags_) flags_.emplace(redis_url_);
  return phase_in(*flags_);
}

Leases leases_of(const std::shared_ptr<Service>& service) {
  return detail::Access::make<Leases>(std::shared_ptr<Protocol>{service, &service->protocol()});
}

}  // namespace interlock::lease
