#pragma once

#include <atomic>
#include <functional>
#include <string_view>

#include <interlock/client.hpp>

#include "store/clock.hpp"
#include "store/shards.hpp"

namespace interlock::client {

class RedisSink : public JobSink {
 public:
  /// Hears of jobs that are in Redis, but that its replicas did not confirm.
  using OnUnconfirmed = std::function<void(std::int64_t jobs, std::string_view message)>;

  /// Without `on_unconfirmed`, the message goes to standard error.
  explicit RedisSink(std::string_view redis_url, OnUnconfirmed on_unconfirmed = {})
      : store_{redis_url}, on_unconfirmed_{std::move(on_unconfirmed)} {}

  std::vector<Receipt> push(std::span<const Job> jobs) override;
  std::int64_t unconfirmed_pushes() const override { return unconfirmed_; }
  Time now(std::string_view queue) override;

 private:
  void report_unconfirmed(std::span<const Receipt> receipts);

  store::Store store_;
  store::Router router_{store_};
  store::Clock clock_;
  OnUnconfirmed on_unconfirmed_;
  std::atomic<std::int64_t> unconfirmed_ = 0;
};

}  // namespace interlock::client
