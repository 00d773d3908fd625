#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "store/fate.hpp"
#include "store/holders.hpp"
#include "support/time.hpp"

namespace interlock::server {

struct Lane;
struct Source;

/// Null for a job that simply finished, which is the usual case and so allocates nothing.
using FatePointer = std::unique_ptr<store::Fate>;

/// A batch in this process's care.
struct HeldBatch : std::enable_shared_from_this<HeldBatch> {
  struct Ended {
    std::uint32_t index;
    FatePointer fate;
  };

  // Any thread that has one of its tasks may read these. The payloads are freed with the last task.
  store::Batch jobs;
  Source* source = nullptr;
  /// The lot that it was taken from, or null for its queue.
  std::shared_ptr<const store::Lot> lot;
  SteadyTime arrived;
  /// The same moment on the wall clock, which saves each job from reading that.
  Time arrived_by_wall;

  // These are the Ledger's.
  /// Jobs that have yet to end; and those, plus the ones whose outcome is withheld.
  std::size_t tasks = 0;
  std::size_t unfinished = 0;
  std::size_t settled = 0;
  std::vector<Ended> unreported;
  bool has_fates = false;
  SteadyTime report_by;
};

/// One job in flight, and what it has been cleared for so far.
struct Task {
  std::string_view payload() const { return batch->jobs.payloads[index]; }
  const std::string& queue() const { return batch->jobs.queue; }
  Source& source() const { return *batch->source; }

  /// Whether it has passed the gates before, and then had to wait.
  bool was_held() const { return lane != nullptr || key_freed || on_trial; }

  HeldBatch* batch = nullptr;
  /// The lane in which it holds a slot.
  Lane* lane = nullptr;
  std::uint32_t index = 0;
  bool key_freed = false;
  bool on_trial = false;
};

/// A job's text, for a reader that does not have its task.
struct JobView {
  explicit JobView(const Task& task)
      : batch{task.batch->shared_from_this()},
        bytes{batch->jobs.bytes},
        payload{task.payload()},
        index{task.index} {}

  const std::string& queue() const { return batch->jobs.queue; }

  std::shared_ptr<const HeldBatch> batch;
  /// Keeps `payload` alive.
  std::shared_ptr<const std::string> bytes;
  std::string_view payload;
  std::uint32_t index;
};

/// Unchanged to a list: the front or back of a lot or, if that is null, of its queue.
inline FatePointer to_list(const Task& task, store::Fate::Place end,
                           std::shared_ptr<const store::Lot> lot) {
  return std::make_unique<store::Fate>(
      store::Fate{.place = end, .payload = std::string{task.payload()}, .lot = std::move(lot)});
}

/// Unchanged to where it came from, to be the next one out.
inline FatePointer hand_back(const Task& task) {
  return to_list(task, store::Fate::Place::front, task.batch->lot);
}

}  // namespace interlock::server
