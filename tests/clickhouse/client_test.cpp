// The lexer and the HTTP client.

#include <fmt/format.h>

#include "clickhouse/client/distributed_ddl.hpp"
#include "clickhouse/client/log_table.hpp"
#include "clickhouse/client/sql.hpp"
#include "clickhouse/fixture.hpp"
#include "clickhouse/migrate/statement_shape.hpp"

namespace interlock::test {
namespace {

using clickhouse::Refused;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

std::vector<std::string> statements_in(std::string_view sql) {
  std::vector<std::string> found;
  for (const auto& statement : clickhouse::split_statements(sql)) found.push_back(statement.sql);
  return found;
}

TEST(ClickHouseLexer, SplitsOnlyAtSemicolonsOutsideQuotesAndComments) {
  EXPECT_THAT(statements_in(R"(SELECT 'a;b', 'it\'s;'; /* x; */ SELECT 2; -- end;)"),
              ElementsAre(R"(SELECT 'a;b', 'it\'s;')", "SELECT 2"));
  for (const std::string one :
       {"SELECT 'it''s;'", R"(SELECT '\\', ';')", "SELECT 1 AS `a;``b`", R"(SELECT 1 AS "a;b")",
        "SELECT $$a;'b$$", "SELECT $x$ $$; $x$", "SELECT /* /* ; */ ; */ 1", "SELECT # it's;\n1",
        "SELECT // it's;\n1", "SELECT ‘a;b’", "SELECT a$b$c"}) {
    EXPECT_THAT(statements_in("\uFEFF;" + one + ";; SELECT 2"), ElementsAre(one, "SELECT 2"));
  }
  EXPECT_REFUSED(statements_in("SELECT 1;\nSELECT 'a;"), Error, "quote that opens on line 2");
  EXPECT_REFUSED(statements_in("/* /* */ SELECT 1"), Error, "comment that opens on line 1");
}

TEST(ClickHouseLexer, ChecksumsIgnoreLayoutAndNothingElse) {
  const auto checksum = [](const char* sql) {
    return clickhouse::split_statements(sql)[0].checksum;
  };
  EXPECT_EQ(checksum("SELECT f(1, 'a b')"), checksum("-- why\nSELECT\n  f( 1,'a b' );"));
  EXPECT_NE(checksum("SELECT f(1, 'a b')"), checksum("SELECT f(1, 'a  b')"));
}

TEST(ClickHouseStatements, AreOnAClusterOnlyByThatClause) {
  const auto shape = [](const char* sql) { return clickhouse::StatementShape::of(sql, "shop"); };
  for (const char* sql :
       {"CREATE TABLE t ON CLUSTER c AS SELECT 1", "drop table t on cluster '{c}'",
        "RENAME TABLE a TO b ON CLUSTER `c`", "DELETE FROM t ON CLUSTER c WHERE 1"}) {
    EXPECT_TRUE(shape(sql).is_on_cluster) << sql;
  }
  for (const char* sql : {"CREATE VIEW v AS SELECT 1 FROM a JOIN b ON cluster IN names",
                          "GRANT SELECT ON cluster.* TO ann", "CREATE INDEX i ON cluster (n)",
                          "INSERT INTO t VALUES ('ON CLUSTER c')"}) {
    EXPECT_FALSE(shape(sql).is_on_cluster) << sql;
  }
  const auto drop = shape("DROP TABLE t ON CLUSTER c");
  EXPECT_TRUE(drop.had_no_effect(Refused{"Not enough privileges", 497}));
  EXPECT_FALSE(drop.had_no_effect(Refused{"There was an error on [b:9000]: Code: 497", 497}));
}

TEST(ClickHouseStatements, AnAlterFailsPartwayOnlyIfItTouchesRowsAndDoesMore) {
  const auto goes_in_steps = [](const std::string& commands) {
    return clickhouse::StatementShape::of("ALTER TABLE a.t " + commands, "a").has_several_effects;
  };
  EXPECT_FALSE(goes_in_steps("ADD COLUMN m Tuple(UInt8, UInt8), DROP COLUMN n"));
  EXPECT_FALSE(goes_in_steps("UPDATE m = f(1, 2), n = 3 WHERE 1"));
  EXPECT_TRUE(goes_in_steps("ON CLUSTER c UPDATE m = 1 WHERE 1, ADD COLUMN n UInt8"));
  EXPECT_TRUE(goes_in_steps("(DROP PARTITION 1), (DROP PARTITION 2)"));
}

TEST(ClickHouseClient, FindsErrorsBehindStatus200) {
  const std::string error = "Code: 241. DB::Exception: Memory limit exceeded. (version 26.7.2.1)\n";
  for (const std::string& response :
       {http_ok(error, "X-ClickHouse-Exception-Code: 241\r\n"),
        http_ok("", "X-ClickHouse-Exception-Code: 241\r\n"), http_ok("n\n1\n" + error),
        http_ok("n\n1\n\r\n__exception__\r\ntag\r\n" + error + "70 tag\r\n__exception__\r\n")}) {
    const FakeClickHouse fake{[&](const std::string&) { return response; }};
    try {
      clickhouse::Client{fake.url()}.execute({"INSERT INTO t SELECT 1"});
      ADD_FAILURE() << response;
    } catch (const Refused& refusal) {
      EXPECT_EQ(refusal.code(), 241) << response;
    }
  }
}

TEST(ClickHouseClient, TellsNotSentFromUnknownAndNeverResendsAWrite) {
  const FakeClickHouse fake{[](const std::string& request) {
    return request.find("CUT") == std::string::npos
               ? ""
               : "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nn\n1\n";
  }};
  const clickhouse::Client client{"http://ann:s%40cret@" + fake.host() + "/shop"};
  EXPECT_THROW(client.execute({"INSERT INTO t SELECT 1"}), OutcomeUnknown);
  EXPECT_EQ(fake.requests.count({"database=shop", "Authorization: Basic YW5uOnNAY3JldA=="}), 1);
  EXPECT_THROW(client.select({"SELECT CUT"}), OutcomeUnknown);

  const ReservedPort closed;
  const clickhouse::Client nowhere{fmt::format("http://ann:secret@127.0.0.1:{}", closed.number())};
  EXPECT_THAT([&] { nowhere.execute({"SELECT 1"}); },
              ::testing::ThrowsMessage<clickhouse::Unavailable>(Not(HasSubstr("secret"))));
  EXPECT_REFUSED(clickhouse::Client{"clickhouse://host:9000"}, ConfigError, "native protocol");
}

TEST(ClickHouseClient, RefusesDebiansVersion) {
  const FakeClickHouse old{[](const std::string&) { return http_ok(""); }, "18.16.1"};
  EXPECT_REFUSED(clickhouse::Client{old.url()}.execute({"DROP TABLE t"}), ConfigError,
                 "18.16.1 at " + old.url() + " is too old");
  EXPECT_EQ(old.requests.size(), 0);
}

TEST(ClickHouseClient, ChecksEachHostOfACluster) {
  std::string hosts = "host\tport\tstatus\terror\na\t9000\t0\t\nb\t9000\t0\t\n";
  const FakeClickHouse fake{[&](const std::string&) { return http_ok(hosts); }};
  const clickhouse::Client client{fake.url()};
  clickhouse::LogTable{"notes", "n UInt8", "n"}.create(client, {.cluster = "main"});
  EXPECT_EQ(fake.requests.count({"ON CLUSTER `main`", "ReplicatedMergeTree"}), 1);

  hosts += "c\t9000\t57\tit exists\nd\t9000\t\\N\t\\N\n";
  EXPECT_REFUSED(clickhouse::execute_ddl(client, {"DROP TABLE t ON CLUSTER main"}), OutcomeUnknown,
                 "2 of 4 hosts did not complete it: c:9000 (it exists), d:9000 (no");
}

TEST(ClickHouseClient, KnowsCloudAndItsCluster) {
  const FakeClickHouse fake{
      [](const std::string&) { return http_ok("a\tb\tc\nshop\tShared\t1\n"); }};
  const clickhouse::Client client{fake.url()};
  const auto topology = clickhouse::Topology::discover(client, std::nullopt);
  EXPECT_EQ(topology.on_every_host("t"), "clusterAllReplicas('default', t)");
  const clickhouse::LogTable table{"notes", "n UInt8", "n"};
  table.create(client, topology);
  table.append(client, topology, "n", "1\n");
  EXPECT_EQ(fake.requests.count({"(n UInt8) ENGINE = ReplicatedMergeTree ORDER BY n"}), 1);
  EXPECT_EQ(fake.requests.count({"ON CLUSTER"}) + fake.requests.count({"insert_quorum"}), 0);
}

TEST(ClickHouseClient, AsksForProgressAndUsesOnlyTheProxyOfItsUrl) {
  const auto empty = [](const std::string&) { return http_ok(""); };
  const FakeClickHouse server{empty};
  const FakeClickHouse proxy{empty};
  const RedisServer redis;
  const auto status = [&](const std::string& url) {
    Program{{.argv = {INTERLOCK_BINARY_DIR "/interlock", "clickhouse", "status"},
             .environment = {{"REDIS_URL", redis.url()},
                             {"CLICKHOUSE_URL", url},
                             {"http_proxy", proxy.url()},
                             {"all_proxy", proxy.url()},
                             {"no_proxy", "example.invalid"}}}}
        .wait();
  };
  status("http://ann:secret@" + server.host());
  EXPECT_EQ(server.requests.count({"send_progress_in_http_headers=1"}), 1);
  EXPECT_EQ(proxy.requests.size(), 0);
  status(server.url() + "?proxy=" + proxy.url());
  EXPECT_EQ(proxy.requests.count({"POST " + server.url()}), 1);
}

TEST(ClickHouseClient, SpeaksToARealServer) {
  const ClickHouseDatabase database{true};
  const clickhouse::Client client{database.url() + "&compression=gzip"};
  const std::string awkward{"a\tb\n'\\N\\ é\0&=;", 15};
  const clickhouse::Row row = client.select(
      {"SELECT {text:String}, {list:Array(String)}[2], {none:Nullable(Int8)}, {n:Int64}, "
       "{at:DateTime64(3, 'UTC')}, 'Code: 1. DB::Exception: data'",
       {{"text", awkward},
        {"list", std::vector<std::string>{"", awkward}},
        {"none", std::nullopt},
        {"n", -9007199254740993},
        {"at", from_epoch_seconds(1800000000.25)}}})[0];
  EXPECT_THAT(row.values, ElementsAre(awkward, awkward, std::nullopt, "-9007199254740993",
                                      "2027-01-15 08:00:00.250", "Code: 1. DB::Exception: data"));

  client.execute({"CREATE TABLE t (n UInt32) ENGINE = MergeTree ORDER BY n"});
  int next = 0;
  client.insert({"INSERT INTO t FORMAT CSV"},
                [&] { return next < 200'000 ? fmt::format("{}\n", next++) : ""; });
  std::size_t bytes = 0;
  client.stream({"SELECT n FROM t FORMAT RowBinary"},
                [&](std::string_view piece) { bytes += piece.size(); });
  EXPECT_EQ(bytes, 800'000);

  const clickhouse::Query late{"SELECT throwIf(number = 3000000, 'late') FROM numbers(4000000)",
                               {},
                               {{"wait_end_of_query", "0"}}};
  EXPECT_REFUSED(clickhouse::Client{database.url()}.stream(late, [](std::string_view) {}), Refused,
                 "late");
  EXPECT_REFUSED(client.select({"SELECT * FROM absent"}), Refused, "UNKNOWN_TABLE");
  EXPECT_REFUSED(client.select({"DROP TABLE t"}), Refused, "READONLY");
  EXPECT_REFUSED(clickhouse::Client{database.url() + "&user=ann&password=x"}.select({"SELECT 1"}),
                 Refused, "Authentication failed");
}

TEST(ClickHouseClient, SpeaksHttpsAndChecksTheCertificate) {
  const ClickHouseDatabase database{true};
  const Folder folder;
  const ReservedPort port;
  output_of(
      {.argv = {"openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=test",
                "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "key", "-out", "cert"},
       .directory = folder.path()});
  const Program front{{.argv = {"ruby", "-ropenssl", "-rsocket", "-e", R"(
    context = OpenSSL::SSL::SSLContext.new
    context.add_certificate(OpenSSL::X509::Certificate.new(File.read("cert")),
                            OpenSSL::PKey.read(File.read("key")))
    server = OpenSSL::SSL::SSLServer.new(TCPServer.new("127.0.0.1", ARGV[0]), context)
    loop do
      outer = server.accept rescue next
      inner = TCPSocket.new("127.0.0.1", ARGV[1])
      [[outer, inner], [inner, outer]].each do |from, to|
        Thread.new { loop { to.write(from.readpartial(65536)) } rescue nil }
      end
    end)",
                                std::to_string(port.number()), std::to_string(database.port())},
                       .directory = folder.path()}};
  ASSERT_EVENTUALLY(connect_to_loopback(port.number()));
  const std::string url = fmt::format("https://127.0.0.1:{}", port.number());
  EXPECT_REFUSED(clickhouse::Client{url}.select({"SELECT 1"}), clickhouse::Unavailable,
                 "certificate");
  EXPECT_EQ(
      clickhouse::Client{url + "?ca_file=" + folder / "cert"}.select({"SELECT 7"})[0].integer(0),
      7);
}

}  // namespace
}  // namespace interlock::test
