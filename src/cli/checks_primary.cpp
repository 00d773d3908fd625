// Whether one Redis server keeps what it is given.

#include <fmt/format.h>

#include <interlock/doctor.hpp>

#include "cli/checks.hpp"
#include "redis/info.hpp"
#include "support/text.hpp"
#include "support/time.hpp"

namespace interlock::cli {
namespace {

using namespace std::chrono_literals;
using redis::Command;
using redis::Info;

/// The checks on one primary.
class Primary {
 public:
  Primary(Findings& findings, const RedisUse& use, const redis::Address& address, bool fails_over)
      : findings_{findings}, use_{use}, address_{address}, fails_over_{fails_over} {}

  void check() {
    const redis::Reply reply = ask(Command{"INFO"});
    const Info info{reply.text};
    check_role(info);
    check_tls();
    check_rights(findings_, use_, connection_, name_);
    check_clock();
    if (reply.is_error()) {
      return warn("settings", "refuses INFO, so its memory, persistence and replicas are unchecked",
                  "Add +info to the user's ACL rules.");
    }
    check_eviction(info);
    check_memory(info);
    check_persistence(info);
    check_replicas(info);
  }

 private:
  void check_role(const Info& info) {
    const std::string version = info.version();
    if (info.is_too_old()) {
      return fail("connection", "is version " + version,
                  "Upgrade to Redis 7.0 or later, or Valkey.");
    }
    if (connection_.is_replica()) {
      return fail("connection", "is a replica, which takes no writes",
                  fmt::format("Point {} at the primary, or at its Sentinels.", use_.variable()));
    }
    if (redis::reports_outage(connection_)) {
      return fail("connection", "says that the Cluster is down",
                  "Find the slots that have no primary with `redis-cli --cluster check`.");
    }
    const SteadyTime sent = steady_now();
    ask(Command{"PING"});
    ok("connection", fmt::format("answers in {}{}{}", format_duration(steady_now() - sent),
                                 version.empty() ? "" : ", and is version ", version));
  }

  void check_tls() {
    const std::string subject = use_.subject("tls");
    if (address_.tls)
      return check_served_certificate(findings_, subject, address_.host, address_.port);
    check_plain_connection(findings_, subject, address_.socket_path.empty() ? address_.host : "/",
                           fmt::format("Give Redis a tls-port and use rediss:// in {}, unless the "
                                       "network itself is private.",
                                       use_.variable()));
  }

  void check_clock() {
    const Time before = wall_now();
    const redis::Reply reply = ask(Command{"TIME"});
    if (reply.is_error()) return;
    // Redis read its clock at some moment of the round trip.
    const Duration ahead =
        std::clamp(time_in(reply), before, std::max(before, wall_now())) - time_in(reply);
    if (std::chrono::abs(ahead) <= tolerable_skew)
      return ok("clock", "and this host agree on the time");
    findings_.warn(use_.subject("clock"),
                   fmt::format("this host's clock is {} at {}", describe_skew(ahead), name_),
                   "Synchronise both with NTP. Until then, latencies are wrong for jobs "
                   "that are enqueued here.");
  }

  void check_eviction(const Info& info) {
    constexpr const char* remedy = "Set maxmemory-policy to noeviction.";
    const std::string policy = info.text("maxmemory_policy");
    if (policy == "noeviction") return ok("eviction", "never evicts keys");
    if (info.text("maxmemory") == "0") {
      return ok("eviction",
                fmt::format("has no maxmemory, so its policy {} evicts nothing", policy));
    }
    const std::int64_t evicted = info.number("evicted_keys");
    const bool spares_jobs = policy.starts_with("volatile");
    const std::string text = fmt::format(
        "has the policy {}, so it deletes {} when it is full{}", policy,
        spares_jobs || !use_.holds_jobs ? "leases and other keys that expire" : "jobs",
        evicted > 0 ? fmt::format(", and has evicted {}", count_of(evicted, "key")) : "");
    spares_jobs&& use_.holds_jobs ? warn("eviction", text, remedy) : fail("eviction", text, remedy);
  }

  void check_memory(const Info& info) {
    constexpr const char* remedy =
        "Raise maxmemory, or remove what is not needed, such as dead jobs.";
    const std::int64_t limit = info.number("maxmemory");
    const std::int64_t used = info.number("used_memory") - info.number("mem_not_counted_for_evict");
    if (limit == 0) return ok("memory", "uses " + info.text("used_memory_human"));
    const std::string text =
        fmt::format("uses {} of {}", info.text("used_memory_human"), info.text("maxmemory_human"));
    if (used >= limit) return fail("memory", "is full: it " + text, remedy);
    used >= limit / 10 * 9 ? warn("memory", "is nearly full: it " + text, remedy)
                           : ok("memory", text);
  }

