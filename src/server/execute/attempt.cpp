#include "server/execute/attempt.hpp"

#include "job/fields.hpp"
#include "store/inflight/crashes.hpp"
#include "store/inflight/cursors.hpp"

namespace interlock::server {

using namespace std::chrono_literals;

void Attempt::read_job(JobClasses& classes) {
  has_read_job_ = false;
  fields.read(job().payload());
  crash_history_ = job::CrashHistory::of(fields);
  latency_.reset();
  if (const std::optional<Time> enqueued_at = fields.time(job::field::enqueued_at)) {
    latency_ = std::max(started() - *enqueued_at, Duration::zero());
  }
  classes.find(*job().list, fields, class_);
  begin(class_->names.queue, class_->worker);
  has_read_job_ = true;
}

void Attempt::mark_running() {
  using enum WorkerSlot::Stage;
  slot.stage.store(class_->worker->runs_in_child ? running_in_child : running_here,
                   std::memory_order_relaxed);
  // Announcing its start may have taken a while.
  time_out_after(crash_history_.has_seen_death ? steady_now() : slot.started);
}

void Attempt::restart_timeout(Duration delay) {
  time_out_after(steady_now() + delay);
}

void Attempt::time_out_after(SteadyTime start) {
  const std::optional<Duration>& timeout = class_->worker->options.timeout;
  if (timeout) services.core.lock()->slots.set_deadline(slot, start + *timeout);
}

/// Repeats a call for as long as the server can go without Redis and still keep its jobs.
template <class Call>
auto Attempt::outlast_outage(const Call& call) {
  const SteadyTime give_up = steady_now() + services.options.heartbeat_timeout;
  for (;;) {
    try {
      return call(services.store.partition(job().partition().keys));
    } catch (const Error&) {
      if (steady_now() >= give_up || !sleep_unless_stopped(slot.stop.get_token(), 100ms)) throw;
    }
  }
}

void Attempt::announce(Start start) {
  if (start != Start::not_yet) is_only_suspect_ = start == Start::as_only_suspect;
  outlast_outage([&](const store::Partition& partition) {
    store::record_start(partition, services.identity,
                        start == Start::not_yet ? std::nullopt : std::optional{job().position()},
                        is_only_suspect_ ? std::nullopt : std::optional{slot.number});
  });
}

std::optional<std::string> Attempt::read_cursor() {
  store::StoredCursor cursor = outlast_outage(
      [&](const store::Partition& partition) { return store::load_cursor(partition, jid()); });
  if (cursor.is_cancelled) stop_as_cancelled();
  return std::move(cursor.json);
}

void Attempt::write_cursor(std::string_view json) {
  const auto is_disowned = [this] {
    const SharedCore::Lock core = services.core.lock();
    return slot.disowned;
  };
  const store::CursorSave result = outlast_outage([&](const store::Partition& partition) {
    // Its rerun elsewhere may be further on by now.
    if (is_disowned()) return store::CursorSave::not_in_flight;
    return store::save_cursor(partition, services.identity, job().position().list, jid(), json);
  });
  if (result == store::CursorSave::saved) return;
  if (result == store::CursorSave::cancelled) stop_as_cancelled();
  stop(StopReason::lost_heartbeat);
  throw Interrupted{"the heartbeat was lost"};
}

void Attempt::stop_as_cancelled() {
  stop(StopReason::cancelled);
  throw Interrupted{"the job was cancelled"};
}

bool Attempt::should_yield(Duration budget) const {
  return services.core.is_quiet() || steady_now() - slot.started >= budget;
}

}  // namespace interlock::server
