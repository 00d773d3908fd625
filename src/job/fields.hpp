#pragma once

// The names of a payload's top-level fields. docs/storage.md says what each one holds.

#include <array>
#include <string>
#include <string_view>

namespace interlock::job::field {

// Sidekiq's.
inline constexpr std::string_view class_name = "class";
inline constexpr std::string_view args = "args";
inline constexpr std::string_view queue = "queue";
inline constexpr std::string_view jid = "jid";
inline constexpr std::string_view retry = "retry";
inline constexpr std::string_view retry_count = "retry_count";
inline constexpr std::string_view retry_queue = "retry_queue";
inline constexpr std::string_view retry_for = "retry_for";
inline constexpr std::string_view dead = "dead";
inline constexpr std::string_view backtrace = "backtrace";
inline constexpr std::string_view tags = "tags";
inline constexpr std::string_view wrapped = "wrapped";
inline constexpr std::string_view bid = "bid";
inline constexpr std::string_view at = "at";
inline constexpr std::string_view created_at = "created_at";
inline constexpr std::string_view enqueued_at = "enqueued_at";
inline constexpr std::string_view failed_at = "failed_at";
inline constexpr std::string_view retried_at = "retried_at";
inline constexpr std::string_view discarded_at = "discarded_at";
inline constexpr std::string_view error_class = "error_class";
inline constexpr std::string_view error_message = "error_message";
inline constexpr std::string_view error_backtrace = "error_backtrace";

// Interlock's.
inline constexpr std::string_view correlation_id = "correlation_id";
inline constexpr std::string_view dedup_key = "dedup_key";
inline constexpr std::string_view dedup_strategy = "dedup_strategy";
inline constexpr std::string_view dedup_ttl = "dedup_ttl";
inline constexpr std::string_view rescheduled_once = "rescheduled_once";
inline constexpr std::string_view postponed_for = "postponed_for";
inline constexpr std::string_view postponed_since = "postponed_since";
inline constexpr std::string_view interrupted_count = "interrupted_count";
inline constexpr std::string_view crash_count = "crash_count";
inline constexpr std::string_view crash_signal = "crash_signal";
inline constexpr std::string_view crash_stack = "crash_stack";
inline constexpr std::string_view deferred = "deferred";
inline constexpr std::string_view deferred_by = "deferred_by";
inline constexpr std::string_view deferred_count = "deferred_count";
inline constexpr std::string_view resumed_at = "resumed_at";
inline constexpr std::string_view resumed_count = "resumed_count";

}  // namespace interlock::job::field

namespace interlock::job {

/// Appends `,"NAME":` to a payload that is being written, as one piece.
template <const std::string_view& name, char separator = ','>
std::string& begin_field(std::string& payload) {
  static constexpr auto text = [] {
    std::array<char, name.size() + 4> all{separator, '"'};
    name.copy(&all[2], name.size());
    all[all.size() - 2] = '"';
    all.back() = ':';
    return all;
  }();
  return payload.append(text.data(), text.size());
}

}  // namespace interlock::job