  void check_persistence(const Info& info) {
    if (info.text("rdb_last_bgsave_status") == "err" ||
        info.text("aof_last_write_status") == "err") {
      return fail("persistence", "cannot write to its disk, and may refuse writes until it can",
                  mend_disk);
    }
    if (info.number("aof_enabled") == 1) {
      const std::optional<std::string> sync = setting("appendfsync");
      if (sync == "no") {
        return warn("persistence", "never syncs its append-only file, so a power cut loses writes",
                    "Set appendfsync to everysec.");
      }
      return ok("persistence", sync == "always" ? "syncs every write to disk"
                                                : "has an append-only file; a power cut can still "
                                                  "lose about a second of writes");
    }
    const std::optional<std::string> save = setting("save");
    warn("persistence",
         save && save->empty()
             ? "keeps nothing on disk, so a restart loses everything"
             : "has no append-only file, so a crash loses the writes since its last snapshot",
         "Run `CONFIG SET appendonly yes`, and put the same in redis.conf.");
  }

  void check_replicas(const Info& info) {
    if (connection_.is_replica()) return;
    const std::int64_t connected = info.number("connected_slaves");
    std::int64_t in_step = 0;
    for (std::int64_t index = 0; index < connected; ++index) {
      // Such as `ip=10.0.0.2,port=6379,state=online,offset=14,lag=0`.
      const std::string replica = info.text(fmt::format("slave{}", index));
      const auto lag = parse_number<int>(replica.substr(replica.rfind('=') + 1));
      if (replica.find("state=online") != std::string::npos && lag.value_or(0) <= 2) ++in_step;
    }
    const std::string have = count_of(in_step, "replica");
    if (in_step < address_.wait_replicas.value_or(0)) {
      fail("replication",
           fmt::format("has {} in step, and the URL asks for {}, so no lease is granted", have,
                       *address_.wait_replicas),
           "Bring the replicas back, or lower wait_replicas.");
    } else if (in_step < connected) {
      warn("replication", fmt::format("has {} in step, out of {}", have, connected),
           "Read the logs of the others. One that has stalled delays each push and stops leases.");
    } else if (connected == 0 && fails_over_) {
      warn("replication", "has no replica to fail over to", "Add a replica.");
    } else if (connected == 0) {
      ok("replication", "has no replica, so nothing fails over");
    } else if (address_.wait_replicas == 0) {
      warn("replication", "is not asked to confirm writes, so a failover can lose jobs and leases",
           fmt::format("Take wait_replicas=0 out of {}.", use_.variable()));
    } else {
      ok("replication",
         fmt::format("has {} in step; a failover can still lose unconfirmed writes", have));
    }
  }

  /// No value if this user may not ask.
  std::optional<std::string> setting(std::string_view name) {
    const redis::Reply reply = ask(Command{"CONFIG", "GET", name});
    return reply.elements.empty() ? std::nullopt : std::optional{std::string{reply.field(name)}};
  }

  redis::Reply ask(const Command& command) {
    connection_.send(command);
    return connection_.receive();
  }

  // Each text goes on from the server's name.
  void ok(std::string_view topic, const std::string& text) {
    findings_.ok(use_.subject(topic), name_ + ' ' + text);
  }
  void warn(std::string_view topic, const std::string& text, std::string remedy) {
    findings_.warn(use_.subject(topic), name_ + ' ' + text, std::move(remedy));
  }
  void fail(std::string_view topic, const std::string& text, std::string remedy) {
    findings_.fail(use_.subject(topic), name_ + ' ' + text, std::move(remedy));
  }

  Findings& findings_;
  const RedisUse& use_;
  const redis::Address& address_;
  bool fails_over_;
  std::string name_ = address_.describe();
  redis::Connection connection_{address_};
};

}  // namespace

std::string describe_skew(Duration ahead) {
  return fmt::format("{} {} Redis's", format_duration(std::chrono::abs(ahead)),
                     ahead > 0s ? "ahead of" : "behind");
}

Time time_in(const redis::Reply& reply) {
  return from_epoch_seconds(reply[0].number() + reply[1].number() / 1e6);
}

void check_primary(Findings& findings, const RedisUse& use, const redis::Address& address,
                   bool fails_over) {
  Primary{findings, use, address, fails_over}.check();
}

}  // namespace interlock::cli
