#pragma once

// What the servers write down as they work. All times are on the machine's monotonic clock.

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "support/time.hpp"

namespace interlock::soak {

/// A job's position among the pushes.
using JobId = std::uint32_t;
/// Server processes are numbered as they start.
using ProcessId = std::uint16_t;

/// What a job does. Each kind is a worker.
enum class Kind : std::uint8_t {
  plain,
  slow,
  failing,
  dying,
  abandoned,
  scheduled,
  resumable,
  unique,
  limited,
  pausable,
  droppable,
  writer,
  outboxed,
};

std::string_view class_of(Kind kind);

inline constexpr Duration schedule_delay = std::chrono::milliseconds{700};
inline constexpr int concurrency_limit = 2;
/// Unique jobs with the same `id / unique_group_size` are equal.
inline constexpr JobId unique_group_size = 2000;

/// How a job can leave for good.
enum class Exit : std::uint8_t { done, dead, discarded, dropped };
inline constexpr std::array<std::string_view, 4> exit_names{"done", "dead", "discarded", "dropped"};

struct Push {
  enum class Answer : std::uint8_t { unknown, confirmed, unconfirmed, refused, duplicate };

  static std::uint8_t bit(Exit exit) { return 1U << static_cast<unsigned>(exit); }
  bool has_logged(Exit exit) const { return (logged_exits & bit(exit)) != 0; }

  SteadyTime sent{};
  SteadyTime answered{};
  std::uint32_t digest = 0;
  Kind kind = Kind::plain;
  Answer answer = Answer::unknown;
  std::uint8_t logged_exits = 0;
};

struct Run {
  enum class Result : std::uint8_t { unfinished, interrupted, failed, done, dead, discarded };

  std::optional<Exit> exit() const;

  JobId job = 0;
  ProcessId process = 0;
  std::uint16_t attempt = 1;
  SteadyTime begin{};
  SteadyTime end{};
  Result result = Result::unfinished;
  std::uint32_t digest = 0;
};

/// The time in which a process could count on a lease.
struct Hold {
  int key = 0;
  ProcessId process = 0;
  std::int64_t token = 0;
  SteadyTime begin{};
  SteadyTime end{};
};

/// A run of the job that cron enqueues each second.
struct Tick {
  std::int64_t second = 0;
  std::uint32_t jid_digest = 0;
  SteadyTime at{};
};

/// A server's jobs of every class, as its log or its metrics have them.
struct Totals {
  bool operator==(const Totals&) const = default;

  std::int64_t endings = 0;
  std::int64_t dead = 0;
  std::int64_t discarded = 0;
  std::int64_t dropped = 0;
  std::int64_t deduplicated = 0;
};

/// A job's id is in its jid, so that equal jobs can have equal arguments.
std::string jid_of(JobId id);
/// No value for a job that the modules or cron made.
std::optional<JobId> id_in(std::string_view jid);

/// A top-level field of the payload that Interlock knows nothing of.
inline constexpr const char* foreign_field = "x-foreign";
std::uint32_t digest_of(std::string_view arguments, std::string_view foreign = "");

}  // namespace interlock::soak
