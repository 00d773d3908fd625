#pragma once

#include <string_view>

#include <interlock/client.hpp>

#include "store/store.hpp"

namespace interlock::client {

class RedisSink : public JobSink {
 public:
  explicit RedisSink(std::string_view redis_url) : store_{redis_url} {}

  std::vector<Receipt> push(std::span<const Job> jobs) override;

 private:
  store::Store store_;
};

/// Fills in each job's missing `jid` and correlation id, and runs the middleware. Returns, for
/// each job, whether the middleware let it pass.
std::vector<bool> prepare(std::span<Job> jobs, std::span<const ClientMiddleware> middleware);

}  // namespace interlock::client
