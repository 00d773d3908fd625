#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "store/lot.hpp"

namespace interlock::store {

/// The name of every key that holds jobs or their bookkeeping. docs/storage.md has the formats.
class Keyspace {
 public:
  using Name = std::string_view;

  // Sidekiq's keys.
  std::string queues() const { return key("queues"); }
  std::string queue(Name name) const { return key("queue:", name); }
  std::string schedule() const { return key("schedule"); }
  std::string retry() const { return key("retry"); }
  std::string dead() const { return key("dead"); }
  std::string processes() const { return key("processes"); }
  std::string process(Name identity) const { return key(identity); }
  std::string work(Name identity) const { return key(identity, ":work"); }
  /// What Sidekiq up to 6.4.1 calls `work`.
  std::string workers(Name identity) const { return key(identity, ":workers"); }
  std::string signals(Name identity) const { return key(identity, "-signals"); }
  std::string statistic(Name name) const { return key("stat:", name); }
  std::string daily_statistic(Name name, Name date) const { return key("stat:", name, ":", date); }
  std::string cursor(Name jid) const { return key("it-", jid); }

  // Jobs in flight.
  std::string holders() const { return key("interlock:holders"); }
  std::string held(Name identity) const { return key("interlock:held:", identity); }
  std::string batch(Name identity, std::int64_t number) const {
    return key("interlock:batch:", identity, ":", std::to_string(number));
  }

  // Parked jobs and the limits that they wait for.
  std::string parked_classes() const { return key("interlock:parked"); }
  std::string lots(const ParkedClass& owner) const { return key("interlock:lots:", owner.id()); }
  std::string lot(const Lot& lot) const { return key("interlock:lot:", lot.owner.id(), lot.name); }
  std::string slots(const Lot& lot) const { return limit_key("interlock:slots:", lot); }
  std::string rate(const Lot& lot) const { return limit_key("interlock:rate:", lot); }

  std::string deduplication(Name name) const { return key("interlock:dedup:", name); }
  std::string duplicate_count() const { return key("interlock:duplicates"); }
  std::string cron_ticks() const { return key("interlock:cron"); }
  std::string controls() const { return key("interlock:controls"); }
  std::string controls_version() const { return key("interlock:controls:version"); }
  std::string audit() const { return key("interlock:audit"); }

  /// The inverse of `queue`.
  std::string queue_name(Name queue_key) const {
    return std::string{queue_key.substr(queue("").size())};
  }

 private:
  template <class... Parts>
  std::string key(const Parts&... parts) const {
    std::string joined;
    joined.reserve((Name{parts}.size() + ...));
    (joined.append(parts), ...);
    return joined;
  }

  /// A limit spans all the queues of its class.
  std::string limit_key(Name prefix, const Lot& lot) const {
    return key(prefix, lot.name, ":", lot.owner.class_name);
  }
};

}  // namespace interlock::store
