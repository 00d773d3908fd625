#include <fmt/format.h>

#include <interlock/leases.hpp>

#include "lease/service.hpp"
#include "lease/uuid.hpp"
#include "support/text.hpp"
#include "support/waiting.hpp"

namespace interlock {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t most_key_bytes = 4096;
constexpr Duration longest_ttl = std::chrono::days{366};
constexpr Duration default_pause = 10ms;

void check(std::string_view key, Duration ttl) {
  if (key.empty() || key.size() > most_key_bytes) {
    throw ConfigError{
        fmt::format("a lease's key must have 1 to {} bytes, not {}", most_key_bytes, key.size())};
  }
  if (ttl < 1ms || ttl > longest_ttl) {
    throw ConfigError{fmt::format("the lease {} needs a time to live from 1ms to {}",
                                  in_quotes(key), format_duration(longest_ttl))};
  }
}

Duration first_ttl(std::string_view key, std::string_view uuid) {
  if (const auto origin = lease::origin_of(uuid)) return origin->ttl;
  throw ConfigError{
      fmt::format("Interlock did not obtain the lease {}, so renewing it needs a time to live",
                  in_quotes(key))};
}

}  // namespace

Lease::Lease(std::shared_ptr<lease::Protocol> protocol, lease::Grant grant)
    : protocol_{std::move(protocol)}, grant_{std::make_unique<lease::Grant>(std::move(grant))} {}
Lease::Lease(Lease&&) noexcept = default;
Lease& Lease::operator=(Lease&&) noexcept = default;
Lease::~Lease() = default;

const std::string& Lease::key() const {
  return grant_->claim.key;
}

const std::string& Lease::uuid() const {
  return grant_->claim.uuid;
}

std::int64_t Lease::fencing_token() const {
  return grant_->token;
}

Duration Lease::ttl() const {
  return grant_->claim.ttl;
}

SteadyTime Lease::deadline() const {
  return grant_->deadline;
}

bool Lease::renew() {
  return protocol_->renew(*grant_);
}

bool Lease::cancel() {
  return protocol_->cancel(*grant_);
}

Leases::Leases(std::string_view redis_url, const LeaseOptions& options)
    : Leases{lease::leases_of(std::make_shared<lease::Service>(redis_url, options))} {}

std::optional<Lease> Leases::obtain(std::string_view key, Duration ttl,
                                    const LeaseWait& wait) const {
  check(key, ttl);
  for (int retry = 0;; ++retry) {
    if (auto grant = protocol_->obtain(key, ttl)) {
      return Lease{protocol_, std::move(*grant)};
    }
    if (retry >= wait.retries) return std::nullopt;
    const Duration pause = wait.pause ? wait.pause(retry + 1) : default_pause;
    if (!sleep_unless_stopped(wait.stop, pause)) return std::nullopt;
  }
}

std::optional<LeaseGuard> Leases::hold(std::string_view key, Duration ttl,
                                       const LeaseWait& wait) const {
  std::optional<Lease> lease = obtain(key, ttl, wait);
  if (!lease) return std::nullopt;
  return LeaseGuard{std::move(*lease)};
}

bool Leases::throttle(std::string_view key, Duration period, int count) const {
  if (count < 1) throw ConfigError{"a throttle's count must be 1 or more"};
  return obtain(fmt::format("el:throttle:{}", key), period / count).has_value();
}

bool Leases::renew(std::string_view key, std::string_view uuid, std::optional<Duration> ttl) const {
  if (!ttl && !lease::origin_of(uuid) && holder(key) != uuid) return false;
  const lease::Claim claim{std::string{key}, std::string{uuid}, ttl ? *ttl : first_ttl(key, uuid)};
  check(key, claim.ttl);
  return protocol_->renew(claim);
}

bool Leases::cancel(std::string_view key, std::string_view uuid) const {
  return protocol_->cancel(key, uuid);
}

std::optional<LeaseInfo> Leases::find(std::string_view key) const {
  const std::optional<lease::Copy> copy = protocol_->find(key);
  if (!copy) return std::nullopt;
  LeaseInfo info{std::string{key}, copy->uuid, copy->remaining};
  if (const auto origin = lease::origin_of(info.uuid)) info.obtained_at = origin->obtained_at;
  return info;
}

std::optional<std::string> Leases::holder(std::string_view key) const {
  const std::optional<LeaseInfo> info = find(key);
  return info ? std::optional{info->uuid} : std::nullopt;
}

std::optional<Duration> Leases::remaining(std::string_view key) const {
  const std::optional<LeaseInfo> info = find(key);
  return info ? info->remaining : std::nullopt;
}

std::vector<LeaseInfo> Leases::list() const {
  std::vector<LeaseInfo> leases;
  for (const std::string& key : protocol_->keys()) {
    if (std::optional<LeaseInfo> info = find(key)) leases.push_back(std::move(*info));
  }
  return leases;
}

}  // namespace interlock
