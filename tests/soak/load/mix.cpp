// Which jobs make up the load.

#include <fmt/format.h>

#include "soak/load/load.hpp"

namespace interlock::soak {
namespace {

using namespace std::chrono_literals;

/// In each 10,000 jobs. The rest are plain, and the outbox has a producer of its own.
constexpr std::array<std::pair<Kind, std::uint64_t>, 11> shares{{{Kind::slow, 20},
                                                                 {Kind::failing, 50},
                                                                 {Kind::dying, 10},
                                                                 {Kind::abandoned, 10},
                                                                 {Kind::scheduled, 50},
                                                                 {Kind::resumable, 20},
                                                                 {Kind::unique, 50},
                                                                 {Kind::limited, 50},
                                                                 {Kind::pausable, 50},
                                                                 {Kind::droppable, 30},
                                                                 {Kind::writer, 10}}};

/// JSON that a decoder and an encoder would not give back as it was.
constexpr std::array<std::string_view, 10> odd_values{
    "12345678901234567890123",
    "1.10",
    "-0.0",
    "1E+2",
    "[]",
    R"({"b":{},"a":[null],"b":2})",
    R"("\u00e9é\/\ud83d\ude00")",
    R"("\"\\\t\u007f'%s")",
    R"("  two , spaces  ")",
    R"({"jid":"inner","retry_count":7,"args":[]})"};

std::uint64_t draw(std::uint64_t seed, JobId id, std::string_view purpose) {
  const std::array<std::uint64_t, 2> words{seed, id};
  return digest_of({reinterpret_cast<const char*>(words.data()), sizeof words}, purpose);
}

}  // namespace

Kind kind_of(std::uint64_t seed, JobId id) {
  std::uint64_t point = draw(seed, id, "kind") % 10'000;
  for (const auto& [kind, share] : shares) {
    if (point < share) return kind;
    point -= share;
  }
  return Kind::plain;
}

WorkerOptions options_of(Kind kind) {
  WorkerOptions options{.queue = kind == Kind::plain ? "hot" : "mixed",
                        .retry = 1000,
                        .backoff = [](int, const std::exception&) { return 300ms; }};
  if (kind == Kind::dying) options.retry = 1;
  if (kind == Kind::abandoned) options.retry = false;
  if (kind == Kind::resumable) options.time_budget = 1ms;
  if (kind == Kind::limited) options.limit.concurrency = concurrency_limit;
  options.idempotent = kind == Kind::unique;
  options.writes_to_clickhouse = kind == Kind::writer;
  return options;
}

Job job_of(std::uint64_t seed, JobId id, Kind kind) {
  const auto odd = [&](std::string_view purpose) {
    return odd_values.at(draw(seed, id, purpose) / 10'000 % odd_values.size());
  };
  Job job{.class_name = std::string{class_of(kind)},
          .args = kind == Kind::unique ? fmt::format("[{}]", id / unique_group_size)
                                       : fmt::format("[{},{}]", id, odd("argument")),
          .jid = jid_of(id),
          .fields = {{foreign_field, RawJson{std::string{odd("the foreign field")}}}}};
  job.apply(options_of(kind));
  if (kind == Kind::plain && id / 128 % 4 == 0) job.queue = "warm";
  if (kind == Kind::scheduled) job.at = wall_now() + schedule_delay;
  return job;
}

}  // namespace interlock::soak
