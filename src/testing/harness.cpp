#include <algorithm>
#include <deque>
#include <mutex>

#include <interlock/testing.hpp>

#include "client/prepare.hpp"
#include "flags/cache.hpp"
#include "job/new_job.hpp"
#include "lease/protocol.hpp"
#include "server/class_options.hpp"
#include "server/execute/job_context.hpp"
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

class Harness::State {
 public:
  explicit State(Workers all_workers) : workers{std::move(all_workers)} {}

  /// A run with stand-ins for a server's connections.
  class Run final : public server::JobContext {
   public:
    explicit Run(Harness::State& state) : JobContext{state.stop, state.logger, 0}, state_{state} {}

    const Client& client() const override { return state_.client; }
    const Flags& flags() const override { return state_.flags; }
    const Leases& leases() const override { return state_.leases; }
    void interrupt() override { state_.stop.request_stop(); }

    /// No value if it made way at a checkpoint.
    std::optional<Outcome> execute(std::string_view queue);

   private:
    std::optional<std::string> read_cursor() override { return cursor_; }
    void write_cursor(std::string_view json) override { cursor_ = json; }
    bool should_yield(Duration /*budget*/) const override { return state_.always_yields; }

    Harness::State& state_;
    std::optional<std::string> cursor_;
  };

  Workers workers;
  std::shared_ptr<Recorder> recorder = std::make_shared<Recorder>();
  std::shared_ptr<flags::Cache> flag_values = std::make_shared<flags::Cache>();
  std::stop_source stop;
  bool always_yields = false;
  std::string log;
  telemetry::Logger logger{
      {.level = LogLevel::debug, .sink = [this](std::string_view lines) { log += lines; }}};
  const Client client{recorder,
                      server::with_class_options(workers, registry_of(workers).client_middleware)};
  const Flags flags = flags::flags_of(flag_values);
  const Leases leases = leases_in_memory();
};

std::optional<Outcome> Harness::State::Run::execute(std::string_view queue) {
  const Workers& all = state_.workers;
  const WorkerDefinition* worker = all.find(class_name());
  if (worker == nullptr) throw unknown_class();
  begin(queue, worker);
  const Current current{*this};
  const auto release = [](Run* run) { run->release_attachments(); };
  const std::unique_ptr<Run, decltype(release)> at_the_end{this};
  try {
    std::optional<Outcome> outcome = call_run_hooks(all);
    if (!outcome) outcome = perform(registry_of(all).server_middleware);
    if (was_cut_short(*outcome)) return yielded() ? std::nullopt : outcome;
    return outcome->kind == Outcome::Kind::returned ? Outcome::done() : outcome;
  } catch (const std::exception& error) {
    if (!was_cut_short(error) || !yielded()) throw;
    return std::nullopt;
  }
}

Harness::Harness(Workers workers) : state_{std::make_unique<State>(std::move(workers))} {}
Harness::~Harness() = default;

const Client& Harness::client() const {
  return state_->client;
}

const Leases& Harness::leases() const {
  return state_->leases;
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
  // Each job has its own token, and `request_stop` reaches it until the job ends.
  const auto renew = [](std::stop_source* stop) { *stop = std::stop_source{}; };
  const std::unique_ptr<std::stop_source, decltype(renew)> at_the_end{&state_->stop};
  State::Run run{*state_};
  run.fields.read(encoded.payload);
  for (;;) {
    if (std::optional<Outcome> outcome = run.execute(job.queue)) return std::move(*outcome);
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
