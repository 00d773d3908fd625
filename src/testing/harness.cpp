#include <algorithm>
#include <deque>
#include <mutex>

#include <interlock/testing.hpp>

#include "client/prepare.hpp"
#include "flags/cache.hpp"
#include "job/new_job.hpp"
#include "lease/protocol.hpp"
#include "server/class_options.hpp"
#include "server/execute/attempt.hpp"
#include "server/worker_registry.hpp"
#include "support/time.hpp"
#include "testing/memory_store.hpp"

namespace interlock::testing {
namespace {

std::string compact(std::string_view json) {
  std::string text;
  job::append_compact(text, json);
  return text;
}

class Recorder : public JobSink {
 public:
  std::vector<Receipt> push(std::span<const Job> pushed) override {
    std::vector<Receipt> receipts;
    for (const Job& job : pushed)
      receipts.push_back({std::string{job::encode(job, wall_now()).jid}});
    const std::lock_guard lock{mutex};
    jobs.insert(jobs.end(), pushed.begin(), pushed.end());
    return receipts;
  }

  std::mutex mutex;
  std::deque<Job> jobs;
};

Leases leases_in_memory() {
  struct Parts {
    MemoryStore store;
    lease::Protocol protocol{{.old_store = store}};
  };
  const auto parts = std::make_shared<Parts>();
  return detail::Access::make<Leases>(std::shared_ptr<lease::Protocol>{parts, &parts->protocol});
}

}  // namespace

class Harness::State final : public server::Surroundings {
 public:
  explicit State(Workers all_workers) : workers{std::move(all_workers)} {}

  const Client& client() const override { return client_; }
  const Flags& flags() const override { return flags_; }
  const Leases& leases() const override { return leases_; }
  std::optional<std::string> load_cursor(std::string_view /*jid*/) override { return cursor; }
  void save_cursor(std::string_view /*jid*/, std::string_view json) override { cursor = json; }
  bool should_yield(Duration /*budget*/) const override { return always_yields; }
  void interrupt() override { stop.request_stop(); }

  Workers workers;
  std::shared_ptr<Recorder> recorder = std::make_shared<Recorder>();
  std::shared_ptr<flags::Cache> flag_values = std::make_shared<flags::Cache>();
  std::stop_source stop;
  std::optional<std::string> cursor;
  bool always_yields = false;
  std::string log;
  telemetry::Logger logger{
      {.level = LogLevel::debug, .sink = [this](std::string_view lines) { log += lines; }}};

 private:
  Client client_{recorder,
                 server::with_class_options(workers, registry_of(workers).client_middleware)};
  Flags flags_ = flags::flags_of(flag_values);
  Leases leases_ = leases_in_memory();
};

Harness::Harness(Workers workers) : state_{std::make_unique<State>(std::move(workers))} {}
Harness::~Harness() = default;

const Client& Harness::client() const {
  return state_->client();
}

const Leases& Harness::leases() const {
  return state_->leases();
}

Workers& Harness::workers() {
  return state_->workers;
}

std::vector<Job> Harness::enqueued() const {
  const std::lock_guard lock{state_->recorder->mutex};
  return {state_->recorder->jobs.begin(), state_->recorder->jobs.end()};
}

std::vector<Job> Harness::enqueued(std::string_view class_name) const {
  std::vector<Job> jobs = enqueued();
  std::erase_if(jobs, [&](const Job& job) { return job.class_name != class_name; });
  return jobs;
}

bool Harness::has_enqueued(const Job& job) const {
  return std::ranges::any_of(enqueued(job.class_name), [&](const Job& waiting) {
    return compact(waiting.args) == compact(job.args);
  });
}

void Harness::clear() {
  const std::lock_guard lock{state_->recorder->mutex};
  state_->recorder->jobs.clear();
}

Outcome Harness::perform(Job job) {
  client::prepare({&job, 1}, {});
  const job::NewJob encoded = job::encode(job, wall_now());
  const job::Payload payload{encoded.payload};
  server::JobLog log{state_->logger, 0};
  // Each job has its own token, and `request_stop` reaches it until the job ends.
  const auto renew = [](std::stop_source* stop) { *stop = std::stop_source{}; };
  const std::unique_ptr<std::stop_source, decltype(renew)> at_the_end{&state_->stop};
  state_->cursor.reset();
  for (;;) {
    server::Execution execution{payload,      job.queue, workers().find(payload.class_name()),
                                state_->stop, *state_,   log};
    try {
      Outcome outcome = execution.perform(registry_of(workers()).server_middleware);
      // As on a server, a worker that swallowed the exception from its checkpoint has not finished.
      if (outcome.kind == Outcome::Kind::returned && execution.yielded()) continue;
      if (outcome.kind == Outcome::Kind::returned && !execution.may_have_stopped()) {
        outcome = Outcome::done();
      }
      return outcome;
    } catch (const Interrupted&) {
      if (!execution.yielded()) throw;
    }
  }
}

std::size_t Harness::drain() {
  Recorder& recorder = *state_->recorder;
  for (std::size_t count = 0;; ++count) {
    std::unique_lock lock{recorder.mutex};
    if (recorder.jobs.empty()) return count;
    Job job = std::move(recorder.jobs.front());
    recorder.jobs.pop_front();
    lock.unlock();
    perform(std::move(job));
  }
}

void Harness::set_flag(std::string_view name, bool enabled) {
  flags::FlagSet flags = *state_->flag_values->get();
  flags[std::string{name}] = {.name = std::string{name}, .boolean = enabled};
  state_->flag_values->replace(std::move(flags));
}

void Harness::request_stop() {
  state_->stop.request_stop();
}

void Harness::yield_at_every_checkpoint() {
  state_->always_yields = true;
}

std::string Harness::log() const {
  state_->logger.flush();
  return state_->log;
}

}  // namespace interlock::testing
