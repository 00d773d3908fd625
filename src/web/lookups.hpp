#pragma once

#include <functional>
#include <future>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "support/time.hpp"
#include "web/view.hpp"

namespace interlock::web {

/// Reads that have no bound on their time, such as a module's panel. Each runs on a thread of its
/// own, so that a page can go out with an earlier answer, or with none. Thread-safe.
class Lookups {
 public:
  /// Starts `read`, unless it is running already, or is slow and ran a moment ago. It outlives the
  /// request.
  void begin(const std::string& key, std::function<Fields()> read);
  /// For views/lookup.html: its fields and `ready`, or `failure`, or `loading`.
  Data result(const std::string& key, SteadyTime deadline);
  /// After a change, no earlier answer will do.
  void forget();

 private:
  struct Answer {
    Data data;
    SteadyTime began;
    SteadyTime ended;
  };
  struct Entry {
    void collect(SteadyTime not_before);

    std::shared_future<Answer> pending;
    std::optional<Answer> last;
  };

  std::mutex mutex_;
  std::map<std::string, Entry> entries_;
  SteadyTime changed_;
};

}  // namespace interlock::web
