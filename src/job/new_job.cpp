#include "job/new_job.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include <fmt/format.h>

#include <interlock/errors.hpp>

#include "job/active_job.hpp"
#include "job/fields.hpp"
#include "job/json.hpp"
#include "support/random.hpp"
#include "support/text.hpp"
#include "support/time.hpp"

namespace interlock {

Job& Job::apply(const WorkerOptions& options) {
  queue = JobQueue::of_class(options.queue);
  retry = options.retry;
  if (options.retry_queue) set(std::string{job::field::retry_queue}, *options.retry_queue);
  if (options.retry_for) set(std::string{job::field::retry_for}, to_seconds(*options.retry_for));
  if (!options.dead) set(std::string{job::field::dead}, false);
  if (const Backtrace backtrace = options.backtrace; backtrace.enabled()) {
    const std::string name{job::field::backtrace};
    backtrace.lines() ? set(name, *backtrace.lines()) : set(name, true);
  }
  if (!options.tags.empty()) set(std::string{job::field::tags}, options.tags);
  if (options.idempotent) deduplication = options.deduplication;
  if (options.active_job) active_job = true;
  return *this;
}

namespace job {
namespace {

constexpr std::array<std::string_view, 9> own_fields{
    field::class_name, field::args,           field::queue,      field::retry,      field::jid,
    field::at,         field::correlation_id, field::created_at, field::enqueued_at};

void append_value(std::string& out, std::string_view what, std::string_view json) {
  try {
    append_compact(out, json);
  } catch (const InvalidJob& cause) {
    throw InvalidJob{fmt::format("its {} is refused: {}", what, cause.what())};
  }
}

void append_retry(std::string& out, Retry retry) {
  if (!retry.is_set()) return;
  if (retry.count() && *retry.count() < 0) throw InvalidJob{"its retry count is negative"};
  begin_field<field::retry>(out);
  retry.count() ? detail::encode(out, *retry.count()) : detail::encode(out, retry.enabled());
}

void append_other_fields(std::string& out, const Job& job) {
  for (const auto& [name, value] : job.fields) {
    if (std::ranges::find(own_fields, name) != own_fields.end() ||
        (job.active_job && name == field::wrapped)) {
      throw InvalidJob{fmt::format("{} is set by the client, not through `fields`", name)};
    }
    detail::encode_string(out += ',', name);
    append_value(out += ':', "field " + in_quotes(name), value.text);
  }
}

NewJob encode_or_throw(const Job& job, Time now) {
  require_name("a class name", job.class_name);
  require_name("a queue name", job.queue);
  NewJob encoded{{}, job.jid, job.queue, job.at > now ? job.at : std::nullopt, std::nullopt};
  std::string& out = encoded.payload;
  out.reserve(std::min(job.args.size(), max_payload_bytes) + job.class_name.size() +
              job.queue.size() + 200);

  detail::encode_string(begin_field<field::class_name, '{'>(out),
                        job.active_job ? active_job_wrapper : job.class_name);
  begin_field<field::args>(out);
  const std::size_t args_start = out.size();
  append_value(out, "argument list", job.args);
  if (out[args_start] != '[') throw InvalidJob{"its argument list is not a JSON array"};

  using enum Deduplication::Strategy;
  if (job.deduplication && job.deduplication->strategy != none) {
    encoded.key = DeduplicationKey::for_job(job, std::string_view{out}.substr(args_start));
  }
  if (job.active_job) {
    const std::string wrapped = active_job_arguments(job, out.substr(args_start), now);
    // Checked again, because the wrapper nests them deeper.
    append_value(out.erase(args_start), "argument list", wrapped);
    detail::encode_string(begin_field<field::wrapped>(out), job.class_name);
  }
  if (encoded.key) {
    encoded.key->append_fields(out);
    if (encoded.at) encoded.key->ttl += *encoded.at - now;
    encoded.takes_key_later = encoded.at && !job.deduplication->including_scheduled;
  }

  detail::encode_string(begin_field<field::queue>(out), job.queue);
  append_retry(out, job.retry);
  detail::encode_string(begin_field<field::jid>(out), job.jid);
  detail::encode_string(begin_field<field::correlation_id>(out), job.correlation_id);
  append_other_fields(out, job);
  const std::size_t time_start = begin_field<field::created_at>(out).size();
  append_seconds(out, now.time_since_epoch());
  const std::size_t time_size = out.size() - time_start;
  if (!encoded.at) begin_field<field::enqueued_at>(out).append(out, time_start, time_size);
  out += '}';

  // Failures add fields, and a job that was accepted must stay readable.
  constexpr std::size_t room_to_grow = std::size_t{64} * 1024;
  if (out.size() > max_payload_bytes - room_to_grow) {
    throw InvalidJob{fmt::format("it has {} bytes, and the limit is {}", out.size(),
                                 max_payload_bytes - room_to_grow)};
  }
  constexpr std::size_t most_other_fields = max_fields - 100;
  if (job.fields.size() > most_other_fields) {
    throw InvalidJob{fmt::format("it has more than {} fields", most_other_fields)};
  }
  // Only a text with that many commas is worth reading again, to count its arguments.
  if (job.args.size() > 2 * max_arguments &&
      std::cmp_greater_equal(std::ranges::count(job.args, ','), max_arguments)) {
    Payload{}.read(out);
  }
  return encoded;
}

}  // namespace

NewJob encode(const Job& job, Time now) {
  try {
    return encode_or_throw(job, now);
  } catch (const Error& cause) {
    throw InvalidJob{fmt::format("cannot enqueue {}: {}", in_quotes(job.class_name), cause.what())};
  }
}

std::string new_jid() {
  return random_hex(jid_bytes);
}

}  // namespace job
}  // namespace interlock
