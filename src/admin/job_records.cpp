#include "admin/job_records.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "job/backtrace.hpp"
#include "job/fields.hpp"
#include "job/visible_fields.hpp"
#include "support/text.hpp"

namespace interlock::admin {
namespace {

constexpr const char* filtered = "[FILTERED]";

/// JSON keeps all of the value; a table has room for little.
Value brief(const Value& value) {
  constexpr std::size_t width = 60;
  const std::string_view start = first_characters(value.text(), width);
  return start.size() < value.text().size() ? value.shown_as(std::string{start} + "...") : value;
}

Value arguments_of(const Invocation& invocation, const job::Payload& payload, Arguments arguments) {
  if (arguments == Arguments::revealed)
    return RawJson{fmt::format("[{}]", fmt::join(payload.arguments(), ","))};
  const WorkerOptions* options = invocation.options_for(payload.class_name());
  return RawJson{job::filtered_arguments(
      payload, options != nullptr ? options->loggable_arguments : std::vector<std::size_t>{})};
}

/// Nothing tells its arguments from the rest, so all of it is hidden.
Value unreadable(const FoundJob& job, Arguments arguments) {
  const bool is_shown = arguments == Arguments::revealed && !job.location;
  return is_shown ? Value{job.payload} : Value{fmt::format("{} bytes", job.size())};
}

const char* time_name(JobSet set) {
  if (set == JobSet::dead) return "died_at";
  if (set == JobSet::busy) return "started_at";
  return as_sorted_set(set) ? "due_at" : "enqueued_at";
}

const char* place_name(JobSet set) {
  return set == JobSet::busy ? "process" : "lot";
}

/// The name of a parked queue may end in a plain digest of an argument.
std::string place_of(const FoundJob& job, Arguments arguments) {
  const std::size_t digest = job.set == JobSet::parked ? job.place.find('#') : std::string::npos;
  if (digest == std::string::npos || arguments == Arguments::revealed) return job.place;
  return job.place.substr(0, digest) + filtered;
}

Value field_value(const job::Payload& payload, const job::Member& field) {
  if (field.name == job::field::error_backtrace) return job::backtrace_of(payload);
  const auto time = field.name.ends_with("_at") ? payload.time(field.name) : std::nullopt;
  if (time) return *time;
  if (field.json.starts_with('"')) return job::unescape(field.json);
  return RawJson{std::string{field.json}};
}

}  // namespace

bool shows_field(const Invocation& invocation, std::string_view name, Arguments arguments) {
  return arguments == Arguments::revealed ||
         job::is_visible_field(name, invocation.server_options().log.loggable_fields);
}

Record job_row(const Invocation& invocation, const FoundJob& job, Arguments arguments) {
  const auto parsed = job::Payload::try_parse(job.payload);
  // It has no fields, so each of them reads as missing.
  const job::Payload nothing;
  const job::Payload& payload = parsed ? *parsed : nothing;
  const bool has_own_time = job.at || job.set == JobSet::busy;
  Record row{{"jid", brief(payload.string(job::field::jid))},
             {"class", parsed ? brief(payload.class_name()) : Value{}.shown_as("(unreadable)")},
             {"queue", brief(job.queue.empty() ? payload.string(job::field::queue) : job.queue)},
             {time_name(job.set), has_own_time ? job.at : payload.time(job::field::enqueued_at)},
             {"args", parsed ? brief(arguments_of(invocation, payload, arguments)) : Value{}},
             {"retry_count", payload.count(job::field::retry_count)},
             {"error_class", brief(payload.string(job::field::error_class))},
             {"error_message", brief(payload.string(job::field::error_message))},
             {"deferred_by", brief(payload.string(job::field::deferred_by))},
             {"unreadable", parsed ? Value{} : brief(unreadable(job, arguments))}};
  if (!job.place.empty()) row.emplace_back(place_name(job.set), place_of(job, arguments));
  return row;
}

Record job_details(const Invocation& invocation, const FoundJob& job, const job::Payload& payload,
                   Arguments arguments) {
  constexpr std::size_t most_fields = 1000;
  Record record{{"jid", payload.jid()},
                {"class", payload.class_name()},
                {"args", arguments_of(invocation, payload, arguments)},
                {"set", to_string(job.set)},
                {"queue", job.queue.empty() ? payload.queue() : job.queue}};
  if (job.at) record.emplace_back(time_name(job.set), job.at);
  if (!job.place.empty()) record.emplace_back(place_name(job.set), place_of(job, arguments));
  const Record own = record;
  const std::span<const job::Member> fields = payload.fields();
  for (const job::Member& field : fields.first(std::min(fields.size(), most_fields))) {
    if (std::ranges::find(own, field.name, &Record::value_type::first) == own.end()) {
      record.emplace_back(field.name, shows_field(invocation, field.name, arguments)
                                          ? field_value(payload, field)
                                          : Value{filtered});
    }
  }
  if (fields.size() > most_fields)
    record.emplace_back("fields_left_out", fields.size() - most_fields);
  return record;
}

}  // namespace interlock::admin
