// How a job comes by the options that its class has on this server.

#include "server/class_options.hpp"

#include <array>

#include "server/worker_registry.hpp"

namespace interlock {
namespace {

/// Those that `Job::apply` may set.
constexpr std::array<std::string_view, 5> option_fields{"retry_queue", "retry_for", "dead",
                                                        "backtrace", "tags"};

/// The options of one job, as the parties to it have them.
struct Merge {
  /// Whether the job should take its class's configured value of what `read` gives: the caller has
  /// left it alone, and it does not stem from code that the file has nothing to say against.
  bool yields(const auto& read) const {
    if (!compiled) return read(job) == read(Job{}) || read(job) == read(declared);
    return read(configured) != read(declared) && read(job) == read(*compiled);
  }

  const Job& job;
  const Job& declared;
  const Job& configured;
  /// What `make_job<W>` made of it.
  std::optional<Job> compiled;
};

void take_options(Job& job, const Job& declared, const Job& configured) {
  job.options_source.is_configured = true;
  Merge merge{job, declared, configured, std::nullopt};
  if (job.options_source.compiled != nullptr)
    merge.compiled.emplace().apply(*job.options_source.compiled);

  if (!job.queue.is_chosen() && merge.yields([](const Job& each) { return each.queue; })) {
    job.queue = configured.queue;
  }
  if (merge.yields([](const Job& each) { return std::pair{each.retry.is_set(), each.retry}; })) {
    job.retry = configured.retry;
  }
  if (merge.yields([](const Job& each) { return each.deduplication; })) {
    job.deduplication = configured.deduplication;
  }
  if (merge.yields([](const Job& each) { return each.active_job; })) {
    job.active_job = configured.active_job;
  }
  for (const std::string_view name : option_fields) {
    const auto field = [&](const Job& each) {
      const auto found = each.fields.find(name);
      return found == each.fields.end() ? std::nullopt : std::optional{found->second};
    };
    if (!merge.yields(field)) continue;
    job.fields.erase(std::string{name});
    if (auto value = field(configured)) job.fields.emplace(name, std::move(*value));
  }
}

}  // namespace

void Workers::apply_options(Job& job) const {
  if (job.options_source.is_configured) return;
  const auto& reconfigured = state().reconfigured;
  if (const auto found = reconfigured.find(job.class_name); found != reconfigured.end()) {
    take_options(job, found->second.declared, found->second.configured);
  } else if (job.options_source.compiled == nullptr) {
    if (const WorkerDefinition* worker = find(job.class_name)) {
      const Job declared = Job{}.apply(worker->options);
      take_options(job, declared, declared);
    }
  }
}

std::vector<ClientMiddleware> server::with_class_options(const Workers& workers,
                                                         std::vector<ClientMiddleware> middleware) {
  middleware.insert(middleware.begin(), [&workers](Job& job) {
    workers.apply_options(job);
    return true;
  });
  return middleware;
}

}  // namespace interlock
