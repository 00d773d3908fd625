#include <future>
#include <random>

#include <fmt/format.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>

#include "cells/fleet.hpp"
#include "support/eventually.hpp"
#include "support/matchers.hpp"

namespace interlock::cells {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;
using test::Lines;
using ::testing::HasSubstr;
using Code = Refusal::Code;
using Status = ClaimRecord::Status;

Claim claim(int bucket, std::string value, std::int64_t row = 1) {
  return {{bucket, std::move(value)}, {2, 22}, {3, integer_key(row)}};
}

#define EXPECT_CODE(statement, expected) \
  EXPECT_THAT([&] { statement; },        \
              ::testing::Throws<Refusal>(::testing::Property(&Refusal::code, expected)))

// Messages are spelled out from the protocol's field numbers, without our .proto files.
std::string number(int field, int value) {
  return {static_cast<char>(field << 3), static_cast<char>(value)};
}
std::string nested(int field, const std::string& bytes) {
  return std::string{static_cast<char>(field << 3 | 2), static_cast<char>(bytes.size())} + bytes;
}

class Service : public test::Fleet {
 protected:
  /// The reply's bytes, or `status N`.
  std::string call(const std::string& method, const std::string& request) const {
    grpc::ChannelArguments arguments;
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    grpc::GenericStub stub{grpc::CreateCustomChannel(
        service.address(), grpc::InsecureChannelCredentials(), arguments)};
    grpc::ClientContext context;
    grpc::Slice slice{request};
    const grpc::ByteBuffer sent{&slice, 1};
    grpc::ByteBuffer received;
    std::promise<grpc::Status> done;
    stub.UnaryCall(&context, '/' + method, {}, &sent, &received,
                   [&](const grpc::Status& status) { done.set_value(status); });
    const grpc::Status status = done.get_future().get();
    if (!status.ok()) return "status " + std::to_string(status.error_code());
    EXPECT_TRUE(received.DumpToSingleSlice(&slice).ok());
    return {slice.begin(), slice.end()};
  }

