#include "job/visible_fields.hpp"

#include <algorithm>
#include <array>

namespace interlock::job {
namespace {

/// The commonest come first, because each log line looks up each field.
constexpr auto known_fields = std::to_array<std::string_view>({
    "jid",
    "class",
    "queue",
    "retry",
    "correlation_id",
    "created_at",
    "enqueued_at",
    "tags",
    "wrapped",
    "dedup_strategy",
    "dedup_ttl",
    "rescheduled_once",
    "postponed_for",
    "postponed_since",
    "retry_count",
    "retry_queue",
    "retry_for",
    "dead",
    "backtrace",
    "bid",
    "at",
    "failed_at",
    "retried_at",
    "discarded_at",
    "error_class",
    "error_message",
    "error_backtrace",
    "interrupted_count",
    "isolated",
    "deferred",
    "deferred_by",
    "deferred_count",
    "resumed_at",
    "resumed_count",
});

bool matches(std::string_view name, std::string_view pattern) {
  return pattern.ends_with('*') ? name.starts_with(pattern.substr(0, pattern.size() - 1))
                                : name == pattern;
}

}  // namespace

bool is_visible_field(std::string_view name, std::span<const std::string> loggable) {
  if (name.starts_with("meta.") || std::ranges::find(known_fields, name) != known_fields.end()) {
    return true;
  }
  return name != deduplication_field &&
         std::ranges::any_of(loggable, [&](const auto& pattern) { return matches(name, pattern); });
}

}  // namespace interlock::job
