#include "server/maintenance/cron_scheduler.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "client/prepare.hpp"
#include "job/json.hpp"
#include "server/maintenance/per_primary_task.hpp"
#include "server/worker_registry.hpp"
#include "store/clock.hpp"
#include "store/processes.hpp"
#include "support/text.hpp"

namespace interlock::server {
namespace {

using namespace std::chrono_literals;
using std::chrono::sys_seconds;

/// A tick that is older than this was missed.
constexpr Duration on_time = 60s;
/// sidekiq-cron fires a tick for a minute, by a clock that may differ from Redis's.
constexpr std::chrono::seconds rubys_turn = 75s;
/// What it holds in memory is never trusted for much longer than this.
constexpr Duration sync_interval = 2s;

}  // namespace

CronScheduler::CronScheduler(const Workers& workers, const SharedCore& core, store::Store& store,
                             Monitor& monitor)
    : workers_{workers}, core_{core}, store_{store}, monitor_{monitor} {
  for (CronEntry definition : registry_of(workers).cron_entries) {
    workers.apply_options(definition.job);
    cron::Expression expression = cron::Expression::parse(definition.cron);
    std::string id = store::cron_id(definition.name, expression.text());
    Table& table = tables_[&store.partition(definition.job.queue)];
    table.entries.push_back({std::move(definition), std::move(expression), std::move(id)});
  }
}

store::Partitions CronScheduler::partitions() const {
  store::Partitions all;
  for (const auto& [partition, table] : tables_) all.push_back(partition);
  return all;
}

Duration CronScheduler::step(const store::Partitions& partitions) {
  constexpr std::chrono::seconds longest_rest = 5s;
  if (core_.is_quiet()) return longest_rest;
  const Time now = store::redis_now(*partitions.front());
  const SteadyTime asked = steady_now();
  sys_seconds next = std::chrono::floor<std::chrono::seconds>(now) + longest_rest;
  for_each_apart(partitions, [&](const store::Partition& partition) {
    next = std::min(next, fire_due(partition, now));
  });
  return next - now - (steady_now() - asked);
}

/// Returns the next tick there.
sys_seconds CronScheduler::fire_due(const store::Partition& partition, Time now) {
  Table& table = tables_.at(&partition);
  const std::lock_guard lock{table.mutex};
  if (!table.synced_at || std::chrono::abs(now - *table.synced_at) >= sync_interval) {
    sync(partition, table);
    table.synced_at = now;
  }

  const auto second = std::chrono::floor<std::chrono::seconds>(now);
  sys_seconds next = sys_seconds::max();
  std::optional<bool> ruby_is_alive;
  for (Entry& entry : table.entries) {
    if (entry.next <= second) {
      std::optional<Tick> tick = due_tick(entry, now, ruby_is_alive);
      if (!tick) continue;
      fire(entry, *tick, now);
      entry.next = entry.expression.next_after(tick->time);
    }
    next = std::min(next, entry.next);
  }
  return next;
}

void CronScheduler::sync(const store::Partition& partition, Table& table) {
  std::vector<store::CronSetting> settings;
  settings.reserve(table.entries.size());
  for (const Entry& entry : table.entries) {
    settings.push_back({entry.id, entry.definition.enabled,
                        entry.expression.has_own_zone() ? "" : entry.expression.zone()});
  }
  const std::vector<store::CronPosition> positions =
      store::sync_cron(partition, settings, !table.synced_at);
  for (std::size_t index = 0; Entry & entry : table.entries) {
    entry.next = next_tick(entry, positions.at(index++));
  }
}

sys_seconds CronScheduler::next_tick(const Entry& entry, const store::CronPosition& position) {
  const cron::Expression& expression = entry.expression;
  if (!entry.definition.enabled) return sys_seconds::max();
  if (!expression.varies_by_host()) return expression.next_after(position.last);
  if (position.zone != expression.zone()) return sys_seconds::max();
  if (position.wall_zone.empty() || position.wall_zone == expression.zone()) {
    return expression.next_after(position.last);
  }
  return expression.next_after_move(position.last, position.wall_clock);
}

// Only sidekiq-cron can see whether a Ruby class is an ActiveJob, so it has the first turn.
std::optional<CronScheduler::Tick> CronScheduler::due_tick(const Entry& entry, Time now,
                                                           std::optional<bool>& ruby_is_alive) {
  const auto second = std::chrono::floor<std::chrono::seconds>(now);
  Tick tick{entry.definition.job, entry.expression.latest_at_or_before(second)};
  Time our_turn = now;
  if (const auto ruby = store::find_ruby_cron_entry(store_, entry.definition)) {
    const auto is_owed = [&] {
      // A time from the future must not stop the entry.
      return ruby->enabled &&
             (ruby->last_enqueued < tick.time || ruby->last_enqueued > second + rubys_turn);
    };
    if (!ruby_is_alive) ruby_is_alive = !store::read_ruby_processes(store_, now).empty();
    if (*ruby_is_alive && is_owed()) {
      our_turn -= rubys_turn;
      tick.time = entry.expression.latest_at_or_before(second - rubys_turn);
      if (tick.time < entry.next) return std::nullopt;
    }
    tick.is_skipped = !is_owed();
    tick.ruby_key = ruby->key;
    if (workers_.find(tick.job.class_name) == nullptr) ruby->complete(tick.job);
  }
  if (our_turn - tick.time > on_time && !entry.definition.catch_up) tick.is_skipped = true;
  return tick;
}

void CronScheduler::fire(const Entry& entry, Tick& tick, Time now) {
  const sys_seconds time = tick.time;
  const bool has_job = !tick.is_skipped && prepare(entry, now, tick);
  const cron::Expression& expression = entry.expression;
  const store::CronTick record{entry.id, time,
                               expression.varies_by_host() ? expression.zone() : std::string_view{},
                               expression.wall_clock_at(time), tick.ruby_key};
  // Middleware may have chosen another queue, and the tick has to be recorded with its job.
  const std::string& queue = has_job ? tick.job.queue : entry.definition.job.queue;
  const store::Partition& partition = router_.route(queue, std::nullopt, 0);
  const std::optional<Receipt> receipt =
      store::record_tick(partition, record, has_job ? &tick.encoded : nullptr);
  const store::Partition& own = store_.partition(entry.definition.job.queue);
  if (&own != &partition) store::record_tick(own, record, nullptr);
  if (!receipt) return;

  telemetry::Fields fields = monitor_.logger.fields();
  fields.text("cron", entry.definition.name).time("tick", time);
  if (has_job) {
    monitor_.note_enqueued(tick.job, *receipt);
    fields.text("class", tick.job.class_name).text("jid", tick.job.jid);
  }
  monitor_.logger.write(LogLevel::info, has_job ? "cron tick" : "cron tick skipped", fields);
}

/// False if client middleware holds the job back or fails, which must not stop other entries.
bool CronScheduler::prepare(const Entry& entry, Time now, Tick& tick) {
  Job& job = tick.job;
  job.jid.clear();
  if (entry.definition.date_as_argument) {
    const char* const separator = job::split_array(job.args).empty() ? "" : ",";
    job.args.insert(job.args.rfind(']'), separator + epoch_seconds(now));
  }
  try {
    if (!client::prepare({&job, 1}, registry_of(workers_).client_middleware).front()) return false;
    tick.encoded = job::encode(job, now);
    return true;
  } catch (...) {
    monitor_.logger.write(LogLevel::error,
                          fmt::format("the cron entry {} has no job for this tick: {}",
                                      entry.definition.name, current_exception_text()));
    return false;
  }
}

}  // namespace interlock::server
