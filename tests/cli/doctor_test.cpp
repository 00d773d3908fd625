#include <sstream>

#include <fmt/format.h>

#include "cli/console.hpp"
#include "cli/sidekiq8_fixture.hpp"
#include "support/redis_topologies.hpp"
#include "support/victim.hpp"

namespace interlock::test {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

struct Doctor : ::testing::Test {
  Doctor() { use(redis.url()); }

  void use(const std::string& url) { interlock.environment["REDIS_URL"] = url; }
  std::string report() const { return interlock.attempt({"doctor"}).output; }
  bool reports(const std::string& pattern) const {
    return ::testing::Value(report(), ContainsRegex(pattern));
  }
  void set(std::string_view name, std::string_view value) {
    redis.call("CONFIG", "SET", name, value);
  }

  RedisServer redis;
  Console interlock;
};

TEST_F(Doctor, FindsNothingWrongWithASoundSetUpAndWritesNothing) {
  set("appendonly", "yes");
  const Console::Result idle = interlock.attempt({"doctor", "--json"});
  EXPECT_EQ(idle.code, 0);
  EXPECT_THAT(idle.output, AllOf(HasSubstr(R"({"failures":0,"warnings":1,)"),
                                 HasSubstr(R"("text":"no process is running","remedy":"Start)")));
  EXPECT_EQ(interlock.attempt({"doctor", "--strict"}).code, 1);
  EXPECT_THAT(redis.call("INFO", "persistence").text, HasSubstr("rdb_changes_since_last_save:0\r"));

  const auto server = interlock.serve();
  ASSERT_EVENTUALLY(interlock.attempt({"doctor", "--strict"}).code == 0) << report();
}

TEST_F(Doctor, SaysHowRedisCanLoseData) {
  set("save", "");
  EXPECT_THAT(report(),
              ContainsRegex("warning +persistence .*nothing on disk.*\n +fix: .*appendonly"));
  set("save", "60 1");
  set("maxmemory", "1gb");
  set("maxmemory-policy", "volatile-lru");
  EXPECT_THAT(report(), AllOf(HasSubstr("since its last snapshot"),
                              ContainsRegex("warning +eviction .*deletes leases")));
  set("maxmemory-policy", "allkeys-lru");
  set("appendonly", "yes");
  set("appendfsync", "no");
  const Console::Result evicting = interlock.attempt({"doctor"});
  EXPECT_EQ(evicting.code, 1);
  EXPECT_THAT(evicting.output,
              AllOf(ContainsRegex("failure +eviction .*jobs.*\n +fix: .*noeviction"),
                    HasSubstr("never syncs")));
  set("maxmemory-policy", "noeviction");
  set("maxmemory", "1");
  EXPECT_THAT(report(), AllOf(ContainsRegex("failure +memory .*is full"), HasSubstr("1 failure")));
}

TEST_F(Doctor, SeesADiskThatCannotBeWritten) {
  std::filesystem::remove_all(redis.strings("CONFIG", "GET", "dir").at(1));
  redis.call("BGSAVE");
  ASSERT_EVENTUALLY(reports("failure +connection .*MISCONF.*\n.*check the space"));
  set("stop-writes-on-bgsave-error", "no");
  EXPECT_THAT(report(), ContainsRegex("failure +persistence .*cannot write"));
}

TEST_F(Doctor, NamesMissingRightsAndNeverThePassword) {
  const auto as_user = [&](const std::string& rules) {
    redis::Command command{"ACL", "SETUSER", "app", "reset", "on", ">hunter2"};
    std::istringstream words{rules};
    for (std::string word; words >> word;) command.add(word);
    redis.database().call(command);
    const std::string text = report();
    EXPECT_THAT(text, Not(HasSubstr("hunter2")));
    return text;
  };
  use(fmt::format("redis://app:hunter2@127.0.0.1:{}", redis.port()));
  EXPECT_THAT(as_user("~* +@all -@dangerous +info +role"), ContainsRegex("ok +acl"));
  EXPECT_THAT(
      as_user("~* +@all -@dangerous -lset -zadd"),
      AllOf(HasSubstr("Add +lset +zadd to"), HasSubstr("Add +role"), HasSubstr("Add +info")));
  EXPECT_THAT(as_user("~interlock:* +@all"),
              ContainsRegex("failure +acl .*keys such as.*\n.*~\\*"));
  EXPECT_THAT(as_user("+@all"), HasSubstr("neither read nor write"));
  EXPECT_THAT(as_user("~* +@all -@scripting"), HasSubstr("Add +eval +evalsha"));
  EXPECT_THAT(as_user("off"),
              ContainsRegex("failure +connection .*WRONGPASS.*\n.*Correct REDIS_URL"));
}

TEST_F(Doctor, WarnsBeforeACertificateExpires) {
  const std::string certificate = interlock.folder / "cert.pem";
  const std::string key = interlock.folder / "key.pem";
  output_of({{"openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-keyout", key, "-out",
              certificate, "-days", "3", "-subj", "/CN=localhost"}});
  const ReservedPort port;
  const RedisServer secure{{"--tls-port", std::to_string(port.number()), "--tls-cert-file",
                            certificate, "--tls-key-file", key, "--tls-ca-cert-file", certificate}};
  const std::string url = fmt::format("rediss://localhost:{}?cert_file={}&key_file={}",
                                      port.number(), certificate, key);
  use(url);
  EXPECT_THAT(report(), ContainsRegex("failure +connection .*not trusted.*\n.*ca_file="));
  use(url + "&ca_file=" + certificate);
  EXPECT_THAT(report(),
              AllOf(ContainsRegex("warning +tls +the certificate of localhost.* in [23]d"),
                    ContainsRegex("warning +tls +the certificate in .*cert.pem expires")));
}

TEST_F(Doctor, ChecksReplicasAndSentinels) {
  const RedisWithSentinel group;
  const ReservedPort nobody;
  use(fmt::format("{},redis+sentinel://127.0.0.1:{}/main", group.url(), nobody.number()));
  ASSERT_EVENTUALLY(reports("ok +replication .*1 replica in step"));
  EXPECT_THAT(report(), AllOf(ContainsRegex("ok +sentinel"), ContainsRegex("warning +sentinel")));
  use(group.replica.url());
  EXPECT_THAT(report(), ContainsRegex("failure +connection .*is a replica"));
  use(group.primary.url() + "?wait_replicas=2");
  EXPECT_THAT(report(), ContainsRegex("failure +replication .*asks for 2"));
  use(group.primary.url() + "?wait_replicas=0");
  ASSERT_EVENTUALLY(reports("warning +replication .*not asked to confirm"));
  group.replica.signal(SIGSTOP);
  ASSERT_EVENTUALLY(reports("warning +replication .*0 replicas in step, out of 1"));
}

TEST_F(Doctor, ChecksEachPrimaryOfACluster) {
  RedisCluster cluster;
  cluster.node(2).call("CONFIG", "SET", "maxmemory", "1gb", "maxmemory-policy", "allkeys-lru");
  use(cluster.url());
  interlock({"enqueue", "Mail", "--queue", "mail"});
  interlock.environment["LEASE_REDIS_URL"] = cluster.url();
  const auto about = [&](std::string_view start, std::size_t node) {
    return ContainsRegex(fmt::format("{} +127.0.0.1:{} ", start, cluster.node(node).port()));
  };
  EXPECT_THAT(report(), AllOf(about("ok +eviction", 0), about("ok +acl", 1),
                              about("failure +eviction", 2), about("failure +lease eviction", 2),
                              about("warning +replication", 1), ContainsRegex("ok +leases"),
                              HasSubstr("nobody serves the queue mail"), HasSubstr("2 failures")));
  cluster.node(1).stop();
  EXPECT_THAT(report(),
              AllOf(ContainsRegex(fmt::format("failure +connection .*:{}", cluster.node(1).port())),
                    about("failure +eviction", 2)));
}

TEST_F(Doctor, GoesOnPastARedisThatIsAwayOrHangs) {
  const RedisServer leases;
  interlock.environment["LEASE_REDIS_URL"] = leases.url();
  const ReservedPort nobody;
  for (const std::string& url :
       {std::string{}, fmt::format("redis://127.0.0.1:{}", nobody.number())}) {
    use(url);
    EXPECT_THAT(report(), AllOf(ContainsRegex("failure +connection .*\n +fix: .*REDIS_URL"),
                                ContainsRegex("ok +lease connection"), HasSubstr("1 failure")));
  }
  use(redis.url() + "?timeout=1h");
  redis.signal(SIGSTOP);
  const Console::Result hung = interlock.attempt({"doctor", "--timeout", "200ms"});
  EXPECT_EQ(hung.code, 1);
  EXPECT_THAT(hung.output, ContainsRegex("failure +redis +its checks did not end within 200ms"));
}

TEST_F(Doctor, FindsUnservedQueuesAndWhatRubyIgnores) {
  write_sidekiq8_keys(redis);
  interlock.configure("workers: {Mail: {command: [cat], queue: mail}}");
  interlock({"pause", "Mail"});
  EXPECT_THAT(report(), AllOf(HasSubstr("nobody serves the queue idle, which holds 1 job"),
                              HasSubstr("nobody serves the queue mail, which a worker"),
                              ContainsRegex("warning +ruby pollers .*vm:1213:a76f"),
                              ContainsRegex("ok +ruby switches")));
  interlock({"flag", "enable", "drop_sidekiq_jobs_SlowJob"});
  redis.call("HSET", "vm:1213:a76f", "info",
             R"({"hostname":"vm","pid":1213,"labels":["no-poller"],"queues":["default"]})");
  const auto server = interlock.serve({"-q", "default"});
  EXPECT_THAT(report(), AllOf(ContainsRegex("the drop on SlowJob .*vm:1213:a76f"),
                              HasSubstr("both Ruby and Interlock serve the queue default"),
                              ContainsRegex("ok +ruby pollers")));
}

TEST_F(Doctor, TellsAWrongClockFromAStall) {
  const Victim ahead{redis, "600"};
  const Victim behind{redis, "-300"};
  const auto about = [](const Victim& server, std::string_view rest) {
    return fmt::format(":{}:[0-9a-f]+ is {}", server.pid(), rest);
  };
  ASSERT_EVENTUALLY(reports(about(ahead, "(9m|10m)[0-9s]* ahead of Redis")));
  ASSERT_EVENTUALLY(reports(about(behind, "(4m|5m)[0-9s]* behind Redis")));
  const auto server = interlock.serve();
  server->signal(SIGSTOP);
  ASSERT_EVENTUALLY(reports(fmt::format("warning +heartbeats .*:{}:.*stalled", server->pid())));
}

TEST_F(Doctor, ComparesTheLeasesPhaseWithTheConfiguration) {
  interlock({"lease", "phase", "2"});
  EXPECT_THAT(report(), ContainsRegex("warning +leases .*phase 2.*\n.*Set LEASE_REDIS_URL"));
  const RedisServer leases;
  interlock.environment["LEASE_REDIS_URL"] = leases.url();
  const std::string uuid = interlock({"lease", "obtain", "held", "--ttl", "1h"});
  interlock({"lease", "phase", "3"});
  EXPECT_THAT(report(), ContainsRegex("ok +leases .*phase 3"));
  EXPECT_EQ(interlock.attempt({"lease", "retire", "--yes"}).code, 1);
  EXPECT_THAT(report(), ContainsRegex("warning +leases .*not finished"));
  interlock({"lease", "cancel", "held", uuid});
  interlock({"lease", "retire", "--yes"});
  EXPECT_THAT(report(), ContainsRegex("ok +leases .*is retired"));
  interlock.environment["LEASE_REDIS_URL"] = "";
  EXPECT_THAT(report(), ContainsRegex("failure +leases .*not named here"));
}

}  // namespace
}  // namespace interlock::test
