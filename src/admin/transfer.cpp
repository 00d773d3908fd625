#include "admin/transfer.hpp"

#include <array>
#include <cmath>
#include <map>
#include <ranges>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <interlock/errors.hpp>
#include <interlock/job.hpp>

#include "job/payload.hpp"
#include "store/editing.hpp"
#include "store/page_size.hpp"
#include "support/spelling.hpp"
#include "support/text.hpp"

namespace interlock::admin {
namespace {

using store::Restoration;

/// Escaping can make a payload several times as long.
constexpr std::size_t longest_line = 8 * max_payload_bytes;
/// Of an exported line, with room for some that a user has added.
constexpr std::size_t most_fields = 64;

void append_line(std::string& out, const FoundJob& job) {
  append_json_string(out += R"({"set":)", to_string(job.set));
  if (!job.queue.empty()) append_json_string(out += R"(,"queue":)", job.queue);
  if (!job.score.empty()) append_json_string(out += R"(,"score":)", job.score);
  if (job::is_utf8(job.payload)) {
    append_json_string(out += R"(,"payload":)", job.payload);
  } else {
    const auto* bytes = reinterpret_cast<const unsigned char*>(job.payload.data());
    append_json_string(out += R"(,"payload_hex":)", to_hex({bytes, job.payload.size()}));
  }
  out += "}\n";
}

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
using Record = std::map<std::string, std::string, std::less<>>;

Restoration from_record(Record record) {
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
  Record record;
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
  if (job::find(fields, "args") || !job::find(fields, "set")) {
    return {.payload = line, .queue = std::string{job::Payload{line}.queue()}};
  }
  Record record;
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

}  // namespace

std::int64_t export_jobs(Store& store, const JobFilter& filter, std::ostream& out) {
  std::int64_t count = 0;
  for_each_page(store, filter, [&](std::span<FoundJob> page) {
    std::string lines;
    for (const FoundJob& job : page) append_line(lines, job);
    if (!(out << lines << std::flush)) {
      throw Error{fmt::format("cannot write the export after {}", count_of(count, "job"))};
    }
    count += std::ssize(page);
    return true;
  });
  return count;
}

std::int64_t check_import(std::istream& in) {
  std::int64_t count = 0;
  for_each_job(in, [&](const Restoration&) { ++count; });
  return count;
}

std::int64_t import_jobs(Store& store, const Author& author, const std::string& source,
                         std::istream& in) {
  return audited(store, author.entry("jobs import", source), [&](const Tally& tally) {
    store::Router router{store};
    std::vector<Restoration> page;
    std::int64_t bytes = 0;
    const auto send = [&] {
      store::restore(router, page);
      tally(std::ssize(page));
      page.clear();
      bytes = 0;
    };
    for_each_job(in, [&](Restoration job) {
      bytes += std::ssize(page.emplace_back(std::move(job)).payload);
      if (std::ssize(page) == store::PageSize::most_jobs || bytes >= store::PageSize::most_bytes)
        send();
    });
    send();
  });
}

}  // namespace interlock::admin
