#include "cells/grpc/server.hpp"

#include <algorithm>
#include <array>
#include <atomic>

#include <fmt/format.h>
#include <google/protobuf/wrappers.pb.h>
#include <grpc/grpc_security_constants.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/grpcpp.h>
#include <topology/claims.grpc.pb.h>
#include <topology/classify.grpc.pb.h>

#include "cells/grpc/wire.hpp"
#include "cells/service/topology_service.hpp"
#include "http/monitoring.hpp"
#include "support/url.hpp"
#include "support/waiting.hpp"
#include "telemetry/outage.hpp"

namespace interlock::cells {
namespace {

using namespace std::chrono_literals;
namespace api = wire::api;
namespace v1 = wire::v1;
using Call = grpc::ServerContext;
using grpc::Status;

std::string_view name_of(grpc::StatusCode code) {
  constexpr std::array<std::string_view, 15> names{"OK",
                                                   "CANCELLED",
                                                   "UNKNOWN",
                                                   "INVALID_ARGUMENT",
                                                   "DEADLINE_EXCEEDED",
                                                   "NOT_FOUND",
                                                   "ALREADY_EXISTS",
                                                   "PERMISSION_DENIED",
                                                   "RESOURCE_EXHAUSTED",
                                                   "FAILED_PRECONDITION",
                                                   "ABORTED",
                                                   "OUT_OF_RANGE",
                                                   "UNIMPLEMENTED",
                                                   "INTERNAL",
                                                   "UNAVAILABLE"};
  return names.at(code);
}

/// Runs one call, and turns what it throws into a status.
Status serve(TopologyService& topology, std::string_view method,
             const std::function<void()>& work) {
  const SteadyTime began = steady_now();
  Status status;
  try {
    work();
  } catch (const Refusal& refusal) {
    status = {static_cast<grpc::StatusCode>(refusal.code()), refusal.what()};
  } catch (const postgres::Unavailable&) {
    // The health check logs the cause, once.
    status = {grpc::UNAVAILABLE, "it cannot reach its database"};
  } catch (const std::exception& cause) {
    topology.logger.write(LogLevel::error, fmt::format("{} failed: {}", method, cause.what()));
    const auto* refused = dynamic_cast<const postgres::Refused*>(&cause);
    const bool is_read_only = refused != nullptr && refused->sqlstate() == "25006";
    status = {is_read_only ? grpc::UNAVAILABLE : grpc::INTERNAL, "the cause is in its log"};
  }
  topology.count(method, name_of(status.error_code()), steady_now() - began);
  return status;
}

void write(const KnownCell& cell, api::CellInfo& out) {
  out.set_id(cell.id);
  out.set_address(cell.address);
  out.set_session_prefix(cell.session_prefix);
  for (const auto& [least, most] : cell.sequence_ranges) {
    api::SequenceRange& range = *out.add_sequence_ranges();
    range.set_minval(least);
    range.set_maxval(most);
  }
  if (!cell.sequence_ranges.empty()) *out.mutable_sequence_range() = out.sequence_ranges(0);
}

Status list_cells(TopologyService& topology, api::GetCellsResponse& response) {
  return serve(topology, "GetCells", [&] {
    for (const KnownCell& cell : topology.options.cells) write(cell, *response.add_cells());
  });
}

class ClaimCalls final : public v1::ClaimService::Service {
 public:
  explicit ClaimCalls(TopologyService& topology) : topology_{topology} {}

  Status GetCells(Call*, const api::GetCellsRequest*, api::GetCellsResponse* response) override {
    return list_cells(topology_, *response);
  }

  Status GetRecord(Call*, const v1::GetRecordRequest* request,
                   v1::GetRecordResponse* response) override {
    return serve(topology_, "GetRecord", [&] {
      const Bucket bucket = wire::read(request->bucket());
      const std::optional<ClaimRecord> record = topology_.store.find(bucket);
      if (!record) throw Refusal{Refusal::Code::not_found, describe(bucket) + " is not claimed"};
      wire::write(*record, *response->mutable_record());
      if (const KnownCell* cell = topology_.find_cell(record->cell)) {
        write(*cell, *response->mutable_cell_info());
      }
    });
  }

