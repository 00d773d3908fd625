#include <algorithm>

#include "soak/load/load.hpp"
#include "support/text.hpp"

namespace interlock::soak {
namespace {

using namespace std::chrono_literals;
using Result = Run::Result;

struct Planned : Error {
  Planned() : Error{"this job is meant to fail"} {}
};

Outcome work(Kind kind, JobId id, Context& job, const clickhouse::Client& warehouse) {
  switch (kind) {
    case Kind::slow:
      job.sleep_for(id % 400 * 1ms);
      break;
    case Kind::failing:
      if (job.attempt() <= 2) throw Planned{};
      break;
    case Kind::dying:
      throw Planned{};
    case Kind::abandoned:
      if (id % 2 == 0) throw Planned{};
      return Outcome::discard("it is meant to be");
    case Kind::resumable:
      if (job.cursor<int>()) break;
      job.sleep_for(2ms);
      job.checkpoint(1);
      break;
    case Kind::limited:
      job.sleep_for(id % 15 * 1ms);
      break;
    case Kind::writer:
      // Some outlast a registration.
      job.sleep_for(id % 40 == 0 ? 2500ms : id % 300 * 1ms);
      warehouse.execute(
          {"INSERT INTO visits SELECT {id:UInt32}", {{"id", id}}, {{"async_insert", "0"}}});
      break;
    default:
      break;
  }
  return Outcome::done();
}

/// What the documentation says of the exception that is being handled.
Result result_of_throwing(Kind kind, Context& job) {
  try {
    throw;
  } catch (const Interrupted&) {
    return Result::interrupted;
  } catch (const Error&) {
    if (job.stop_requested()) return Result::interrupted;
    if (kind == Kind::abandoned) return Result::discarded;
    return kind == Kind::dying && job.attempt() > 1 ? Result::dead : Result::failed;
  }
}

Run& begin_run(Context& job, const Self& self) {
  const SteadyTime now = steady_now();
  const auto queue = std::ranges::find(load_queues, job.queue()) - load_queues.begin();
  self.mailbox().last_start.at(queue) = now;
  return self.journal.runs.add(
      {.job = id_in(job.jid()).value(),
       .process = self.id,
       .attempt = static_cast<std::uint16_t>(job.attempt()),
       .begin = now,
       .digest = digest_of(job.field("args").value(), job.field(foreign_field).value_or(""))});
}

void end_run(Run& run, Result result) {
  run.end = steady_now();
  std::atomic_ref{run.result} = result;
}

}  // namespace

void add_workers(Workers& workers, const Self& self) {
  const clickhouse::Client warehouse{self.addresses.clickhouse};
  for (int number = 0; number <= static_cast<int>(Kind::outboxed); ++number) {
    const auto kind = static_cast<Kind>(number);
    workers.add({std::string{class_of(kind)}, options_of(kind), [=, &self](Context& job) {
                   Run& run = begin_run(job, self);
                   try {
                     Outcome outcome = work(kind, run.job, job, warehouse);
                     end_run(run, kind == Kind::abandoned ? Result::discarded : Result::done);
                     return outcome;
                   } catch (...) {
                     end_run(run, result_of_throwing(kind, job));
                     throw;
                   }
                 }});
  }

  workers.add({"Tick", {.queue = "mixed"}, [&self](Context& job) {
                 const double time = parse_number<double>(job.arguments()[0]).value();
                 self.journal.ticks.add(
                     {static_cast<std::int64_t>(time), digest_of(job.jid()), steady_now()});
                 return Outcome::done();
               }});
  workers.add_cron({.name = "tick",
                    .cron = "* * * * * *",
                    .job = {.class_name = "Tick", .queue = "mixed"},
                    .date_as_argument = true});
}

}  // namespace interlock::soak
