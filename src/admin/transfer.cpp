#include "admin/transfer.hpp"

#include <array>
#include <cmath>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <interlock/errors.hpp>
#include <interlock/job.hpp>

#include "job/payload.hpp"
#include "store/browsing.hpp"
#include "store/editing.hpp"
#include "support/spelling.hpp"
#include "support/text.hpp"

namespace interlock::admin {
namespace {

using store::Restoration;

/// Escaping can make a payload several times as long.
constexpr std::size_t longest_line = 8 * max_payload_bytes;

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

Restoration from_record(const std::string& line) {
  const auto shallow = [](int depth, auto, auto&) {
    if (depth > max_payload_depth) throw Error{"it is nested too deeply"};
    return true;
  };
  const auto record = nlohmann::json::parse(line, shallow, false);
  const auto text = [&](const char* name) -> const std::string& {
    if (record.contains(name) && record[name].is_string())
      return record[name].get_ref<const std::string&>();
    throw Error{
        fmt::format("it is neither a job nor a line from `jobs export`, which has {:?}", name)};
  };
  if (record.is_discarded()) throw Error{"it is not JSON; the file must have one job on each line"};

  Restoration job{record.contains("payload_hex") ? from_hex(text("payload_hex")) : text("payload"),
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

Restoration from_line(const std::string& line) {
  const auto bare = job::Payload::try_parse(line);
  Restoration job =
      bare ? Restoration{.payload = line, .queue = std::string{bare->queue()}} : from_record(line);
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
