#include "job/active_job.hpp"

#include <fmt/format.h>

#include "support/random.hpp"
#include "support/text.hpp"
#include "support/time.hpp"

namespace interlock::job {
namespace {

std::string random_uuid() {
  const std::string hex = random_hex(15);
  return fmt::format("{}-{}-4{}-a{}-{}", hex.substr(0, 8), hex.substr(8, 4), hex.substr(12, 3),
                     hex.substr(15, 3), hex.substr(18));
}

}  // namespace

// Without `locale` and `timezone`, the application's defaults apply.
std::string active_job_arguments(const Job& job, std::string_view arguments, Time now) {
  return fmt::format(
      R"([{{"job_class":{},"job_id":"{}","queue_name":{},"arguments":{},"executions":0,)"
      R"("exception_executions":{{}},"enqueued_at":"{}"}}])",
      json_string(job.class_name), random_uuid(), json_string(job.queue), arguments, iso8601(now));
}

}  // namespace interlock::job
