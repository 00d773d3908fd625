// Writing a file of jobs.

#include <algorithm>
#include <map>

#include <fmt/format.h>

#include <interlock/errors.hpp>

#include "admin/transfer.hpp"
#include "job/json.hpp"
#include "store/inspect/traces.hpp"
#include "support/spelling.hpp"
#include "support/text.hpp"

namespace interlock::admin {
namespace {

using TracesByJob = std::map<const FoundJob*, store::Traces>;

TracesByJob traces_of(Store& store, std::span<const FoundJob> page) {
  std::map<const store::Partition*, std::vector<const FoundJob*>> shares;
  for (const FoundJob& job : page) {
    shares[job.partition != nullptr ? job.partition : &store.home()].push_back(&job);
  }
  TracesByJob all;
  for (const auto& [partition, share] : shares) {
    std::vector<std::string_view> payloads(share.size());
    std::ranges::transform(share, payloads.begin(),
                           [](const FoundJob* job) -> std::string_view { return job->payload; });
    for (auto& [position, traces] : store::read_traces(*partition, payloads)) {
      all[share[position]] = std::move(traces);
    }
  }
  return all;
}

std::string hex_of(std::string_view bytes) {
  return to_hex({reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size()});
}

class Writer {
 public:
  explicit Writer(std::ostream& out) : out_{out} {}

  std::int64_t count() const { return written_; }

  void add(const FoundJob& job, const store::Traces* traces) {
    if (job.location) return add_oversized(job, *job.location);
    begin_line(job);
    if (job::is_utf8(job.payload)) {
      add_field("payload", job.payload);
    } else {
      add_field("payload_hex", hex_of(job.payload));
    }
    if (traces != nullptr) add_traces(*traces);
    end_line();
  }

  void flush() {
    if (!(out_ << text_ << std::flush)) {
      throw Error{fmt::format("cannot write the export after {}", count_of(written_, "job"))};
    }
    text_.clear();
    written_ = lines_;
  }

 private:
  void add_field(std::string_view name, std::string_view value) {
    append_json_string(((text_ += ",\"") += name) += "\":", value);
  }

  void begin_line(const FoundJob& job) {
    append_json_string(text_ += R"({"set":)", to_string(job.set));
    if (!job.queue.empty()) add_field("queue", job.queue);
    if (!job.score.empty()) add_field("score", job.score);
  }

  void end_line() {
    text_ += "}\n";
    ++lines_;
  }

  void add_traces(const store::Traces& traces) {
    if (!traces.key_value.empty() && traces.key_milliseconds > 0) {
      add_field("dedup_value", traces.key_value);
      add_field("dedup_ms", std::to_string(traces.key_milliseconds));
    }
    if (traces.cursor.empty()) return;
    std::string object;
    for (const auto& [name, value] : traces.cursor) {
      object += (object.empty() ? "{" : ",") + json_string(name) + ':' + json_string(value);
    }
    add_field("cursor", object + '}');
  }

  void add_oversized(const FoundJob& job, const store::Location& location) {
    const store::OversizedJob whole{*job.partition, job.payload, location};
    if (!whole.exists()) return;
    bool is_text = true;
    whole.for_each_part([&](std::string_view part) { is_text = is_text && job::is_utf8(part); });
    begin_line(job);
    text_ += is_text ? R"(,"payload":")" : R"(,"payload_hex":")";
    whole.for_each_part([&](std::string_view part) {
      const std::string quoted = json_string(is_text ? part : hex_of(part));
      text_.append(quoted, 1, quoted.size() - 2);
      flush();
    });
    text_ += '"';
    end_line();
  }

  std::ostream& out_;
  std::string text_;
  std::int64_t lines_ = 0;
  std::int64_t written_ = 0;
};

}  // namespace

std::int64_t export_jobs(Store& store, const JobFilter& filter, std::ostream& out) {
  Writer writer{out};
  for_each_page(store, filter, [&](std::span<FoundJob> page) {
    const TracesByJob traces = traces_of(store, page);
    for (const FoundJob& job : page) {
      const auto own = traces.find(&job);
      writer.add(job, own != traces.end() ? &own->second : nullptr);
    }
    writer.flush();
    return true;
  });
  return writer.count();
}

}  // namespace interlock::admin
