#pragma once

// What a ChildProcess and its subreaper say to each other over a stream socket. The subreaper is
// embedded in the library, so both sides always come from one build.

#include <cstdint>

namespace interlock::subreaper {

/// The subreaper's end of the socket.
constexpr int channel_descriptor = 3;

/// Sends a signal to every process. Closing the socket kills them all.
struct Request {
  /// As `signal`, while no program runs: a Launch follows.
  static constexpr std::int64_t launch = -1;

  std::int64_t signal;
  /// If it is not negative, whatever is left after this long is killed.
  std::int64_t kill_after_ms;
};

/// `text_bytes` of NUL-terminated words follow: the PATH in which the program is looked up, its
/// arguments, and its environment.
struct Launch {
  /// Standard input, output and error, and the directory.
  static constexpr int most_descriptors = 4;

  /// A bit for each of those that is passed with the Request. The others are the subreaper's own.
  std::uint64_t passed;
  std::uint64_t descriptor_limit;
  std::uint64_t arguments;
  std::uint64_t variables;
  std::uint64_t text_bytes;
};

/// Answers a Launch.
struct Started {
  std::int32_t pid;
  /// An `errno`, or 0 if the program runs.
  std::int32_t error;
};

/// Sent when the program has ended.
struct Ended {
  std::int32_t wait_status;
  /// Whether it had been told to stop by then.
  std::int32_t was_stopped;
};

/// Follows once its descendants have ended too. The subreaper then waits for the next Launch.
struct Idle {};

}  // namespace interlock::subreaper
