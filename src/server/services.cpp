#include "server/services.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "client/redis_sink.hpp"
#include "job/deduplication.hpp"
#include "lease/service.hpp"
#include "server/class_options.hpp"
#include "server/observe/job_metrics.hpp"
#include "server/worker_registry.hpp"
#include "store/enqueue/sorted_sets.hpp"
#include "store/shards.hpp"
#include "support/host.hpp"
#include "support/random.hpp"
#include "support/text.hpp"

namespace interlock::server {
namespace {

void note_unconfirmed(Services& services, std::int64_t jobs, std::string_view message) {
  static constexpr telemetry::Metric unconfirmed{"interlock_unconfirmed_pushes_total",
                                                 "Enqueued jobs that a replica did not confirm."};
  services.counters.add(unconfirmed, {}, static_cast<double>(jobs));
  services.logger.write(LogLevel::warn, message);
}

class CountingSink : public client::RedisSink {
 public:
  explicit CountingSink(Services& services)
      : RedisSink{services.options.redis_url,
                  std::bind_front(note_unconfirmed, std::ref(services))},
        services_{services} {}

  std::vector<Receipt> push(std::span<const Job> jobs) override {
    std::vector<Receipt> receipts = RedisSink::push(jobs);
    for (std::size_t index = 0; index < jobs.size(); ++index) {
      services_.note_enqueued(jobs[index], receipts[index]);
    }
    return receipts;
  }

 private:
  Services& services_;
};

Workers after_start_hooks(Workers workers, const ServerOptions& options) {
  for (const StartHook& hook : std::vector{registry_of(workers).start_hooks})
    hook(workers, options);
  return workers;
}

void refuse_retry_queues(const Workers& workers) {
  for (const auto& [name, worker] : registry_of(workers).definitions) {
    if (worker.options.retry_queue.value_or(worker.options.queue) == worker.options.queue) continue;
    throw ConfigError{
        fmt::format("cannot run the worker {}: {}", in_quotes(name), store::why_no_retry_queue)};
  }
}

}  // namespace

Services::Services(Workers all_workers, ServerOptions server_options)
    : workers{after_start_hooks(std::move(all_workers), server_options)},
      options{std::move(server_options)},
      identity{fmt::format("{}:{}:{}", host_name(), ::getpid(), random_hex(6))},
      logger{options.log},
      floor{static_cast<std::size_t>(options.concurrency), options.heartbeat_timeout, clock},
      queues{workers, options, [this] { floor.news().notify(); }},
      policy{workers, options, logger, health, clock},
      store{options.redis_url},
      client{make_client(registry_of(workers).client_middleware)},
      leases{lease::leases_of(
          std::make_shared<lease::Service>(options.redis_url, options.leases, policy.flags()))} {
  floor.partition(store.home().keys);
  if (!store.database.is_cluster()) return;
  refuse_retry_queues(workers);
  for (const QueueOption& queue : queues.all()) floor.partition(store.partition(queue.name).keys);
}

store::Partitions Services::partitions(store::Store& through) {
  store::Partitions all;
  for (const PartitionState* source : floor.partitions())
    all.push_back(&through.partition(source->keys));
  return all;
}

store::Partitions Services::job_partitions(store::Store& through) {
  store::Partitions all = partitions(through);
  if (through.database.is_cluster()) all.erase(all.begin());
  return all;
}

Client Services::make_client(std::vector<ClientMiddleware> middleware) {
  return Client{std::make_shared<CountingSink>(*this),
                with_class_options(workers, std::move(middleware))};
}

void Services::note_duplicate(std::string_view class_name, std::string_view queue,
                              std::string_view jid, std::string_view strategy) {
  counters.add(removed_jobs, {{"reason", "deduplicated"}});
  if (!logger.enabled(LogLevel::info)) return;
  logger.write(LogLevel::info, fmt::format("{} JID-{}: deduplicated", class_name, jid),
               logger.fields()
                   .text("class", class_name)
                   .text("queue", queue)
                   .text("jid", jid)
                   .text("job_status", "deduplicated")
                   .text("deduplication.type", strategy));
}

void Services::note_enqueued(const Job& job, const Receipt& receipt) {
  if (receipt.status == Receipt::Status::duplicate) {
    note_duplicate(job.class_name, job.queue, job.jid, job::to_string(job.deduplication->strategy));
    return;
  }
  telemetry::Labels labels = base_labels(job.queue, workers.find(job.class_name));
  labels["worker"] = job.class_name;
  labels["scheduling"] = job.at ? "delayed" : "immediate";
  counters.add(enqueued_jobs, std::move(labels));
}

void Services::note_unreadable(std::string_view queue, std::int64_t bytes, std::string_view why) {
  counters.add(dead_jobs, base_labels(queue, nullptr));
  logger.write(LogLevel::error, fmt::format("a job goes to dead as it is, because {}", why),
               logger.fields()
                   .text("queue", queue)
                   .text("job_status", "unreadable")
                   .integer("payload_bytes", bytes));
}

void Services::trim_dead(const store::Partition& partition) {
  const std::int64_t removed = store::trim_dead(partition, options.dead);
  if (removed == 0) return;
  counters.add(removed_jobs, {{"reason", "dead_limit"}}, static_cast<double>(removed));
  logger.write(LogLevel::warn,
               "removed the oldest dead jobs, which were past the dead set's limits",
               logger.fields().integer("count", removed));
}

}  // namespace interlock::server
