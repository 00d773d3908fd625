#include "client/prepare.hpp"

#include <algorithm>
#include <utility>

#include <interlock/context.hpp>

#include "job/new_job.hpp"
#include "support/random.hpp"

namespace interlock::client {

std::vector<bool> prepare(std::span<Job> jobs, std::span<const ClientMiddleware> middleware) {
  // One call to the kernel serves every id.
  constexpr std::size_t correlation_bytes = 16;
  const std::string random = random_hex(correlation_bytes + job::jid_bytes * jobs.size());
  std::string_view unused = random;
  const auto take = [&](std::size_t bytes) {
    return std::exchange(unused, unused.substr(2 * bytes)).substr(0, 2 * bytes);
  };
  const Context* parent = Context::current();
  const std::string_view inherited = parent != nullptr ? parent->correlation_id() : "";
  const std::string_view correlation_id = inherited.empty() ? take(correlation_bytes) : inherited;

  std::vector<bool> passed;
  passed.reserve(jobs.size());
  for (Job& job : jobs) {
    if (job.jid.empty()) job.jid = take(job::jid_bytes);
    if (job.correlation_id.empty()) job.correlation_id = correlation_id;
    passed.push_back(std::ranges::all_of(middleware, [&](const auto& each) { return each(job); }));
  }
  return passed;
}

}  // namespace interlock::client