  Status BeginUpdate(Call* call, const v1::BeginUpdateRequest* request,
                     v1::BeginUpdateResponse* response) override {
    return serve(topology_, "BeginUpdate", [&] {
      const std::int64_t cell = caller(*call, request->cell_id());
      Changes changes;
      for (const auto& each : request->create_records())
        changes.creates.push_back(wire::read(each));
      for (const auto& each : request->destroy_records())
        changes.destroys.push_back(wire::read(each));
      const std::string lease = topology_.store.begin(cell, std::move(changes));
      // Nobody will learn of this lease, so it need not wait for the cell's recovery.
      if (call->IsCancelled()) topology_.store.roll_back(cell, lease);
      response->set_cell_id(cell);
      response->mutable_lease_uuid()->set_value(lease);
    });
  }

  Status CommitUpdate(Call* call, const v1::CommitUpdateRequest* request,
                      v1::CommitUpdateResponse*) override {
    return serve(topology_, "CommitUpdate", [&] {
      topology_.store.commit(caller(*call, request->cell_id()), request->lease_uuid().value());
    });
  }

  Status RollbackUpdate(Call* call, const v1::RollbackUpdateRequest* request,
                        v1::RollbackUpdateResponse*) override {
    return serve(topology_, "RollbackUpdate", [&] {
      topology_.store.roll_back(caller(*call, request->cell_id()), request->lease_uuid().value());
    });
  }

  Status ListLeases(Call* call, const v1::ListLeasesRequest* request,
                    v1::ListLeasesResponse* response) override {
    return serve(topology_, "ListLeases", [&] {
      google::protobuf::StringValue cursor;
      std::optional<std::string> after;
      if (!request->next().type_url().empty()) {
        after = request->next().UnpackTo(&cursor) ? cursor.value() : "";
      }
      const LeasePage page =
          topology_.store.leases(caller(*call, request->cell_id()), after,
                                 request->limit() > 0 ? std::min(request->limit(), 1000) : 100);
      for (const OpenLease& lease : page.leases) {
        v1::LeaseRecord& record = *response->add_leases();
        record.mutable_uuid()->set_value(lease.uuid);
        wire::write(lease.created_at, *record.mutable_created_at());
        wire::write(lease.created_at, *record.mutable_updated_at());
      }
      if (!page.next) return;
      cursor.set_value(*page.next);
      response->mutable_next()->PackFrom(cursor);
    });
  }

  Status ListRecords(Call* call, const v1::ListRecordsRequest* request,
                     v1::ListRecordsResponse* response) override {
    return serve(topology_, "ListRecords", [&] {
      const RecordPage page =
          topology_.store.records(caller(*call, request->cell_id()),
                                  {request->source_type(),
                                   {request->bucket_types().begin(), request->bucket_types().end()},
                                   request->source_id_gt(),
                                   request->source_id_lte()});
      for (const ClaimRecord& record : page.records) wire::write(record, *response->add_records());
      response->set_truncated(page.truncated);
    });
  }

 private:
  /// Returns `cell` if the caller may act as it.
  std::int64_t caller(const Call& call, std::int64_t cell) const {
    std::vector<std::string> names;
    if (const auto peer = call.auth_context()) {
      for (const char* property : {GRPC_X509_CN_PROPERTY_NAME, GRPC_X509_SAN_PROPERTY_NAME}) {
        for (const grpc::string_ref& name : peer->FindPropertyValues(property)) {
          names.emplace_back(name.data(), name.size());
        }
      }
    }
    topology_.authorise(cell, names);
    return cell;
  }

  TopologyService& topology_;
};

class ClassifyCalls final : public api::ClassifyService::Service {
 public:
  explicit ClassifyCalls(TopologyService& topology) : topology_{topology} {}

  Status GetCells(Call*, const api::GetCellsRequest*, api::GetCellsResponse* response) override {
    return list_cells(topology_, *response);
  }

  Status Classify(Call*, const api::ClassifyRequest* request,
                  api::ClassifyResponse* response) override {
    return serve(topology_, "Classify", [&] {
      response->mutable_proxy()->set_address(cell_for(*request).address);
      response->set_action(api::PROXY);
    });
  }

