#include "soak/rig/redis_site.hpp"

#include <algorithm>
#include <csignal>
#include <set>

#include <fmt/format.h>

#include "redis/cluster.hpp"
#include "soak/rig/await.hpp"
#include "support/redis_topologies.hpp"

namespace interlock::soak {
namespace {

using namespace std::chrono_literals;
using redis::Command;
using redis::Reply;
using std::this_thread::sleep_for;
using test::RedisServer;

/// To that very node.
Reply order(const RedisServer& node, const Command& command) {
  Reply reply = test::ask(node.port(), command);
  redis::throw_if_refused(command, reply);
  return reply;
}

bool is_primary(const RedisServer& node) {
  return order(node, Command{"ROLE"})[0].text == "master";
}

void kill(RedisServer& node) {
  node.signal(SIGKILL);
  node.stop();
}

/// Some outages are shorter than a heartbeat and some longer.
void stay_away(Random& random) {
  sleep_for(up_to(3 * heartbeat_timeout / 2, random));
}

void fill_memory(const RedisServer& node, Random& random) {
  order(node, Command{"CONFIG", "SET", "maxmemory", 1});
  sleep_for(500ms);
  stay_away(random);
  order(node, Command{"CONFIG", "SET", "maxmemory", 0});
}

std::string options_in_url() {
  return "?timeout=" + format_duration(redis_timeout);
}

class Single : public RedisSite {
 public:
  std::string url() override { return redis_.url() + options_in_url(); }
  std::vector<std::uint16_t> ports() const override { return {redis_.port()}; }

  void suffer(FaultKind fault, Random& random) override {
    fault == FaultKind::full_memory ? fill_memory(redis_, random) : redis_.crash_and_return(random);
  }

 private:
  DurableRedis redis_;
};

/// Primaries with one replica each, so that a confirmed write is on the node that takes over.
class Replicated : public RedisSite {
 public:
  std::string url() override { return address() + options_in_url() + "&wait_replicas=1"; }

  void suffer(FaultKind fault, Random& random) override {
    Pair& pair = choose_pair(random);
    await_in_step(pair);
    if (fault == FaultKind::full_memory) {
      fill_memory(*pair.primary, random);
    } else if (fault == FaultKind::redis_restart) {
      pair.primary->stop();
      stay_away(random);
      pair.primary->start();
    } else {
      fail_over(pair, fault == FaultKind::deposed_primary, random);
    }
    await_in_step(pair);
  }

 protected:
  struct Pair {
    RedisServer* primary;
    RedisServer* replica;
  };

  virtual std::string address() = 0;
  virtual Pair& choose_pair(Random& random) = 0;
  /// It is long between failovers, so that a busy machine causes none.
  virtual void set_patience(Duration patience) = 0;
  virtual bool has_taken_over(const RedisServer& replica) { return is_primary(replica); }
  virtual void demote(const Pair&) {}

  /// Until the replica has all that the primary has now.
  static void await_in_step(Pair& pair) {
    std::optional<std::int64_t> offset;
    await("a replica is in step", [&] {
      // A Cluster with little patience may have failed over more than it was made to.
      if (!is_primary(*pair.primary)) std::swap(pair.primary, pair.replica);
      const Reply role = order(*pair.primary, Command{"ROLE"});
      if (role[0].text != "master" || role[2].elements.empty()) return false;
      if (!offset) offset = role[1].integer;
      return role[2][0][2].number() >= static_cast<double>(*offset);
    });
  }

 private:
  void fail_over(Pair& pair, bool primary_survives, Random& random) {
    set_patience(1s);
    // The replica misses the last writes, so that the failover has something to lose.
    pair.replica->signal(SIGSTOP);
    order(*pair.primary, Command{"CLIENT", "KILL", "TYPE", "replica"});
    sleep_for(up_to(300ms, random));
    primary_survives ? pair.primary->signal(SIGSTOP) : kill(*pair.primary);
    pair.replica->signal(SIGCONT);
    await("a replica is promoted", [&] { return has_taken_over(*pair.replica); });

    std::swap(pair.primary, pair.replica);
    if (primary_survives) {
      pair.replica->signal(SIGCONT);
      sleep_for(up_to(1500ms, random));
    } else {
      pair.replica->start();
    }
    demote(pair);
    set_patience(60s);
  }
};

class BehindSentinel : public Replicated {
 public:
  BehindSentinel() {
    tell_sentinel("failover-timeout", 3s);
    allow_quick_copies();
  }

  std::vector<std::uint16_t> ports() const override {
    return {nodes_.primary.port(), nodes_.replica.port()};
  }

  std::vector<FaultKind> own_faults() const override {
    return {FaultKind::failover, FaultKind::deposed_primary};
  }

  void suffer(FaultKind fault, Random& random) override {
    // It promotes only a replica that it has seen as one.
    if (fault == FaultKind::failover || fault == FaultKind::deposed_primary) {
      await("the Sentinel can reach the replica", [&] {
        const Reply known =
            test::ask(nodes_.sentinel_port(), Command{"SENTINEL", "REPLICAS", "main"});
        return known[0].field("flags") == "slave";
      });
    }
    Replicated::suffer(fault, random);
    allow_quick_copies();
  }

 private:
  std::string address() override { return nodes_.url(); }
  Pair& choose_pair(Random&) override { return pair_; }
  void set_patience(Duration patience) override {
    tell_sentinel("down-after-milliseconds", patience);
  }

  bool has_taken_over(const RedisServer& replica) override {
    const Command where{"SENTINEL", "GET-MASTER-ADDR-BY-NAME", "main"};
    return test::ask(nodes_.sentinel_port(), where)[1].number() == replica.port();
  }

