#include "server/execute/worker_slots.hpp"

#include <algorithm>

namespace interlock::server {

WorkerSlots::WorkerSlots(std::size_t count, CoreIo& io) : io_{io}, slots_(count) {
  for (std::size_t number = count; number-- > 0;) {
    slots_[number].number = number;
    idle_.push_back(number);
  }
  for (WorkerSlot& slot : slots_) places_.push_back(by_sequence_.insert(by_sequence_.end(), &slot));
}

WorkerSlots::Load WorkerSlots::load(Duration long_job) const {
  Load load;
  for (const WorkerSlot& slot : slots_) {
    if (!slot.job) continue;
    ++load.busy;
    if (io_.now - slot.started >= slow_job) ++load.slow;
    if (io_.now - slot.started >= long_job) ++load.long_running;
  }
  return load;
}

std::vector<RunningJob> WorkerSlots::running() const {
  std::vector<RunningJob> jobs;
  for (const WorkerSlot& slot : slots_) {
    if (!slot.job) continue;
    jobs.push_back({JobView{*slot.job}, slot.number, slot.started, slot.stage, slot.deadline,
                    slot.most_suspects.has_value()});
  }
  return jobs;
}

WorkerSlot* WorkerSlots::find(const RunningJob& job) {
  WorkerSlot& slot = at(job.slot);
  const bool is_there =
      slot.job && slot.job->list == job.list.get() && slot.job->index == job.position.index;
  return is_there ? &slot : nullptr;
}

void WorkerSlots::occupy(WorkerSlot& slot, const FetchedJob& job) {
  slot.job = job;
  slot.sequence = ++last_sequence_;
  const auto place = places_[slot.number];
  if (first_in_admission_ == place) ++first_in_admission_;
  by_sequence_.splice(by_sequence_.end(), by_sequence_, place);
  if (first_in_admission_ == by_sequence_.end()) first_in_admission_ = place;
  slot.started = io_.now;
  slot.disowned = false;
  slot.stage.store(WorkerSlot::Stage::admitting, std::memory_order_relaxed);
  if (slot.stop_reason.load(std::memory_order_relaxed) != StopReason::none) {
    slot.stop = std::stop_source{};
    slot.stop_reason = StopReason::none;
  }
}

FetchedJob WorkerSlots::vacate(WorkerSlot& slot) {
  slot.deadline.reset();
  slot.most_suspects.reset();
  return *std::exchange(slot.job, std::nullopt);
}

void WorkerSlots::wake(std::size_t count) {
  for (; count > 0 && !idle_.empty(); --count) {
    io_.wakeups.slots.push_back(idle_.back());
    idle_.pop_back();
  }
}

bool WorkerSlots::is_in_admission(const WorkerSlot& slot) const {
  return slot.job && io_.now - slot.started < std::chrono::seconds{1} &&
         slot.stage.load(std::memory_order_relaxed) == WorkerSlot::Stage::admitting;
}

const WorkerSlot* WorkerSlots::first_in_admission() {
  for (; first_in_admission_ != by_sequence_.end(); ++first_in_admission_) {
    if (is_in_admission(**first_in_admission_)) return *first_in_admission_;
  }
  return nullptr;
}

bool WorkerSlots::admit_suspect(WorkerSlot& slot, std::size_t most) {
  std::size_t allowed = most;
  std::size_t running = 0;
  for (const WorkerSlot& other : slots_) {
    if (!other.most_suspects) continue;
    allowed = std::min(allowed, *other.most_suspects);
    ++running;
  }
  if (running < allowed) slot.most_suspects = most;
  return running < allowed;
}

void WorkerSlots::set_deadline(WorkerSlot& slot, SteadyTime deadline) {
  slot.deadline = deadline;
  if (deadline >= next_look_) return;
  next_look_ = deadline;
  io_.wakeups.supervisor = true;
}

// The first reason stands, except that a cancelled job must not come back.
void WorkerSlots::request_stop(WorkerSlot& slot, StopReason reason) {
  const bool has_reason = slot.stop_reason != StopReason::none;
  if (!slot.job || (has_reason && reason != StopReason::cancelled)) return;
  slot.stop_reason = reason;
  io_.wakeups.supervisor = true;
}

std::vector<std::stop_source> WorkerSlots::due_to_stop(SteadyTime& next_look) {
  std::vector<std::stop_source> due;
  for (WorkerSlot& slot : slots_) {
    if (slot.deadline && *slot.deadline > io_.now) {
      next_look = std::min(next_look, *slot.deadline);
    } else if (slot.deadline) {
      request_stop(slot, StopReason::timeout);
    }
    if (slot.job && slot.stop_reason != StopReason::none && !slot.stop.stop_requested()) {
      due.push_back(slot.stop);
    }
  }
  next_look_ = next_look;
  return due;
}

}  // namespace interlock::server