 private:
  const KnownCell& cell_for(const api::ClassifyRequest& request) const {
    if (request.has_claim()) return topology_.owner_of(wire::read(request.claim()));
    if (request.type() == api::FIRST_CELL) return topology_.first_cell();
    if (request.type() == api::SESSION_PREFIX) return topology_.cell_with_prefix(request.value());
    if (request.type() == api::CELL_ID) return topology_.cell_with_id(request.value());
    throw Refusal{Refusal::Code::invalid, "Classify needs a claim or a type"};
  }

  TopologyService& topology_;
};

std::shared_ptr<grpc::ServerCredentials> credentials(const std::optional<Tls>& tls) {
  if (!tls) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions options{
      GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY};
  options.pem_root_certs = wire::read_pem(tls->ca, "ca");
  options.pem_key_cert_pairs.push_back(
      {wire::read_pem(tls->key, "key"), wire::read_pem(tls->certificate, "certificate")});
  return grpc::SslServerCredentials(options);
}

}  // namespace

class TopologyServer::Parts {
 public:
  explicit Parts(ServiceOptions options) : topology{std::move(options)} {
    const auto trust = credentials(topology.options.tls);
    topology.store.install();
    start_grpc(trust);
    report_health(true);
    health_.emplace("health", [this] { return check_health(); });
    telemetry::Fields fields = topology.logger.fields();
    fields.text("listen", address);
    if (const auto& metrics = topology.options.metrics) {
      http_ = http::listen(*metrics,
                           {[this] { return topology.metrics(); }, [this] { return obstacles(); }});
      fields.text("metrics", host_and_port(metrics->host, http_->port()));
    }
    topology.logger.write(LogLevel::info, "the Topology Service started", fields);
  }

  ~Parts() {
    health_.reset();
    healthy_ = false;
    grpc_->Shutdown(wall_now() + 5s);
  }

  TopologyService topology;
  std::string address;

 private:
  void start_grpc(const std::shared_ptr<grpc::ServerCredentials>& trust) {
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    const ListenAddress& listen = topology.options.listen;
    const std::string wanted =
        host_and_port(listen.host, listen.port.value_or(default_topology_port));
    int port = 0;
    grpc::ServerBuilder builder;
    builder.AddListeningPort(wanted, trust, &port);
    // Or a second server would quietly share the port.
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    builder.SetMaxReceiveMessageSize(most_message_bytes);
    // With fewer, gRPC starts and ends a thread for most calls.
    builder.SetSyncServerOption(grpc::ServerBuilder::MAX_POLLERS, 16);
    builder.RegisterService(&claims_).RegisterService(&classify_);
    grpc_ = builder.BuildAndStart();
    if (!grpc_ || port == 0) {
      throw Error{fmt::format("cannot listen on {}: the port is taken, the host is not this one{}",
                              wanted,
                              topology.options.tls ? ", or the TLS files do not match" : "")};
    }
    address = host_and_port(listen.host, static_cast<std::uint16_t>(port));
  }

  void report_health(bool healthy) {
    healthy_ = healthy;
    for (const char* service :
         {"", v1::ClaimService::service_full_name(), api::ClassifyService::service_full_name()}) {
      grpc_->GetHealthCheckService()->SetServingStatus(service, healthy);
    }
  }

  Duration check_health() {
    try {
      topology.store.open_leases();
    } catch (const std::exception& cause) {
      if (healthy_) report_health(false);
      return outage_.failed(cause.what());
    }
    outage_.succeeded();
    if (!healthy_) report_health(true);
    return 1s;
  }

  std::vector<std::string> obstacles() const {
    if (healthy_) return {};
    return {"cannot reach PostgreSQL"};
  }

  ClaimCalls claims_{topology};
  ClassifyCalls classify_{topology};
  std::atomic<bool> healthy_ = false;
  std::unique_ptr<grpc::Server> grpc_;
  telemetry::OutageLog outage_{topology.logger, "reach PostgreSQL"};
  std::optional<Repeater> health_;
  std::unique_ptr<http::Listener> http_;
};

TopologyServer::TopologyServer(ServiceOptions options)
    : parts_{std::make_unique<Parts>(std::move(options))} {}

TopologyServer::~TopologyServer() = default;

std::string TopologyServer::address() const {
  return parts_->address;
}

std::string TopologyServer::metrics() const {
  return parts_->topology.metrics();
}

}  // namespace interlock::cells
