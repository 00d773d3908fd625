#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "soak/records/records.hpp"

namespace interlock::soak {

struct Interval {
  bool meets(const Interval& other) const { return begin <= other.end && other.begin <= end; }

  SteadyTime begin{};
  SteadyTime end{};
};

enum class FaultKind {
  kill,
  shutdown,
  freeze,
  cut,
  half_open,
  late_delivery,
  lost_replies,
  clock_skew,
  redis_restart,
  failover,
  deposed_primary,
  reshard,
  full_memory,
  lease_store_restart,
  postgres_restart,
  clickhouse_restart,
  // Pauses of the whole run: a census, a busy machine, or a Redis that is slow to answer.
  hiccup,
  stall,
};

struct FaultTraits {
  enum class Target { server, service, machine };
  enum class Effect {
    none,
    /// Outcomes reach Redis later, and that is all.
    delays,
    /// A server is taken for dead, or writes are undone, so jobs in flight may run again.
    repeats,
  };

  std::string_view name;
  Target target;
  Effect effect;
};

inline constexpr auto fault_traits = [] {
  using enum FaultTraits::Target;
  using enum FaultTraits::Effect;
  return std::to_array<FaultTraits>({{"kill", server, repeats},
                                     {"shutdown", server, none},
                                     {"freeze", server, repeats},
                                     {"cut", server, repeats},
                                     {"half-open", server, repeats},
                                     {"late-delivery", server, repeats},
                                     {"lost-replies", server, delays},
                                     {"clock-skew", server, none},
                                     {"redis-restart", service, delays},
                                     {"failover", service, repeats},
                                     {"deposed-primary", service, repeats},
                                     {"reshard", service, delays},
                                     {"full-memory", service, delays},
                                     {"lease-store-restart", service, none},
                                     {"postgres-restart", service, none},
                                     {"clickhouse-restart", service, none},
                                     {"hiccup", machine, delays},
                                     {"stall", machine, repeats}});
}();

inline const FaultTraits& traits_of(FaultKind kind) {
  return fault_traits.at(static_cast<std::size_t>(kind));
}

struct Fault {
  bool hits(ProcessId other) const { return !process || *process == other; }

  FaultKind kind;
  /// Unset means all of them.
  std::optional<ProcessId> process{};
  Interval during{};
  /// When every server was seen to take jobs again.
  SteadyTime recovered{};
};

}  // namespace interlock::soak
