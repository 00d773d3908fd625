#pragma once

#include <atomic>
#include <filesystem>
#include <span>
#include <stdexcept>

#include "soak/records/records.hpp"

namespace interlock::soak {

/// Any process can add to it. One that is killed meanwhile leaves a blank record.
template <class Record, std::size_t capacity>
class Log {
 public:
  std::span<Record> add(std::size_t count) {
    const std::size_t first = size_.fetch_add(count);
    if (first + count > capacity) throw std::length_error{"the journal is full"};
    return {&records_[first], count};
  }
  Record& add(const Record& record) { return add(1).front() = record; }

  Record& operator[](std::size_t index) { return records_.at(index); }
  std::span<const Record> all() const { return {records_.data(), size_.load()}; }

 private:
  std::atomic<std::size_t> size_;
  std::array<Record, capacity> records_;
};

inline constexpr std::size_t most_jobs = 30'000'000;
inline constexpr std::array<const char*, 3> load_queues{"hot", "warm", "mixed"};

/// What passes between the rig and one server process.
struct Mailbox {
  std::uint16_t wire_port;
  std::atomic<Duration> clock_skew;
  /// When it last started a job of each queue.
  std::array<std::atomic<SteadyTime>, load_queues.size()> last_start;
  Totals logged;
  /// Written as it exits.
  Totals counted;
};

/// Memory that the rig and every server map, so that what is written to it outlives `kill -9`. It
/// begins as zeros, and takes space only where it is written.
struct Journal {
  /// Makes one that lasts as long as this process. It is not on a disk, where writing it back
  /// would hold up the servers and Redis.
  static Journal& create();
  static Journal& map(const std::filesystem::path& file);

  /// For `map`, in another process.
  std::array<char, 64> path;
  std::uint64_t seed;
  /// For each server.
  double jobs_per_second;
  std::atomic<bool> load_has_ended;
  std::atomic<std::int64_t> accepted_jobs;

  std::array<Mailbox, 4096> mailboxes;
  Log<Push, 2 * most_jobs> pushes;
  Log<Run, 2 * most_jobs> runs;
  Log<Hold, 10'000'000> holds;
  Log<Tick, 1'000'000> ticks;
};

}  // namespace interlock::soak
