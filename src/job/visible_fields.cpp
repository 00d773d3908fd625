#include "job/visible_fields.hpp"

#include <algorithm>
#include <array>

#include "job/fields.hpp"

namespace interlock::job {
namespace {

/// The commonest come first, because each log line looks up each field.
constexpr auto known_fields = std::to_array<std::string_view>({
    field::jid,
    field::class_name,
    field::queue,
    field::retry,
    field::correlation_id,
    field::created_at,
    field::enqueued_at,
    field::tags,
    field::wrapped,
    field::dedup_strategy,
    field::dedup_ttl,
    field::rescheduled_once,
    field::postponed_for,
    field::postponed_since,
    field::retry_count,
    field::retry_queue,
    field::retry_for,
    field::dead,
    field::backtrace,
    field::bid,
    field::at,
    field::failed_at,
    field::retried_at,
    field::discarded_at,
    field::error_class,
    field::error_message,
    field::error_backtrace,
    field::interrupted_count,
    field::crash_count,
    field::crash_signal,
    field::crash_stack,
    field::deferred,
    field::deferred_by,
    field::deferred_count,
    field::resumed_at,
    field::resumed_count,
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
  // That is a plain digest of the arguments, against which a reader could test guesses.
  return name != field::dedup_key &&
         std::ranges::any_of(loggable, [&](const auto& pattern) { return matches(name, pattern); });
}

}  // namespace interlock::job
