#pragma once

#include <functional>
#include <map>
#include <mutex>

#include "lease/store.hpp"
#include "support/time.hpp"

namespace interlock::testing {

/// A lease store for tests that have no Redis. Thread-safe.
class MemoryStore final : public lease::Store {
 public:
  explicit MemoryStore(std::function<SteadyTime()> now = steady_now) : now_{std::move(now)} {}

  bool write(const lease::Claim& claim) override;
  bool extend(const lease::Claim& claim) override;
  bool erase(std::string_view key, std::string_view uuid) override;
  std::optional<lease::Copy> read(std::string_view key) override;
  std::vector<std::string> keys() override;
  lease::Draw draw(std::int64_t floor) override;
  lease::MarkerState marker() override;
  void extend_marker(Duration at_least) override;
  void fix_marker(lease::Marker marker) override;
  bool has_taken_over() override;
  void take_over() override;

 private:
  struct Entry {
    std::string uuid;
    SteadyTime expiry;
  };

  /// Also drops whatever has lapsed.
  [[nodiscard]] std::unique_lock<std::mutex> enter();

  std::function<SteadyTime()> now_;
  std::mutex mutex_;
  std::map<std::string, Entry, std::less<>> entries_;
  std::int64_t last_token_ = 0;
  lease::Marker marker_ = lease::Marker::none;
  SteadyTime marker_expiry_{};
  bool taken_over_ = false;
};

}  // namespace interlock::testing
