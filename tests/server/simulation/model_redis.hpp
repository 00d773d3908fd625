#pragma once

// What the scripts in src/store/lua do to one queue, in memory. tests/store/model_test.cpp holds
// the scripts themselves to the same rules.

#include <deque>
#include <map>
#include <set>
#include <vector>

#include "server/fetch/fetch_planner.hpp"

namespace interlock::test {

/// A job is its number, which is also its payload.
class ModelRedis {
 public:
  using Answer = store::Exchange::Answer;

  /// One round trip, as it is on the wire.
  struct Request {
    int owner = 0;
    server::RoundTrip* trip = nullptr;
    /// The first of the numbers that its lists get.
    std::int64_t number = 0;
    std::int64_t newest_seen = 0;
    /// Whether Redis has run it before.
    bool is_repeat = false;
  };

  void push(int job) { queue.push_back(job); }
  Answer run(const Request& request);
  /// The fetch that waits behind a watcher.
  std::optional<store::InFlightList> run_watcher(int server, std::int64_t number,
                                                 std::int64_t newest_seen);
  store::InFlightList read(int owner, std::int64_t number);

  /// Returns whether the owner still had its jobs.
  bool renew(int owner);
  /// Another server takes the owner for dead.
  void recover(int owner);

  /// Every job that is anywhere, as often as it is.
  std::multiset<int> everywhere() const;
  bool is_clean() const;

  struct Owner {
    bool is_ahead_of(std::int64_t seen) const { return newest != seen && lists.contains(newest); }

    bool is_registered = false;
    /// An acknowledged job is negative.
    std::map<std::int64_t, std::vector<int>> lists;
    std::int64_t newest = 0;
    std::size_t slots = 0;
  };

  std::deque<int> queue;
  std::map<store::ParkedQueue, std::deque<int>> parked;
  std::map<int, Owner> owners;
  std::set<int> finished;
  std::set<int> freed_keys;

 private:
  void move(Owner& owner, const store::Ack& ack, const store::Ack::Entry& entry, bool to_front);
  void ack(Owner& owner, const std::vector<store::Ack>& acks);
  store::Grant grant(Owner& owner, const store::ParkedQueueRequest& request, std::size_t to_take,
                     bool has_parked);
  store::Grant recall_grant(const Owner& owner, const store::ParkedQueueRequest& request) const;
  std::size_t free_slots(const Owner& owner, const store::ParkedQueueRequest& request) const;
  store::ParkedQueueAnswer admit(const Request& request, const store::ParkedQueueRequest& admission,
                                 std::int64_t number);
  static void take(std::deque<int>& from, std::size_t count, Owner& owner, std::int64_t number);
};

}  // namespace interlock::test
