#pragma once

// For tests of your own code, with no Redis and no server. Link interlock::testing.

#include <concepts>
#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <interlock/client.hpp>
#include <interlock/leases.hpp>
#include <interlock/workers.hpp>

namespace interlock::testing {

/// Records what is enqueued, and runs workers on the calling thread. Arguments go through JSON
/// and middleware runs, as on a server; gates, limits, deduplication and retries do not apply.
/// Only its client is thread-safe.
class Harness {
 public:
  explicit Harness(Workers workers = {});
  ~Harness();

  /// Give this to the code under test. It refuses the same jobs as a real client.
  const Client& client() const;
  /// What workers get from `Context::leases`. They are kept in memory.
  const Leases& leases() const;

  /// The jobs that wait, oldest first.
  std::vector<Job> enqueued() const;
  std::vector<Job> enqueued(std::string_view class_name) const;
  template <Worker W>
  std::vector<Job> enqueued() const {
    return enqueued(W::name);
  }
  /// Whether a job of that class with these arguments waits.
  bool has_enqueued(const Job& job) const;
  template <Worker W, class... Arguments>
  bool has_enqueued(const Arguments&... arguments) const {
    return has_enqueued(make_job<W>(arguments...));
  }
  void clear();

  /// Runs one job now, and throws what the worker throws. A job that yields at a checkpoint goes
  /// on at once from its cursor.
  Outcome perform(Job job);
  /// `W` need not have been added, unless it needs a factory.
  template <Worker W, class... Arguments>
  Outcome perform(const Arguments&... arguments) {
    if constexpr (std::default_initializable<W>) {
      if (workers().find(W::name) == nullptr) workers().template add<W>();
    }
    return perform(make_job<W>(arguments...));
  }
  /// Runs the waiting jobs, scheduled ones too, and those that they enqueue. Returns how many.
  std::size_t drain();

  void set_flag(std::string_view name, bool enabled);
  /// Fires the stop token of the running job, or else of the next one.
  void request_stop();
  /// Shows whether a resumable worker really continues from each of its cursors.
  void yield_at_every_checkpoint();
  /// What workers have logged, as JSON lines.
  std::string log() const;

 private:
  class State;

  Workers& workers();

  std::unique_ptr<State> state_;
};

}  // namespace interlock::testing
