#include "redis/database.hpp"

#include <csignal>
#include <set>
#include <thread>

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <interlock/client.hpp>
#include <interlock/errors.hpp>

#include "support/eventually.hpp"
#include "support/matchers.hpp"
#include "support/proxy.hpp"
#include "support/redis_topologies.hpp"

namespace interlock::redis {
namespace {

using test::RedisServer;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::ThrowsMessage;

std::string ping(const std::string& url) {
  return Database{url}.call(Command{"PING"}).text;
}

TEST(RedisUrl, HasEveryPart) {
  const Address address = Address::parse("REDISS://app:p%40ss%2Fw+rd@[::1]:7000/3?timeout=2s");
  EXPECT_EQ(address.describe(), "[::1]:7000");
  EXPECT_EQ(address.user, "app");
  EXPECT_EQ(address.password, "p@ss/w+rd");
  EXPECT_EQ(address.database, 3);
  EXPECT_EQ(address.timeout, std::chrono::seconds{2});
  EXPECT_TRUE(address.tls);
  EXPECT_EQ(Address::parse("unix://:x@/run/a%20b.sock?db=2").socket_path, "/run/a b.sock");
}

TEST(RedisUrl, MistakesNeverShowThePassword) {
  for (const char* url :
       {"http://:hunter2@host", "redis://:hunter2@@host", "redis://:hunter2@host/x",
        "redis://user:1/hunter2@host", "redis://user:1?hunter2@host", "redis://:1#hunter2@host",
        "redis://:hunter2@host:99999", "redis://:hunter2@host?ca_file=x", "hunter2", ""}) {
    EXPECT_THAT([&] { Address::parse(url); }, ThrowsMessage<ConfigError>(Not(HasSubstr("hunter2"))))
        << url;
  }
}

TEST(Database, UsesUsersPasswordsAndDatabaseNumbers) {
  RedisServer server;
  server.call("ACL", "SETUSER", "app", "on", ">p@ss word", "~*", "+@all");
  server.call("ACL", "SETUSER", "default", ">secret");
  const auto url = [&](std::string_view credentials, std::string_view database = "") {
    return fmt::format("redis://{}127.0.0.1:{}{}", credentials, server.port(), database);
  };
  Database{url("app:p%40ss%20word@", "/4")}.call(Command{"SET", "key", "four"});
  EXPECT_TRUE(server.call("GET", "key").is_nil());
  EXPECT_EQ(Database{url(":secret@", "/4")}.call(Command{"GET", "key"}).text, "four");

  EXPECT_REFUSED(ping(url("app:wrong@")), ConfigError, "WRONGPASS");
  EXPECT_REFUSED(ping(url("")), ConfigError, "NOAUTH");
  EXPECT_REFUSED(ping(url(":secret@", "/99")), ConfigError, "database number");
}

class Tls : public ::testing::Test {
 protected:
  Tls() {
    test::output_of(
        {.argv = {"openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-keyout", key, "-out",
                  certificate, "-subj", "/CN=test", "-addext", "subjectAltName=DNS:localhost"}});
  }

  RedisServer start(std::vector<std::string> options = {}) const {
    options.insert(options.end(),
                   {"--tls-port", std::to_string(port.number()), "--tls-cert-file", certificate,
                    "--tls-key-file", key, "--tls-ca-cert-file", certificate});
    return RedisServer{options};
  }

  std::string url(std::string_view host, const std::string& ca_file) const {
    return fmt::format("rediss://{}:{}?cert_file={}&key_file={}&ca_file={}", host, port.number(),
                       certificate, key, ca_file);
  }

  test::Folder folder;
  std::string certificate = folder / "cert.pem";
  std::string key = folder / "key.pem";
  test::ReservedPort port;
};

TEST_F(Tls, CarriesJobsToTheNodesThatAClusterAnnounces) {
  const test::ReservedPort bus;
  RedisServer node =
      start({"--cluster-enabled", "yes", "--cluster-port", std::to_string(bus.number()),
             "--tls-cluster", "yes", "--cluster-announce-hostname", "localhost",
             "--cluster-preferred-endpoint-type", "hostname"});
  test::ask(node.port(), Command{"CLUSTER", "ADDSLOTSRANGE", 0, 16383});
  const std::string patient = url("localhost", certificate) + "&timeout=60s";
  EXPECT_TRUE(Client{patient}.enqueue("Mail"));
  EXPECT_EQ(test::ask(node.port(), Command{"LLEN", "{0:default}:queue:default"}).integer, 1);
}

TEST_F(Tls, VerifiesTheServersCertificate) {
  const RedisServer server = start();
  Database database{url("localhost", certificate)};
  const std::string large(3'000'000, 'x');
  database.call(Command{"SET", "key", large});
  EXPECT_TRUE(database.call(Command{"GET", "key"}).text == large);

  EXPECT_REFUSED(ping(url("localhost", "")), RedisUnavailable, "not trusted: self-signed");
  EXPECT_REFUSED(ping(url("127.0.0.1", certificate)), RedisUnavailable, "mismatch");
  EXPECT_REFUSED(ping(url("localhost", folder / "none.pem")), ConfigError, "No such file");
}

TEST(Database, GivesEachThreadItsOwnReplies) {
  RedisServer server;
  std::vector<std::jthread> threads;
  threads.reserve(8);
  for (int thread = 0; thread < 8; ++thread) {
    threads.emplace_back([&, thread] {
      for (int count = 1; count <= 300; ++count) {
        ASSERT_EQ(server.call("INCRBY", thread, thread + 1).integer, count * (thread + 1));
      }
    });
  }
}

TEST(Database, ReconnectsAfterARestartAndReloadsScripts) {
  static constexpr Script answer{"answer", "1fa00e76656cc152ad327c13fe365858fd7be306", "return 42"};
  RedisServer server;
  Database database{server.url()};
  EXPECT_EQ(database.call(Command{answer}).integer, 42);
  server.call("SCRIPT", "FLUSH");
  EXPECT_EQ(database.call(Command{answer}).integer, 42);
  server.stop();
  EXPECT_REFUSED(ping(server.url()), RedisUnavailable, "Connection refused");
  server.start();
  EXPECT_EQ(database.call(Command{answer}).integer, 42);
}

TEST(Database, NeverRepeatsAWriteWhoseReplyWasLost) {
  RedisServer server;
  test::Proxy proxy{server.port()};
  Database database{proxy.url()};
  proxy.drop_reply_to("INCR");
  EXPECT_REFUSED(database.call(Command("INCR", "count")), OutcomeUnknown, "outcome is unknown");
  EXPECT_EQ(database.call(Command{"GET", "count"}).text, "1");
}

TEST(Database, TimesOutOnASilentServer) {
  RedisServer server;
  Database database{server.url() + "?timeout=500ms"};
  EXPECT_REFUSED(database.call(Command("BLPOP", "nothing", 0)), OutcomeUnknown, "within 500ms");
  EXPECT_EQ(database.call(Command{"PING"}).text, "PONG");
}

TEST(Database, NamesTheCommandThatWasRefused) {
  RedisServer server;
  server.call("SET", "key", "text");
  EXPECT_REFUSED(server.call("LPUSH", "key", "x"), RedisError, "refused LPUSH: WRONGTYPE");
}

}  // namespace
}  // namespace interlock::redis
