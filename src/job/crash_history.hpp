#pragma once

// What a job's payload says about the deaths of processes that had it.

#include <cstddef>
#include <optional>
#include <string>

#include "job/payload.hpp"

namespace interlock::job {

/// A fatal signal on a job's own thread.
struct Crash {
  std::string signal;
  /// A line for each frame, the innermost first.
  std::string stack;
};

struct CrashHistory {
  /// From this many deaths on, a job is in quarantine.
  static constexpr int deaths_for_quarantine = 3;
  /// Nothing tells a kill from outside from the kernel's answer to a job that exhausts memory, so
  /// a job has to meet many. The last counts only if it was the one quarantined job there.
  static constexpr int most_deaths = 6;
  static constexpr int most_crashes = 3;

  static CrashHistory of(const Payload& payload);
  static std::optional<Crash> last_crash(const Payload& payload);
  /// For a job that has ended a run without ending the process.
  static Edit& erase(Edit& edit);

  /// How a job stood when its process died and left no word of the cause.
  enum class Part { not_known_to_have_started, started, only_suspect };
  /// These return the payload with one more event in its history.
  static std::string after_death(const Payload& payload, Part part);
  static std::string after_crash(const Payload& payload, const Crash& crash);

  bool is_at_fault() const { return deaths >= most_deaths || crashes >= most_crashes; }
  /// Whether it has ended yet another process after it was found to be.
  bool has_outlasted_burial() const { return deaths > most_deaths || crashes > most_crashes; }
  /// In quarantine, how many such jobs may run in one process. Each death halves that.
  std::optional<std::size_t> most_suspects() const;

  /// Whether it was in flight at a death, started or not. Its starts are then announced.
  bool has_seen_death = false;
  /// Of processes in which it had started; and those of them that it is known to have caused.
  int deaths = 0;
  int crashes = 0;
};

}  // namespace interlock::job
