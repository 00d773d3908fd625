#include "cells/grpc/wire.hpp"

#include <fstream>
#include <sstream>

#include <fmt/format.h>

#include "support/text.hpp"

namespace interlock::cells::wire {

void write(const Bucket& bucket, v1::Bucket& out) {
  out.set_type(static_cast<v1::Bucket::Type>(bucket.type));
  out.set_value(bucket.value);
}

void write(const Claim& claim, v1::Metadata& out) {
  write(claim.bucket, *out.mutable_bucket());
  out.mutable_subject()->set_type(static_cast<v1::Subject::Type>(claim.subject.type));
  out.mutable_subject()->set_id(claim.subject.id);
  out.mutable_source()->set_type(static_cast<v1::Source::Type>(claim.source.type));
  out.mutable_source()->set_rails_primary_key_id(claim.source.id);
  if (claim.user_data) out.mutable_user_data()->ParseFromString(*claim.user_data);
}

void write(const ClaimRecord& record, v1::Record& out) {
  out.mutable_uuid()->set_value(record.uuid);
  write(record.claim, *out.mutable_metadata());
  out.set_cell_id(record.cell);
  out.set_status(static_cast<v1::Record::Status>(record.status));
  if (record.lease) out.mutable_lease_uuid()->set_value(*record.lease);
  write(record.created_at, *out.mutable_created_at());
  write(record.updated_at, *out.mutable_updated_at());
}

void write(Time time, google::protobuf::Timestamp& out) {
  const auto exact = std::chrono::round<std::chrono::microseconds>(time.time_since_epoch());
  const auto seconds = std::chrono::floor<std::chrono::seconds>(exact);
  out.set_seconds(seconds.count());
  out.set_nanos(static_cast<std::int32_t>(Duration{exact - seconds}.count()));
}

Bucket read(const v1::Bucket& bucket) {
  return {bucket.type(), bucket.value()};
}

Claim read(const v1::Metadata& metadata) {
  return {read(metadata.bucket()),
          {metadata.subject().type(), metadata.subject().id()},
          {metadata.source().type(), metadata.source().rails_primary_key_id()},
          metadata.has_user_data() ? std::optional{metadata.user_data().SerializeAsString()}
                                   : std::nullopt};
}

ClaimRecord read(const v1::Record& record) {
  return {record.uuid().value(),
          read(record.metadata()),
          record.cell_id(),
          static_cast<ClaimRecord::Status>(record.status()),
          record.has_lease_uuid() ? std::optional{record.lease_uuid().value()} : std::nullopt,
          read(record.created_at()),
          read(record.updated_at())};
}

Time read(const google::protobuf::Timestamp& time) {
  return Time{std::chrono::seconds{time.seconds()} + Duration{time.nanos()}};
}

Bucket read(const api::types::v1::Claim& claim) {
  const int type = claim.claim_case();
  const auto* field = claim.GetDescriptor()->FindFieldByNumber(type);
  if (field == nullptr) throw Refusal{Refusal::Code::invalid, "the claim is empty"};
  const auto& fields = *claim.GetReflection();
  const bool is_id = field->type() == google::protobuf::FieldDescriptor::TYPE_INT64;
  return {type,
          is_id ? std::to_string(fields.GetInt64(claim, field)) : fields.GetString(claim, field)};
}

std::string read_pem(const std::string& path, std::string_view what) {
  std::ostringstream text;
  text << std::ifstream{path}.rdbuf();
  if (text.view().find("-----BEGIN ") == std::string_view::npos) {
    // The path is not shown if it may be the key itself.
    const bool is_path = path.find("-----") == std::string::npos;
    throw ConfigError{fmt::format("the TLS {} {}is not a readable PEM file", what,
                                  is_path ? in_quotes(path) + ' ' : "")};
  }
  return text.str();
}

}  // namespace interlock::cells::wire
