#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>
#include <thread>

#include "support/time.hpp"

namespace interlock::telemetry {

/// Holds a bounded amount of log text, and hands it to a sink from a thread of its own. Logger
/// describes what each call waits for. Thread-safe.
class LogBuffer {
 public:
  using Sink = std::function<void(std::string_view lines)>;
  using AppendLine = std::function<void(std::string& out)>;
  using ReportDrops = std::function<void(std::string& out, std::int64_t count)>;

  /// An empty sink means standard output.
  LogBuffer(Sink sink, ReportDrops report_drops);
  ~LogBuffer();

  void add(const AppendLine& append);
  void add_paced(const AppendLine& append, const std::stop_token& stop);
  bool holds_up_jobs() const;
  bool is_losing_lines() const;
  void flush();
  void finish_by(SteadyTime deadline);

 private:
  struct State;

  bool writes_to_standard_output_;
  /// Shared with the thread, which is left behind if standard output blocks it for good.
  std::shared_ptr<State> state_;
  std::thread thread_;
};

}  // namespace interlock::telemetry
