#include "cells/claim.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "support/text.hpp"

namespace interlock::cells {
namespace {

using namespace std::string_view_literals;

// In the order of their numbers, from 1.
constexpr std::array bucket_names{"routes"sv,
                                  "organization_path"sv,
                                  "redirect_routes"sv,
                                  "usernames"sv,
                                  "emails"sv,
                                  "project_ids"sv,
                                  "namespace_ids"sv,
                                  "gpg_keys"sv,
                                  "ssh_keys"sv,
                                  "user_ids"sv,
                                  "organization_ids"sv,
                                  "service_desk_custom_emails"sv,
                                  "gpg_key_fingerprints"sv,
                                  "invite_emails"sv};
constexpr std::array source_names{
    "users"sv,         "emails"sv,          "routes"sv,   "projects"sv, "namespaces"sv,
    "organizations"sv, "redirect_routes"sv, "gpg_keys"sv, "keys"sv,     "service_desk_settings"sv,
    "members"sv};
constexpr std::array subject_names{"organization"sv, "namespace"sv, "project"sv, "user"sv};

int parse_type(std::string_view text, std::span<const std::string_view> names) {
  if (const auto number = parse_number<int>(text); number > 0) return *number;
  const auto found = std::ranges::find(names, lowercase(text));
  if (found != names.end()) return static_cast<int>(found - names.begin()) + 1;
  throw ConfigError{fmt::format("expected a positive number or one of {}, not {}",
                                fmt::join(names, ", "), in_quotes(text))};
}

}  // namespace

bool ignores_case(int bucket_type) {
  constexpr std::array types{1, 2, 3, 4, 5, 12, 14};
  return std::ranges::find(types, bucket_type) != types.end();
}

int parse_bucket_type(std::string_view text) {
  return parse_type(text, bucket_names);
}

int parse_source_type(std::string_view text) {
  return parse_type(text, source_names);
}

int parse_subject_type(std::string_view text) {
  return parse_type(text, subject_names);
}

std::string bucket_name(int type) {
  if (type < 1 || type > std::ssize(bucket_names)) return std::to_string(type);
  return std::string{bucket_names[type - 1]};
}

std::string describe(const Bucket& bucket) {
  return fmt::format("{} in bucket {}", in_quotes(bucket.value), bucket_name(bucket.type));
}

std::string key_text(const Source& source) {
  if (source.id.size() == sizeof(std::int64_t)) {
    std::uint64_t bits = 0;
    for (const unsigned char byte : source.id) bits = bits << 8 | byte;
    return std::to_string(static_cast<std::int64_t>(bits));
  }
  std::string hex =
      to_hex({reinterpret_cast<const unsigned char*>(source.id.data()), source.id.size()});
  if (hex.size() == 32) {
    for (const std::size_t position : {8, 13, 18, 23}) hex.insert(position, 1, '-');
  }
  return hex;
}

std::string integer_key(std::int64_t id) {
  std::string bytes;
  for (int shift = 56; shift >= 0; shift -= 8) bytes += static_cast<char>(id >> shift);
  return bytes;
}

std::optional<std::string> uuid_key(std::string_view text) {
  std::string hex{text};
  std::erase(hex, '-');
  if (hex.size() != 32) return std::nullopt;
  std::string bytes;
  for (const char* pair = hex.data(); bytes.size() < 16; pair += 2) {
    unsigned char byte = 0;
    if (std::from_chars(pair, pair + 2, byte, 16).ptr != pair + 2) return std::nullopt;
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

}  // namespace interlock::cells
