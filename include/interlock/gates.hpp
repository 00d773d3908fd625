#pragma once

#include <functional>

#include <interlock/context.hpp>
#include <interlock/flags.hpp>
#include <interlock/time.hpp>

namespace interlock {

/// What a gate decides for a job that is about to run. None of these spends a retry.
struct Verdict {
  enum class Kind { run, drop, defer, park };

  static Verdict run() { return {}; }
  static Verdict drop() { return {.kind = Kind::drop}; }
  /// Schedule it for later, by `wait` give or take a tenth.
  static Verdict defer(Duration wait) { return {.kind = Kind::defer, .delay = wait}; }
  /// Keep it, in order, with the other parked jobs of its class. The gate is asked again about
  /// the first of them twice a second, and the rest wait behind that one; so park by class, and
  /// defer by argument.
  static Verdict park() { return {.kind = Kind::park}; }

  Kind kind = Kind::run;
  Duration delay{};
};

/// Called on the job's thread, from several threads at once, so keep it quick. If it throws, the
/// error is logged and the job goes on to the next gate.
using Gate = std::function<Verdict(const Context&)>;

/// Whether its workers are paused now. Each server asks from one thread, a few times a second.
/// If it throws, the last answer stands, and before the first answer the workers are paused.
using PauseStrategy = std::function<bool(const Flags&)>;

/// The pause strategy that `writes_to_clickhouse` implies, besides any that the worker names.
inline constexpr const char* clickhouse_pause_strategy = "click_house_migration";

}  // namespace interlock
