#include "server/maintenance/state_recorder.hpp"

#include "server/maintenance/per_primary_task.hpp"

namespace interlock::server {

Duration StateRecorder::operator()(const store::Partitions& partitions) {
  std::map<const PartitionState*, std::vector<store::JobPosition>> running;
  for (const SharedCore::Lock locked = core.lock(); const WorkerSlot& slot : locked->slots) {
    if (!slot.job || slot.stage != WorkerSlot::Stage::running_here) continue;
    running[&slot.job->partition()].push_back(slot.job->position());
  }
  for_each_apart(partitions, [&](const store::Partition& partition) {
    const PartitionState& own = served.state_of(partition);
    std::pair state{store::OwnerState{running[&own], core.is_quiet(), host},
                    own.liveness.in_touch_since()};
    if (!own.is_alive || recorded[&partition] == state) return;
    if (store::record_state(partition, identity, state.first))
      recorded[&partition] = std::move(state);
  });
  return std::chrono::milliseconds{100};
}

}  // namespace interlock::server
