#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <interlock/server.hpp>

#include "store/inflight/owners.hpp"
#include "store/inflight/transition.hpp"
#include "store/inspect/key_types.hpp"
#include "store/store.hpp"

namespace interlock::store {

/// No in-flight list is larger, so that no script runs long.
inline constexpr std::size_t most_jobs_per_list = 1000;

/// What a limit allows an owner.
struct Grant {
  std::size_t slots = 0;
  std::size_t starts = 0;
  Duration wait{};
  bool is_full = false;
};

/// What an owner asks of one parked queue.
struct ParkedQueueRequest {
  std::shared_ptr<const ParkedQueue> parked_queue;
  /// For a paused parked queue, the pace of its release.
  Limit limit;
  /// Slots that the owner goes on using while it waits for the answer.
  std::size_t slots_in_use = 0;
  /// Jobs that are running, or have their start and wait here only for a slot.
  std::size_t admitted = 0;
  /// Jobs that came from the queue and need a start.
  std::size_t fresh = 0;
  /// More slots than threads would only keep them from others.
  std::size_t most_slots = 0;
  /// The most parked jobs to take, and how many of those may go without a slot of their own.
  std::size_t to_take = 0;
  std::size_t ahead = 0;

  // On a Cluster a limit lives in the home partition, which has to answer first.
  /// Whether the parked queue holds jobs, as far as the owner knows.
  bool has_parked = false;
  std::optional<Grant> grant{};
};

struct ParkedQueueAnswer {
  std::size_t slots = 0;
  /// How many of the fresh jobs may run.
  std::size_t starts = 0;
  std::optional<InFlightList> taken{};
  std::size_t still_parked = 0;
  /// Until the rate allows another start.
  Duration wait{};
};

/// One round trip of an owner: it acknowledges jobs, asks for admissions and fetches. It can be
/// sent again after any exception, and then gives the answer that was lost.
class Exchange {
 public:
  struct Answer {
    /// Why Redis would not take some of the transitions, in which case no job counts as
    /// acknowledged.
    std::optional<std::string> unacked{};
    /// Whether that was for want of memory, which only transitions that grow need.
    bool is_full = false;
    /// How many jobs were put back after Redis had lost them.
    std::int64_t restored = 0;
    /// Redis does not know the owner, so nothing was fetched.
    bool unregistered = false;
    /// Why Redis refused to fetch or to admit, if it did.
    std::optional<std::string> refusal{};
    /// Keys of limits and parked queues that were of no use. Only their classes' jobs wait, and
    /// a key is named again within a few seconds for as long as any does.
    std::vector<WrongType> wrong_types{};
    std::vector<InFlightList> lists{};
    /// Whether a fetch ran out of bytes before it had its count.
    bool was_cut_short = false;
    /// The list that kept a fetch from taking anything.
    std::optional<std::int64_t> unseen_list{};
    /// One for each request, or none.
    std::vector<ParkedQueueAnswer> parked_queues{};
    std::vector<Grant> grants{};
  };

  /// `last_number` is the owner's counter of in-flight lists in this partition.
  Exchange(const Partition& partition, std::string_view owner, std::int64_t& last_number)
      : partition_{partition}, owner_{owner}, last_number_{last_number} {}

  // Call each at most once, in this order.
  void ack(std::span<const Ack> acks);
  void free_keys(std::span<const job::DeduplicationKey> keys);
  void ask_for_grants(std::span<const ParkedQueueRequest> requests);
  void admit(std::span<const ParkedQueueRequest> requests);
  /// It takes nothing while a list is in flight that was fetched after `newest_seen`, if that is
  /// given.
  void fetch(std::span<const QueueOption> queues, std::size_t count,
             std::optional<std::int64_t> newest_seen = std::nullopt);

  Answer send() { return interpret(partition_.database.attempt(commands_)); }

  // For a QueueWatcher, whose fetch runs at an unknown time, out of turn with the owner's others.
  void fetch_once(std::span<const QueueOption> queues, std::int64_t newest_seen) {
    add_fetch(queues, 1, 0, newest_seen);
  }
  std::span<const redis::Command> commands() const { return commands_; }
  Answer interpret(std::vector<redis::Reply> replies);
  bool fills(std::int64_t list) const { return fetches_.at(0).readings.at(0).number == list; }

 private:
  /// An in-flight list that a script may fill, and where its LRANGE is among the commands.
  struct Reading {
    std::int64_t number;
    std::size_t command;
  };

  /// One call of the fetch script.
  struct Fetch {
    std::size_t command;
    std::vector<Reading> readings{};
  };

  void add_fetch(std::span<const QueueOption> queues, std::size_t count, std::int64_t trip_start,
                 std::int64_t newest_seen);
  Reading read_list(std::int64_t number);
  InFlightList collect(const Reading& reading, std::string queue,
                       std::vector<redis::Reply>& replies);
  void collect_parked_queues(std::vector<redis::Reply>& replies, Answer& answer);
  void collect_fetched(const Fetch& fetch, std::vector<redis::Reply>& replies, Answer& answer);

  const Partition& partition_;
  std::string_view owner_;
  std::int64_t& last_number_;
  std::vector<redis::Command> commands_;
  std::optional<std::size_t> ack_command_;
  std::optional<std::size_t> grant_command_;
  std::optional<std::size_t> admit_command_;
  std::vector<std::pair<std::string, std::optional<Reading>>> parked_queue_readings_;
  std::vector<Fetch> fetches_;
};

}  // namespace interlock::store
