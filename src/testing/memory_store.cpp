#include "testing/memory_store.hpp"

#include <algorithm>

namespace interlock::testing {

using lease::Marker;

std::unique_lock<std::mutex> MemoryStore::enter() {
  std::unique_lock lock{mutex_};
  const SteadyTime now = now_();
  std::erase_if(entries_, [&](const auto& entry) { return entry.second.expiry <= now; });
  if (marker_ == Marker::moving && marker_expiry_ <= now) marker_ = Marker::none;
  return lock;
}

bool MemoryStore::write(const lease::Claim& claim) {
  const auto lock = enter();
  const auto entry = entries_.try_emplace(claim.key, Entry{claim.uuid, now_() + claim.ttl}).first;
  return entry->second.uuid == claim.uuid;
}

bool MemoryStore::extend(const lease::Claim& claim) {
  const auto lock = enter();
  const auto entry = entries_.find(claim.key);
  if (entry == entries_.end() || entry->second.uuid != claim.uuid) return false;
  entry->second.expiry = std::max(entry->second.expiry, now_() + claim.ttl);
  return true;
}

bool MemoryStore::erase(std::string_view key, std::string_view uuid) {
  const auto lock = enter();
  const auto entry = entries_.find(key);
  if (entry == entries_.end() || entry->second.uuid != uuid) return false;
  entries_.erase(entry);
  return true;
}

std::optional<lease::Copy> MemoryStore::read(std::string_view key) {
  const auto lock = enter();
  const auto entry = entries_.find(key);
  if (entry == entries_.end()) return std::nullopt;
  return lease::Copy{entry->second.uuid, entry->second.expiry - now_()};
}

std::vector<std::string> MemoryStore::keys() {
  const auto lock = enter();
  std::vector<std::string> names;
  names.reserve(entries_.size());
  for (const auto& entry : entries_) names.push_back(entry.first);
  return names;
}

lease::Draw MemoryStore::draw(std::int64_t floor) {
  const auto lock = enter();
  last_token_ = std::max(last_token_ + 1, floor);
  return {last_token_, marker_};
}

lease::MarkerState MemoryStore::marker() {
  const auto lock = enter();
  if (marker_ > Marker::moving) return {marker_, std::nullopt};
  return {marker_, std::max(marker_expiry_ - now_(), Duration::zero())};
}

void MemoryStore::extend_marker(Duration at_least) {
  const auto lock = enter();
  marker_ = std::max(marker_, Marker::moving);
  marker_expiry_ = std::max(marker_expiry_, now_() + at_least);
}

void MemoryStore::fix_marker(Marker marker) {
  const auto lock = enter();
  marker_ = std::max(marker_, marker);
}

bool MemoryStore::has_taken_over() {
  const auto lock = enter();
  return taken_over_;
}

void MemoryStore::take_over() {
  const auto lock = enter();
  taken_over_ = true;
}

}  // namespace interlock::testing