  /// The Sentinel would do it too, ten seconds later.
  void demote(const Pair& pair) override {
    order(*pair.replica, Command{"REPLICAOF", "127.0.0.1", pair.primary->port()});
  }

  void tell_sentinel(std::string_view setting, Duration value) const {
    test::ask(nodes_.sentinel_port(),
              Command{"SENTINEL", "SET", "main", setting, to_milliseconds(value)});
  }

  void allow_quick_copies() const {
    for (const RedisServer* node : {pair_.primary, pair_.replica}) {
      order(*node, Command{"CONFIG", "SET", "repl-diskless-sync", "no"});
    }
  }

  test::RedisWithSentinel nodes_;
  Pair pair_{&nodes_.primary, &nodes_.replica};
};

class Clustered : public Replicated {
 public:
  Clustered() {
    for (std::size_t index = 0; index < pairs_.size(); ++index) {
      pairs_[index] = {&nodes_.node(index), &nodes_.add_replica(nodes_.node(index))};
    }
    await_agreement();
  }

  std::vector<std::uint16_t> ports() const override {
    std::vector<std::uint16_t> all;
    for (const Pair& pair : pairs_)
      all.insert(all.end(), {pair.primary->port(), pair.replica->port()});
    return all;
  }

  std::vector<FaultKind> own_faults() const override {
    return {FaultKind::failover, FaultKind::deposed_primary, FaultKind::reshard};
  }

  void suffer(FaultKind fault, Random& random) override {
    fault == FaultKind::reshard ? reshard(random) : Replicated::suffer(fault, random);
    for (Pair& pair : pairs_) await_in_step(pair);
    await_agreement();
  }

 private:
  std::string address() override { return nodes_.url(); }

  Pair& choose_pair(Random& random) override {
    for (;;) {
      Pair& pair = pairs_.at(below(pairs_.size(), random));
      if (!tagged_slots(*pair.primary).empty()) return pair;
    }
  }

  void set_patience(Duration patience) override {
    for (const Pair& pair : pairs_) {
      for (const RedisServer* node : {pair.primary, pair.replica}) {
        order(*node, Command{"CONFIG", "SET", "cluster-node-timeout", to_milliseconds(patience)});
      }
    }
  }

  /// Until every node counts three primaries and three replicas, and suspects none.
  void await_agreement() {
    await("the Cluster agrees on its members", [&] {
      for (std::size_t index = 0; index < 2 * pairs_.size(); ++index) {
        const RedisServer& node = nodes_.node(index);
        const Reply shards = order(node, Command{"CLUSTER", "SLOTS"});
        const auto is_whole = [](const Reply& range) { return range.elements.size() == 4; };
        if (!std::ranges::all_of(shards.elements, is_whole) ||
            order(node, Command{"CLUSTER", "NODES"}).text.find("fail") != std::string::npos ||
            !order(node, Command{"CLUSTER", "INFO"}).text.starts_with("cluster_state:ok")) {
          return false;
        }
      }
      return true;
    });
  }

  /// Those of queues, and of whatever else has to stay together.
  static std::vector<int> tagged_slots(const RedisServer& node) {
    std::set<int> slots;
    for (const Reply& key : order(node, Command{"KEYS", "*{*}*"}).elements) {
      slots.insert(redis::hash_slot(key.text));
    }
    return {slots.begin(), slots.end()};
  }

  void reshard(Random& random) {
    for (int moves = 0; moves < 3; ++moves) {
      const Pair& source = choose_pair(random);
      const Pair& target = pairs_.at((&source - pairs_.data() + 1 + below(2, random)) % 3);
      const std::vector<int> slots = tagged_slots(*source.primary);
      if (slots.empty()) continue;
      move_slot(slots[below(slots.size(), random)], *source.primary, *target.primary, random);
    }
  }

  /// As `redis-cli --cluster reshard` does it, but slowly enough for requests to meet each stage.
  void move_slot(int slot, const RedisServer& source, const RedisServer& target, Random& random) {
    const auto name = [](const RedisServer& node) {
      return order(node, Command{"CLUSTER", "MYID"}).text;
    };
    const auto set_slot = [&](const RedisServer& node, const char* state,
                              const RedisServer& other) {
      order(node, Command{"CLUSTER", "SETSLOT", slot, state, name(other)});
    };
    const Duration pace = up_to(150ms, random);
    set_slot(target, "IMPORTING", source);
    set_slot(source, "MIGRATING", target);
    for (;; sleep_for(pace)) {
      const Reply keys = order(source, Command{"CLUSTER", "GETKEYSINSLOT", slot, 4});
      if (keys.elements.empty()) break;
      Command migrate{"MIGRATE", "127.0.0.1", target.port(), "", 0, 30'000, "KEYS"};
      for (const Reply& key : keys.elements) migrate.add(key.text);
      order(source, migrate);
    }
    set_slot(target, "NODE", target);
    for (const Pair& pair : pairs_) set_slot(*pair.primary, "NODE", target);
  }

  test::RedisCluster nodes_;
  std::array<Pair, 3> pairs_{};
};

}  // namespace

void DurableRedis::crash_and_return(Random& random) {
  kill(*this);
  stay_away(random);
  start();
}

std::unique_ptr<RedisSite> start_redis(Topology topology) {
  if (topology == Topology::single) return std::make_unique<Single>();
  if (topology == Topology::sentinel) return std::make_unique<BehindSentinel>();
  return std::make_unique<Clustered>();
}

}  // namespace interlock::soak
