#pragma once

#include <optional>

#include "soak/application.hpp"
#include "soak/records/evidence.hpp"
#include "soak/records/journal.hpp"
#include "soak/rig/wire.hpp"
#include "support/child_process.hpp"

namespace interlock::soak {

/// A place for one server process after another, and its way to Redis.
class Post {
 public:
  /// Each process adds its life to `lives`, and writes `server-ID.log` in `folder`.
  Post(std::filesystem::path folder, Journal& journal, Addresses addresses,
       std::vector<Life>& lives);

  ProcessId process() const { return process_; }
  Mailbox& mailbox() const { return journal_.mailboxes.at(process_); }
  Wire& wire() { return wire_; }

  void start();
  void signal(int number) const;
  /// Returns once the process has gone. Throws Stuck if it does not end as that signal should.
  void end(int signal_number);

  /// Whether it has started a job of each queue since then. Throws Stuck if it has crashed.
  bool has_worked_since(SteadyTime time);
  Footprint footprint() const;

 private:
  std::filesystem::path folder_;
  Journal& journal_;
  Addresses addresses_;
  std::vector<Life>& lives_;
  Wire wire_;
  ProcessId process_ = 0;
  std::optional<ChildProcess> child_;
};

}  // namespace interlock::soak
