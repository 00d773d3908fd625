// Reading a file of jobs, and putting them back.

#include <array>
#include <cmath>
#include <map>
#include <ranges>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <interlock/errors.hpp>
#include <interlock/job.hpp>

#include "admin/transfer.hpp"
#include "job/payload.hpp"
#include "store/enqueue/import.hpp"
#include "store/inspect/page_size.hpp"
#include "support/digest.hpp"
#include "support/spelling.hpp"
#include "support/text.hpp"

namespace interlock::admin {
namespace {

using store::Restoration;

/// Escaping can make a payload several times as long.
constexpr std::size_t longest_line = 8 * max_payload_bytes;
/// Of an exported line, with room for some that a user has added.
constexpr std::size_t most_fields = 64;

std::string from_hex(std::string_view hex) {
  std::string bytes;
  for (; !hex.empty(); hex.remove_prefix(2)) {
    unsigned char byte = 0;
    if (hex.size() < 2 ||
        std::from_chars(hex.begin(), hex.begin() + 2, byte, 16).ptr != hex.begin() + 2) {
      throw Error{"its payload_hex is not hexadecimal"};
    }
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

/// The fields of a line from `jobs export`, which are all text.
using ExportedLine = std::map<std::string, std::string, std::less<>>;

store::Traces traces_in(ExportedLine& record) {
  store::Traces traces;
  if (record.contains("dedup_value")) {
    constexpr std::int64_t most_milliseconds = std::int64_t{1} << 52;
    traces.key_value = record["dedup_value"];
    traces.key_milliseconds = parse_number<std::int64_t>(record["dedup_ms"]).value_or(0);
    if (traces.key_milliseconds <= 0 || traces.key_milliseconds > most_milliseconds) {
      throw Error{"its dedup_ms is not a number of milliseconds"};
    }
  }
  if (!record.contains("cursor")) return traces;
  for (const auto& [name, json] : job::split_object(record["cursor"])) {
    if (!json.starts_with('"')) throw Error{"its cursor has a field that is not text"};
    traces.cursor[job::unescape(fmt::format("\"{}\"", name))] = job::unescape(json);
  }
  return traces;
}

Restoration from_record(ExportedLine record) {
  const auto text = [&](std::string_view name) -> std::string& {
    if (const auto field = record.find(name); field != record.end()) return field->second;
    throw Error{
        fmt::format("it is neither a job nor a line from `jobs export`, which has {:?}", name)};
  };
  Restoration job{
      record.contains("payload_hex") ? from_hex(text("payload_hex")) : std::move(text("payload")),
      as_sorted_set(parse_job_set(text("set")))};
  if (!job.set) {
    job.queue = text("queue");
  } else if (const auto score = parse_number<double>(text("score")); score && !std::isnan(*score)) {
    job.score = text("score");
  } else {
    throw Error{"its score is not a number"};
  }
  job.traces = traces_in(record);
  return job;
}

/// Only an exported job can be longer than a payload, so anything else is refused at its first
/// sign.
Restoration from_long_line(const std::string& line) {
  using Event = nlohmann::json::parse_event_t;
  const auto too_long = [&] {
    return Error{
        fmt::format("it has {} bytes, and a job's limit is {}", line.size(), max_payload_bytes)};
  };
  ExportedLine record;
  std::string name;
  std::size_t field_count = 0;
  const auto keep_text = [&](int depth, Event event, nlohmann::json& value) {
    if (event == Event::array_start || (event == Event::object_start && depth > 0))
      throw too_long();
    if (event == Event::key) {
      if (++field_count > most_fields) throw too_long();
      name = value;
    } else if (event == Event::value && value.is_string()) {
      record[name] = std::move(value.get_ref<std::string&>());
    }
    return true;
  };
  if (!nlohmann::json::parse(line, keep_text, false).is_object()) throw too_long();
  return from_record(std::move(record));
}

std::vector<job::Member> fields_of(std::string_view line) {
  try {
    return job::split_object(line);
  } catch (const InvalidJob& cause) {
    throw Error{fmt::format("{}; the file must have one job on each line", cause.what())};
  }
}

Restoration from_short_line(const std::string& line) {
  const std::vector<job::Member> fields = fields_of(line);
  if (job::find(fields, job::field::args) || !job::find(fields, "set")) {
    return {.payload = line, .queue = std::string{job::Payload{line}.queue()}};
  }
  ExportedLine record;
  for (const auto& [name, json] : fields | std::views::take(most_fields)) {
    if (json.starts_with('"')) record[std::string{name}] = job::unescape(json);
  }
  return from_record(std::move(record));
}

Restoration from_line(const std::string& line) {
  Restoration job = line.size() > max_payload_bytes ? from_long_line(line) : from_short_line(line);
  if (!job.set) require_name("its queue", job.queue);
  return job;
}

/// Like std::getline, but it stops reading a line that is too long.
bool read_line(std::istream& in, std::string& line) {
  line.clear();
  for (std::array<char, 4096> chunk{}; line.size() <= longest_line; in.clear()) {
    in.getline(chunk.data(), chunk.size());
    if (in.bad()) throw Error{"it cannot be read"};
    line.append(chunk.data(), in.gcount() - (in.good() ? 1 : 0));
    if (in.good() || in.eof()) return in.good() || !line.empty();
  }
  throw Error{"it is longer than 128 MiB"};
}

void for_each_job(std::istream& in, const std::function<void(Restoration)>& visit) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  std::string line;
  for (std::int64_t number = 1;; ++number) {
    Restoration job;
    try {
      if (!read_line(in, line)) return;
      if (line.starts_with(byte_order_mark)) line.erase(0, byte_order_mark.size());
      line.erase(line.find_last_not_of(" \t\r") + 1);
      if (line.empty()) continue;
      job = from_line(line);
    } catch (const Error& cause) {
      throw ConfigError{fmt::format("cannot import line {}: {}", number, cause.what())};
    }
    visit(std::move(job));
  }
}

void for_each_page_of(std::istream& in,
                      const std::function<void(std::span<const Restoration>)>& visit) {
  std::vector<Restoration> page;
  std::int64_t bytes = 0;
  for_each_job(in, [&](Restoration job) {
    bytes += std::ssize(page.emplace_back(std::move(job)).payload);
    if (std::ssize(page) < store::PageSize::most_jobs && bytes < store::PageSize::most_bytes)
      return;
    visit(std::exchange(page, {}));
    bytes = 0;
  });
  if (!page.empty()) visit(page);
}

}  // namespace

ImportFile check_import(std::istream& in) {
  ImportFile file;
  // Each digest covers the one before it and the next jobs.
  std::string text;
  for_each_job(in, [&](const Restoration& job) {
    ++file.jobs;
    fmt::format_to(std::back_inserter(text), "{} {} {} {}\n",
                   job.set ? static_cast<int>(*job.set) : -1, job.score, job.payload.size(),
                   job.queue);
    text += job.payload;
    if (std::ssize(text) >= store::PageSize::most_bytes) text = sha256_hex(text);
  });
  file.digest = sha256_hex(text);
  return file;
}

Imported import_jobs(Store& store, const Author& author, const ImportFile& file, std::istream& in,
                     const ImportOptions& options) {
  if (file.jobs == 0) return {};
  store::Import import{store, file.digest, options.again};
  if (import.is_finished()) {
    throw Error{fmt::format(
        "{} of {} went into this Redis less than a day ago, so nothing was added; to import the "
        "file once more, add --again",
        count_of(file.jobs, "job"), options.source)};
  }
  Imported imported{.before = import.added_before()};
  const auto add_all = [&](const Tally& tally) {
    for_each_page_of(in, [&](std::span<const Restoration> page) {
      if (options.stop.stop_requested()) throw Error{"it was interrupted"};
      const std::int64_t added = import.add(page);
      imported.now += added;
      tally(added);
    });
  };
  try {
    audited(store, author.entry("jobs import", options.source), add_all);
  } catch (const Error& cause) {
    throw Error{
        fmt::format("{}. Imported {} of {}{}; the same command goes on from there, and adds "
                    "none twice",
                    cause.what(), imported.before + imported.now, count_of(file.jobs, "job"),
                    options.stop.stop_requested() ? "" : " for certain")};
  }
  try {
    import.finish();
  } catch (const Error&) {
    // ignored: every job is in, and a rerun finds that out too.
  }
  return imported;
}

}  // namespace interlock::admin
