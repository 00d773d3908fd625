#pragma once

#include <map>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "store/processes.hpp"
#include "support/time.hpp"

namespace interlock::server {

/// Which other processes could run a class that this one does not know. Their lists of workers can
/// be long, so they are read only while somebody asks. Thread-safe.
class Peers {
 public:
  enum class Taker {
    not_known_yet,
    nobody,
    /// A Ruby process serves the queue. It does not say which classes it has.
    ruby,
    /// A server has the worker and serves the queue.
    server,
  };

  /// As of the last `refresh`.
  Taker taker_of(const std::string& queue, const std::string& class_name);
  /// `now` is by Redis's clock.
  void refresh(store::Store& store, Time now);

 private:
  struct Question {
    SteadyTime last_asked;
    Taker answer = Taker::not_known_yet;
  };

  std::mutex mutex_;
  /// By queue and class.
  std::map<std::pair<std::string, std::string>, Question> questions_;
};

}  // namespace interlock::server
