#include "server/maintenance/rescuer.hpp"

#include <algorithm>

#include "server/maintenance/recovery.hpp"
#include "server/observe/job_metrics.hpp"
#include "store/inflight/crashes.hpp"

namespace interlock::server {
namespace {

using namespace std::chrono_literals;

/// Longer than any interval between beats. Machines that were cloned while they ran cannot be told
/// apart, so a missing socket alone is not proof.
constexpr Duration one_missed_beat = 1200ms;

bool has_died_here(const store::Partition& partition, const std::string& owner,
                   const ProcessSocket& socket) {
  return !socket.scope().empty() && ProcessSocket::is_gone(owner) &&
         store::read_ownership(partition, owner).evidence.host == socket.scope() &&
         store::expire_if_silent(partition, owner, one_missed_beat);
}

void note_recovery(Monitor& monitor, std::string_view owner, std::int64_t count) {
  if (count == 0) return;
  monitor.counters.add(recovered_jobs, {}, static_cast<double>(count));
  monitor.logger.write(LogLevel::warn, "recovered the jobs of a dead server",
                       monitor.logger.fields().text("server", owner).integer("count", count));
}

}  // namespace

Duration Rescuer::operator()(const store::Partitions& partitions) const {
  // A predecessor may have had any timeout.
  const bool is_new = steady_now() - created < 2s;
  const Duration horizon =
      is_new ? 24h : std::max<Duration>(heartbeat_timeout - one_missed_beat, 0s);
  const std::string_view host = std::string_view{identity}.substr(0, identity.find(':') + 1);
  std::exception_ptr failure;
  for (std::size_t index = 0; const auto& owners : store::expiring_owners(partitions, horizon)) {
    const store::Partition& partition = *partitions[index++];
    // If this server is overdue too, Redis was away or its clock has jumped.
    const bool is_in_time = std::ranges::count(owners, store::ExpiringOwner{identity, true}) == 0;
    for (const auto& [owner, is_overdue] : owners) {
      try {
        // Asked after the listing, because that call may have sat out an outage.
        const bool is_dead =
            (is_overdue && is_in_time && served.state_of(partition).liveness.can_judge_others()) ||
            (owner.starts_with(host) && has_died_here(partition, owner, socket));
        if (is_dead) note_recovery(monitor, owner, recover(partition, owner));
      } catch (const RedisError&) {
        // One whose keys are in trouble must not hold up the rest.
        failure = std::current_exception();
      }
    }
  }
  if (failure) std::rethrow_exception(failure);
  return std::min<Duration>(is_new ? 100ms : 500ms, heartbeat_timeout / 10);
}

}  // namespace interlock::server
