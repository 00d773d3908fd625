#pragma once

#include <exception>
#include <functional>
#include <list>
#include <mutex>
#include <type_traits>
#include <vector>

#include <interlock/errors.hpp>

#include "server/maintenance/periodic_task.hpp"
#include "store/store.hpp"

namespace interlock::server {

/// A task that concerns many partitions. It has a thread for each primary, so that one in trouble
/// delays only its own. Each thread has its own copy of `step`. When slots move, two of them may
/// be given the same partition for a moment.
class PerPrimaryTask {
 public:
  using List = std::function<store::Partitions()>;
  using Step = std::function<Duration(const store::Partitions&)>;

  /// `list` gives partitions of `store`, and is asked again now and then.
  PerPrimaryTask(const char* thread_name, const char* activity, Health& health, store::Store& store,
                 List list, Step step);
  ~PerPrimaryTask();

  /// Reads the list again, and cuts the waits short.
  void hurry();
  void request_stop();

 private:
  void add_thread();
  store::Partitions group(std::size_t number);

  const char* thread_name_;
  const char* activity_;
  Health& health_;
  store::Store& store_;
  List list_;
  Step step_;

  std::mutex mutex_;
  std::vector<store::Partitions> groups_;
  SteadyTime regroup_at_{};
  bool stopping_ = false;
  std::list<PeriodicTask> tasks_;
};

/// Visits them all, even if Redis refuses something for one, and then throws the refusal.
template <class Items, class Visit>
void for_each_apart(const Items& items, const Visit& visit) {
  std::exception_ptr refusal;
  for (const auto& item : items) {
    try {
      if constexpr (std::is_pointer_v<typename Items::value_type>) {
        visit(*item);
      } else {
        visit(item);
      }
    } catch (const RedisUnavailable&) {
      throw;
    } catch (const RedisError&) {
      refusal = std::current_exception();
    }
  }
  if (refusal) std::rethrow_exception(refusal);
}

}  // namespace interlock::server
