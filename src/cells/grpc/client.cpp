#include "cells/grpc/client.hpp"

#include <mutex>
#include <thread>

#include <fmt/format.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>
#include <topology/claims.grpc.pb.h>
#include <topology/classify.grpc.pb.h>

#include "cells/grpc/wire.hpp"
#include "support/text.hpp"
#include "support/time.hpp"

namespace interlock::cells {

using namespace std::chrono_literals;
namespace api = wire::api;
namespace v1 = wire::v1;
using Claims = v1::ClaimService::Stub;
using Classifier = api::ClassifyService::Stub;

class TopologyClient::Channel {
 public:
  Channel(std::string address, std::optional<Tls> tls)
      : address_{std::move(address)}, tls_{std::move(tls)} {}

  template <class Stub, class Request, class Response>
  Response call(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&, Response*),
                const Request& request, Duration timeout) {
    Stub& stub = *std::get<std::unique_ptr<Stub>>(stubs());
    Response response;
    const auto attempt = [&] {
      grpc::ClientContext context;
      context.set_deadline(wall_now() + timeout);
      return (stub.*method)(&context, request, &response);
    };
    grpc::Status status = attempt();
    if (is_silence(status)) {
      std::this_thread::sleep_for(100ms);
      status = attempt();
    }
    if (!status.ok()) fail(status, timeout);
    return response;
  }

 private:
  using Stubs = std::tuple<std::unique_ptr<Claims>, std::unique_ptr<Classifier>>;

  static bool is_silence(const grpc::Status& status) {
    return status.error_code() == grpc::UNAVAILABLE ||
           status.error_code() == grpc::DEADLINE_EXCEEDED;
  }

  [[noreturn]] void fail(const grpc::Status& status, Duration timeout) const {
    const std::string service = "the Topology Service at " + printable(address_);
    switch (status.error_code()) {
      case grpc::DEADLINE_EXCEEDED:
        throw Unreachable{
            fmt::format("{} did not answer in {}", service, format_duration(timeout))};
      case grpc::UNAVAILABLE:
        throw Unreachable{fmt::format("{} is unavailable: {}", service, status.error_message())};
      case grpc::INVALID_ARGUMENT:
      case grpc::NOT_FOUND:
      case grpc::ALREADY_EXISTS:
      case grpc::PERMISSION_DENIED:
      case grpc::FAILED_PRECONDITION:
        throw Refusal{static_cast<Refusal::Code>(status.error_code()), status.error_message()};
      default:
        throw Error{fmt::format("{} failed: {}", service, status.error_message())};
    }
  }

  std::shared_ptr<grpc::ChannelCredentials> credentials() const {
    if (!tls_) return grpc::InsecureChannelCredentials();
    return grpc::SslCredentials({wire::read_pem(tls_->ca, "ca"), wire::read_pem(tls_->key, "key"),
                                 wire::read_pem(tls_->certificate, "certificate")});
  }

  Stubs& stubs() {
    const std::lock_guard lock{mutex_};
    if (stubs_) return *stubs_;
    grpc::ChannelArguments arguments;
    arguments.SetMaxReceiveMessageSize(most_message_bytes);
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
    arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
    // By default a service that is back would be shunned for up to two minutes.
    arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
    arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
    const auto channel = grpc::CreateCustomChannel(address_, credentials(), arguments);
    return stubs_.emplace(v1::ClaimService::NewStub(channel),
                          api::ClassifyService::NewStub(channel));
  }

  std::string address_;
  std::optional<Tls> tls_;
  std::mutex mutex_;
  std::optional<Stubs> stubs_;
};

namespace {

template <class Call>
auto unless_missing(Call call) -> std::optional<decltype(call())> {
  try {
    return call();
  } catch (const Refusal& refusal) {
    if (refusal.code() != Refusal::Code::not_found) throw;
    return std::nullopt;
  }
}

template <class Request>
Request about_lease(std::int64_t cell, const std::string& lease) {
  Request request;
  request.set_cell_id(cell);
  request.mutable_lease_uuid()->set_value(lease);
  return request;
}

v1::GetRecordRequest about_bucket(const Bucket& bucket) {
  v1::GetRecordRequest request;
  wire::write(bucket, *request.mutable_bucket());
  return request;
}

}  // namespace

