#pragma once

// Between the protocol's messages and the plain types.

#include <string>

#include <topology/claims.pb.h>

#include "cells/claim.hpp"

namespace interlock::cells::wire {

namespace api = gitlab::cells::topology_service;
namespace v1 = api::claims::v1;

void write(const Bucket& bucket, v1::Bucket& out);
void write(const Claim& claim, v1::Metadata& out);
void write(const ClaimRecord& record, v1::Record& out);
void write(Time time, google::protobuf::Timestamp& out);

Bucket read(const v1::Bucket& bucket);
Claim read(const v1::Metadata& metadata);
ClaimRecord read(const v1::Record& record);
Time read(const google::protobuf::Timestamp& time);
/// Throws Refusal if no field is set.
Bucket read(const api::types::v1::Claim& claim);

/// Throws ConfigError, which calls the file `what`.
std::string read_pem(const std::string& path, std::string_view what);

}  // namespace interlock::cells::wire
