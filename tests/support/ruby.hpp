#pragma once

#include <string>
#include <string_view>

#include "support/program.hpp"

namespace interlock::test {

/// Runs Ruby code with Sidekiq's client and API loaded and pointed at `redis_url`, and returns
/// what it printed.
inline std::string ruby(const std::string& redis_url, std::string_view code) {
  return output_of(
      {.argv = {"ruby", "-W0", "-rsidekiq", "-rsidekiq/api", "-"},
       .environment = {{"REDIS_URL", redis_url}, {"LANG", "C.UTF-8"}}},
      "Redis.silence_deprecations = true if Redis.respond_to?(:silence_deprecations=)\n" +
          std::string{code});
}

}  // namespace interlock::test
