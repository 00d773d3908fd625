#pragma once

#include <cstddef>
#include <deque>

namespace interlock::server {

class Processor;

/// Runs the code of jobs. It gets attempts from its processors and tells them how each ended, when
/// and on which thread it likes; nothing else assumes a thread for each job.
class Executor {
 public:
  /// No job is running by then. It must make no further call to a processor.
  virtual ~Executor() = default;

  /// How many jobs it can run at once.
  virtual std::size_t capacity() const = 0;
  /// There is one for each unit of capacity. All are idle, and outlive the executor.
  virtual void start(std::deque<Processor>& processors) = 0;
  /// That idle processor may have a job. Any thread may call it, and it must not block.
  virtual void wake(std::size_t slot) = 0;
};

}  // namespace interlock::server
