#include "server/cron_clock.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "client/redis_sink.hpp"
#include "job/json.hpp"
#include "store/push.hpp"

namespace interlock::server {
namespace {

using namespace std::chrono_literals;
using std::chrono::sys_seconds;

/// A tick that is older than this was missed.
constexpr Duration on_time = 60s;

}  // namespace

CronClock::CronClock(Services& services) : services_{services} {
  for (const CronEntry& definition : services.workers.cron_entries()) {
    if (!definition.enabled) continue;
    cron::Expression expression = cron::Expression::parse(definition.cron);
    std::string id = store::cron_id(definition.name, expression.text());
    entries_.push_back({&definition, std::move(expression), std::move(id)});
  }
}

Duration CronClock::step() {
  constexpr Duration longest_rest = 5s;
  if (services_.floor.is_quiet()) return longest_rest;
  const Time now = store::redis_time(services_.store);
  const SteadyTime asked = steady_now();
  const auto second = std::chrono::floor<std::chrono::seconds>(now);
  if (!has_begun_) begin(second);

  sys_seconds next = sys_seconds::max();
  for (Entry& entry : entries_) {
    if (entry.next <= second) {
      fire(entry, entry.expression.latest_at_or_before(second), now);
      entry.next = entry.expression.next_after(second);
    }
    next = std::min(next, entry.next);
  }
  return std::min(next, second + 5s) - now - (steady_now() - asked);
}

void CronClock::begin(sys_seconds now) {
  std::vector<std::string> ids;
  ids.reserve(entries_.size());
  for (const Entry& entry : entries_) ids.push_back(entry.id);
  const std::vector<sys_seconds> last_ticks = store::begin_cron(services_.store, ids, now);
  for (std::size_t index = 0; index < entries_.size(); ++index) {
    entries_[index].next = entries_[index].expression.next_after(last_ticks[index]);
  }
  has_begun_ = true;
}

void CronClock::fire(const Entry& entry, sys_seconds tick, Time now) {
  const bool skips = now - tick > on_time && !entry.definition->catch_up;
  const std::optional<Job> job = skips ? std::nullopt : job_for(entry, now);
  std::optional<job::NewJob> encoded;
  if (job) encoded = job::encode(*job, wall_now());
  const std::optional<Receipt> receipt =
      store::record_tick(services_.store, entry.id, tick, encoded ? &*encoded : nullptr);
  if (!receipt) return;

  telemetry::Fields fields = services_.logger.fields();
  fields.text("cron", entry.definition->name).time("tick", tick);
  if (job) {
    services_.note_enqueued(*job, *receipt);
    fields.text("class", job->class_name).text("jid", job->jid);
  }
  services_.logger.write(LogLevel::info, job ? "cron tick" : "cron tick skipped", fields);
}

/// No value if client middleware holds it back or fails, which must not stop other entries.
std::optional<Job> CronClock::job_for(const Entry& entry, Time now) {
  Job job = entry.definition->job;
  job.jid.clear();
  if (entry.definition->date_as_argument) {
    const char* const separator = job::split_array(job.args).empty() ? "" : ",";
    job.args.insert(job.args.rfind(']'), separator + epoch_seconds(now));
  }
  try {
    if (!client::prepare({&job, 1}, services_.workers.client_middleware()).front())
      return std::nullopt;
    job::encode(job, now);
    return job;
  } catch (...) {
    services_.logger.write(LogLevel::error,
                           fmt::format("the cron entry {} has no job for this tick: {}",
                                       entry.definition->name, current_exception_text()));
    return std::nullopt;
  }
}

}  // namespace interlock::server
