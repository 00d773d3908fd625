#pragma once

// The claims protocol in plain types, so that only cells/grpc needs generated code.

#include <compare>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <interlock/errors.hpp>
#include <interlock/time.hpp>

namespace interlock::cells {

inline constexpr std::size_t most_value_bytes = 1024;
inline constexpr std::size_t most_message_bytes = std::size_t{10} << 20;

struct Bucket {
  int type = 0;
  std::string value;
  auto operator<=>(const Bucket&) const = default;
};

struct Subject {
  int type = 0;
  std::int64_t id = 0;
  bool operator==(const Subject&) const = default;
};

struct Source {
  int type = 0;
  /// The primary key's bytes.
  std::string id;
  auto operator<=>(const Source&) const = default;
};

struct Claim {
  Bucket bucket;
  Subject subject{};
  Source source{};
  /// An encoded `google.protobuf.Any`.
  std::optional<std::string> user_data{};

  bool operator==(const Claim&) const = default;
};

/// A claim as the service has it.
struct ClaimRecord {
  enum class Status { active = 1, creating = 2, destroying = 3 };

  std::string uuid;
  Claim claim;
  std::int64_t cell = 0;
  Status status = Status::active;
  std::optional<std::string> lease;
  Time created_at;
  Time updated_at;
};

struct Changes {
  std::vector<Claim> creates{};
  std::vector<Claim> destroys{};

  std::size_t size() const { return creates.size() + destroys.size(); }
};

struct OpenLease {
  std::string uuid;
  Time created_at;
};

struct LeasePage {
  std::vector<OpenLease> leases;
  /// Unset on the last page.
  std::optional<std::string> next;
};

struct RecordQuery {
  int source_type = 0;
  /// Empty means all.
  std::vector<int> bucket_types{};
  /// Source ids. An empty bound is open.
  std::string after{};
  std::string through{};
};

struct RecordPage {
  std::vector<ClaimRecord> records;
  bool truncated = false;
};

/// The service refused a call.
class Refusal : public Error {
 public:
  /// With gRPC's numbers.
  enum class Code { invalid = 3, not_found = 5, taken = 6, denied = 7, leased = 9 };

  Refusal(Code code, const std::string& message) : Error{message}, code_{code} {}
  Code code() const { return code_; }

 private:
  Code code_;
};

/// The Topology Service as one cell sees it. Thread-safe. Calls throw Refusal or Unreachable.
class Topology {
 public:
  virtual ~Topology() = default;

  virtual std::optional<ClaimRecord> find(const Bucket& bucket) const = 0;
  /// Returns the lease.
  virtual std::string begin(const Changes& changes) const = 0;
  virtual void commit(const std::string& lease) const = 0;
  virtual void roll_back(const std::string& lease) const = 0;
  virtual LeasePage leases(const std::optional<std::string>& page) const = 0;
  virtual RecordPage records(const RecordQuery& query) const = 0;
};

/// Whether the protocol's bucket holds paths, names or addresses, which are claimed in lower case.
bool ignores_case(int bucket_type);

// Each of these takes a name of the protocol, such as `redirect_routes`, or a positive number.
// They throw ConfigError.
int parse_bucket_type(std::string_view text);
int parse_source_type(std::string_view text);
int parse_subject_type(std::string_view text);

/// Its name, or else its number.
std::string bucket_name(int type);
/// For messages: `"toolbox" in routes`.
std::string describe(const Bucket& bucket);
/// The primary key as people write it.
std::string key_text(const Source& source);
std::string integer_key(std::int64_t id);
/// No value unless it is 32 hex digits, with or without hyphens.
std::optional<std::string> uuid_key(std::string_view text);

}  // namespace interlock::cells