  const TopologyClient one = client(1);
  const TopologyClient two = client(2);
};

TEST_F(Service, SpeaksTheProtocolByteForByte) {
  const std::string claims_api = "gitlab.cells.topology_service.claims.v1.ClaimService/";
  const std::string classify = "gitlab.cells.topology_service.ClassifyService/Classify";
  const std::string bucket = nested(1, number(1, 1) + nested(2, "a"));
  const std::string metadata = bucket + nested(2, number(1, 2) + number(2, 22)) +
                               nested(3, number(1, 3) + nested(2, "\0\0\0\0\0\0\0\7"s)) +
                               nested(4, nested(1, "t/x") + nested(2, "data"));
  const std::string lease = call(claims_api + "BeginUpdate", nested(1, metadata) + number(3, 2));
  ASSERT_EQ(lease, number(1, 2) + nested(2, nested(1, *one.find({1, "a"})->lease)));
  EXPECT_THAT(call(claims_api + "ListLeases", number(1, 2)), HasSubstr(lease.substr(4)));

  const std::string to_two = number(1, 1) + nested(2, nested(1, "two.example"));
  EXPECT_EQ(call(classify, nested(4, nested(1, "A"))), to_two);
  EXPECT_EQ(call(claims_api + "CommitUpdate", lease), "");
  const std::string active = nested(2, metadata) + number(3, 2) + number(4, 1);
  const std::string cell = number(1, 2) + nested(3, "two.example") + nested(4, "c2");
  EXPECT_THAT(call(claims_api + "GetRecord", bucket),
              ::testing::AllOf(HasSubstr(active), ::testing::EndsWith(nested(2, cell))));
  EXPECT_THAT(call(claims_api + "ListRecords", number(1, 2) + number(2, 3) + number(3, 1)),
              HasSubstr(active));
  EXPECT_THAT(call(claims_api + "GetCells", ""), ::testing::EndsWith(nested(1, cell)));

  EXPECT_EQ(call(classify, number(2, 2) + nested(3, "c2")), to_two);
  EXPECT_EQ(call(classify, number(2, 3) + nested(3, "2")), to_two);
  EXPECT_THAT(call(classify, number(2, 1)), HasSubstr("one.example"));
  EXPECT_EQ(call(classify, nested(4, number(10, 5))), "status 5");
  EXPECT_EQ(call(classify, ""), "status 3");
  EXPECT_THAT(call("grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo", nested(7, "*")),
              HasSubstr("claims.v1.ClaimService"));
  EXPECT_THAT(service.metrics(),
              HasSubstr(R"(call_seconds_count{code="NOT_FOUND",method="Classify"} 1)"));
}

TEST_F(Service, IsHealthyOnlyWithItsDatabase) {
  const auto health = [&] { return call("grpc.health.v1.Health/Check", ""); };
  EXPECT_EQ(health(), number(1, 1));
  postgres.stop();
  ASSERT_EVENTUALLY(health() == number(1, 2));
  EXPECT_REFUSED(one.find({1, "a"}), Unreachable, "cannot reach its database");
  postgres.start();
  ASSERT_EVENTUALLY(health() == number(1, 1));
  EXPECT_FALSE(one.find({1, "a"}));
}

TEST_F(Service, ALeaseIsCommittedOrRolledBackWholeAndOnce) {
  const std::string first = one.begin({{claim(1, "Old"), claim(900, "Mine")}});
  EXPECT_EQ(one.find({1, "OLD"})->status, Status::creating);
  EXPECT_CODE(one.begin({{claim(1, "old")}}), Code::taken);
  EXPECT_CODE(one.begin({{}, {claim(1, "old")}}), Code::leased);
  EXPECT_CODE(two.commit(first), Code::denied);
  one.commit(first);
  one.roll_back(first);
  EXPECT_EQ(one.classify({900, "Mine"}), "one.example");

  const Changes rename{{claim(1, "new")}, {claim(1, "old"), claim(1, "absent")}};
  const std::string second = one.begin(rename);
  EXPECT_EQ(one.find({1, "old"})->status, Status::destroying);
  one.roll_back(second);
  one.commit(second);
  EXPECT_EQ(claims(), (Lines{"1|old", "900|Mine"}));
  EXPECT_EQ(one.find({1, "old"})->status, Status::active);

  EXPECT_CODE(two.begin({{claim(1, "free"), claim(1, "old")}}), Code::taken);
  EXPECT_CODE(two.begin({{claim(3, "OLD")}}), Code::taken);
  EXPECT_CODE(two.begin({{}, {claim(1, "old")}}), Code::denied);
  EXPECT_CODE(two.begin({{claim(1, "x")}, {claim(1, "X")}}), Code::invalid);
  EXPECT_CODE(two.begin({{claim(1, std::string(1025, 'x'))}}), Code::invalid);
  EXPECT_CODE(client(3).begin({}), Code::denied);
  EXPECT_CODE(one.commit("nonsense"), Code::invalid);
  one.commit(one.begin(rename));
  EXPECT_EQ(claims(), (Lines{"1|new", "900|Mine"}));
}

TEST_F(Service, ACellCanCreateItsOwnClaimAgainAndALateDestroySparesIt) {
  one.commit(one.begin({{claim(3, "a", 1)}}));
  one.roll_back(one.begin({{claim(3, "a", 2), claim(1, "a")}}));
  EXPECT_EQ(claims(), Lines{"3|a"});
  EXPECT_EQ(one.find({3, "a"})->claim, claim(3, "a", 1));
  one.commit(one.begin({{claim(3, "a", 2)}}));
  one.commit(one.begin({{}, {claim(3, "a", 1)}}));
  EXPECT_EQ(one.find({3, "a"})->claim, claim(3, "a", 2));
}

TEST_F(Service, ListsComeInPages) {
  Changes changes;
  // Three claims to a row, so that a page of 1000 would split one.
  for (int n = 0; n < 1200; ++n) changes.creates.push_back(claim(5, std::to_string(n), n / 3));
  one.commit(one.begin(changes));
  const RecordPage first = one.records({3});
  ASSERT_TRUE(first.truncated);
  const RecordPage rest = one.records({3, {5}, first.records.back().claim.source.id});
  EXPECT_FALSE(rest.truncated);
  EXPECT_EQ(first.records.size() + rest.records.size(), 1200);
  EXPECT_EQ(one.records({3, {}, integer_key(1), integer_key(3)}).records.size(), 6);
  EXPECT_TRUE(two.records({3}).records.empty());

  for (int n = 0; n < 101; ++n) one.begin({});
  const LeasePage leases = one.leases({});
  EXPECT_EQ(leases.leases.size(), 100);
  EXPECT_EQ(one.leases(leases.next).leases.size(), 1);
}

TEST_F(Service, OverlappingBatchesOnTwoInstancesNeitherDeadlockNorShareAValue) {
  const TopologyServer second{service_options()};
  const auto race = [&](int seed) {
    const TopologyClient cell{
        seed < 2 ? service.address() : second.address(), {}, 1 + (seed % 2), 60s};
    std::mt19937 random(seed);
    for (int round = 0; round < 20; ++round) {
      Changes changes;
      for (int n = 0; n < 50; ++n) {
        changes.creates.push_back(claim(seed % 2 == 0 ? 1 : 3, fmt::format("{}-{}", round, n)));
      }
      std::ranges::shuffle(changes.creates, random);
      try {
        cell.commit(cell.begin(changes));
      } catch (const Refusal& refusal) {
        EXPECT_EQ(refusal.code(), Code::taken);
      }
    }
  };
  std::vector<std::future<void>> racers(4);
  for (int seed = 0; auto& racer : racers) racer = std::async(std::launch::async, race, seed++);
  for (auto& racer : racers) racer.get();
  EXPECT_EQ(lines("SELECT count(*), count(DISTINCT bucket_value) FROM claims"), Lines{"1000|1000"});
}

TEST_F(Service, UnderTlsACellActsOnlyAsItself) {
  const test::Folder folder;
  const auto issue = [&](const std::string& name, const std::string& signer) {
    std::vector<std::string> argv{"openssl",
                                  "req",
                                  "-x509",
                                  "-newkey",
                                  "ec",
                                  "-pkeyopt",
                                  "ec_paramgen_curve:P-256",
                                  "-nodes",
                                  "-subj",
                                  "/CN=" + name,
                                  "-keyout",
                                  name + ".key",
                                  "-out",
                                  name + ".pem",
                                  "-addext",
                                  "subjectAltName=IP:127.0.0.1"};
    if (!signer.empty())
      argv.insert(argv.end(), {"-CA", signer + ".pem", "-CAkey", signer + ".key"});
    test::output_of({argv, {}, folder.path()});
    return Tls{folder / (name + ".pem"), folder / (name + ".key"), folder / "ca.pem"};
  };
  issue("ca", "");
  ServiceOptions options = service_options();
  options.tls = issue("service", "ca");
  const TopologyServer secure{options};
  const auto as = [&](std::optional<Tls> tls, std::int64_t id) {
    return TopologyClient{secure.address(), std::move(tls), id, 60s};
  };

  const Tls first = issue("cell-1", "ca");
  const std::string lease = as(first, 1).begin({{claim(1, "a")}});
  EXPECT_REFUSED(as(first, 2).begin({}), Refusal, "only a certificate for \"cell-2\"");
  const Tls router = issue("router", "ca");
  EXPECT_CODE(as(router, 1).roll_back(lease), Code::denied);
  EXPECT_CODE(as(router, 1).records({3}), Code::denied);
  EXPECT_EQ(as(router, 0).classify({1, "a"}), "one.example");
  EXPECT_THROW(as(issue("cell-2", ""), 2).begin({}), Unreachable);
  EXPECT_THROW(as(std::nullopt, 1).begin({}), Unreachable);

  options.tls.reset();
  options.listen.host = "0.0.0.0";
  EXPECT_REFUSED(TopologyServer{options}, ConfigError, "listens only on loopback");
}

}  // namespace
}  // namespace interlock::cells
