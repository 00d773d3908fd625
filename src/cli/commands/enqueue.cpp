#include <iostream>

#include <fmt/format.h>

#include <interlock/client.hpp>

#include "cli/commands/commands.hpp"
#include "cli/session.hpp"
#include "job/new_job.hpp"
#include "server/worker_registry.hpp"
#include "store/clock.hpp"
#include "support/host.hpp"
#include "support/text.hpp"

namespace interlock::cli {
namespace {

std::string read_arguments(const std::string& given) {
  if (given != "-") return given;
  std::string json(max_payload_bytes + 1, '\0');
  json.resize(std::cin.read(json.data(), std::ssize(json)).gcount());
  return json;
}

Job job_from(const Session& session) {
  Job job = session.configuration().job_for(*session.text("CLASS"));
  job.args = read_arguments(session.text("ARGS_JSON").value_or("[]"));
  if (const auto queue = session.text("--queue")) job.queue = *queue;
  if (session.has("--active-job")) job.active_job = true;
  // A command worker's children inherit its id, as a compiled worker's do.
  job.correlation_id = environment_variable("INTERLOCK_CORRELATION_ID").value_or("");
  try {
    job::encode(job, wall_now());
  } catch (const InvalidJob& cause) {
    throw ConfigError{cause.what()};
  }
  return job;
}

void enqueue(Session& session) {
  Job job = job_from(session);
  if (const auto delay = session.duration("--in")) {
    job.at = store::redis_now(session.store().partition(job.queue)) + *delay;
  }
  const Receipt receipt =
      Client{session.redis_url(), registry_of(session.workers()).client_middleware}.enqueue(job);
  if (receipt.status == Receipt::Status::held_back) throw Error{"middleware held the job back"};
  if (!receipt) session.note("an equal job is already waiting or running; this is its jid");
  session.answer(Record{{"jid", receipt.jid},
                        {"status", receipt ? "enqueued" : "duplicate"},
                        {"class", job.class_name},
                        {"queue", job.queue},
                        {"at", job.at}},
                 printable(receipt.jid));
}

}  // namespace

std::vector<Command> enqueue_commands() {
  return {{"enqueue",
           "Enqueue one job and print its jid",
           {{"CLASS", "A worker here, or a class elsewhere", Parameter::Kind::required},
            {"ARGS_JSON", "A JSON array, or - for standard input (default: [])"},
            {"-q,--queue NAME", "Instead of the class's own"},
            {"--in DURATION", "Run it later"},
            {"--active-job", "The class is one of Rails's ActiveJob"}},
           {"enqueue Chaos::SleepWorker '[5]'",
            R"(enqueue MailJob '[42, "welcome"]' --queue mail --in 5m)"},
           with_session(enqueue)}};
}

}  // namespace interlock::cli