TopologyClient::TopologyClient(std::string address, std::optional<Tls> tls, std::int64_t cell,
                               Duration timeout)
    : channel_{std::make_shared<Channel>(std::move(address), std::move(tls))},
      cell_{cell},
      timeout_{timeout} {}

TopologyClient TopologyClient::with_timeout(Duration timeout) const {
  TopologyClient copy = *this;
  copy.timeout_ = timeout;
  return copy;
}

std::optional<ClaimRecord> TopologyClient::find(const Bucket& bucket) const {
  return unless_missing([&] {
    return wire::read(channel_->call(&Claims::GetRecord, about_bucket(bucket), timeout_).record());
  });
}

std::string TopologyClient::begin(const Changes& changes) const {
  v1::BeginUpdateRequest request;
  request.set_cell_id(cell_);
  for (const Claim& claim : changes.creates) wire::write(claim, *request.add_create_records());
  for (const Claim& claim : changes.destroys) wire::write(claim, *request.add_destroy_records());
  return channel_->call(&Claims::BeginUpdate, request, timeout_).lease_uuid().value();
}

void TopologyClient::commit(const std::string& lease) const {
  channel_->call(&Claims::CommitUpdate, about_lease<v1::CommitUpdateRequest>(cell_, lease),
                 timeout_);
}

void TopologyClient::roll_back(const std::string& lease) const {
  channel_->call(&Claims::RollbackUpdate, about_lease<v1::RollbackUpdateRequest>(cell_, lease),
                 timeout_);
}

LeasePage TopologyClient::leases(const std::optional<std::string>& page) const {
  v1::ListLeasesRequest request;
  request.set_cell_id(cell_);
  request.set_limit(100);
  if (page) request.mutable_next()->ParseFromString(*page);
  const auto response = channel_->call(&Claims::ListLeases, request, timeout_);
  LeasePage result;
  for (const v1::LeaseRecord& lease : response.leases()) {
    result.leases.push_back({lease.uuid().value(), wire::read(lease.created_at())});
  }
  if (response.has_next()) result.next = response.next().SerializeAsString();
  return result;
}

RecordPage TopologyClient::records(const RecordQuery& query) const {
  v1::ListRecordsRequest request;
  request.set_cell_id(cell_);
  request.set_source_type(static_cast<v1::Source::Type>(query.source_type));
  for (const int type : query.bucket_types) {
    request.add_bucket_types(static_cast<v1::Bucket::Type>(type));
  }
  request.set_source_id_gt(query.after);
  request.set_source_id_lte(query.through);
  const auto response = channel_->call(&Claims::ListRecords, request, timeout_);
  RecordPage page{{}, response.truncated()};
  for (const v1::Record& record : response.records()) page.records.push_back(wire::read(record));
  return page;
}

std::optional<std::string> TopologyClient::classify(const Bucket& bucket) const {
  api::ClassifyRequest request;
  api::types::v1::Claim& claim = *request.mutable_claim();
  const auto* field = claim.GetDescriptor()->FindFieldByNumber(bucket.type);
  if (field == nullptr) {
    // Classify has no field for a bucket of the user's own.
    return unless_missing([&] {
      return channel_->call(&Claims::GetRecord, about_bucket(bucket), timeout_)
          .cell_info()
          .address();
    });
  }
  if (field->type() == google::protobuf::FieldDescriptor::TYPE_STRING) {
    claim.GetReflection()->SetString(&claim, field, bucket.value);
  } else if (const auto id = parse_number<std::int64_t>(bucket.value)) {
    claim.GetReflection()->SetInt64(&claim, field, *id);
  } else {
    throw ConfigError{describe(bucket) + " is not a number"};
  }
  return unless_missing(
      [&] { return channel_->call(&Classifier::Classify, request, timeout_).proxy().address(); });
}

}  // namespace interlock::cells
