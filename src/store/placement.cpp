#include "store/placement.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <interlock/errors.hpp>

#include "job/fields.hpp"
#include "store/inspect/queues.hpp"
#include "store/shards.hpp"
#include "support/text.hpp"

namespace interlock::store {

std::span<const std::string> queues_in(const Partition& partition,
                                       std::span<const std::string> queues) {
  return partition.keys.is_whole() ? queues : std::span{&partition.keys.only_queue(), 1};
}

const std::string& implied_queue(const Partition& partition) {
  return partition.keys.only_queue();
}

bool may_hold_jobs(Store& store, const std::string& queue) {
  return !has_shards(store) || std::ranges::binary_search(queue_names(store), queue);
}

bool has_shards(Store& store) {
  return store.database.is_cluster();
}

void require_reachable_retry_queue(Store& store, const Job& job) {
  const auto retry_queue = job.fields.find(job::field::retry_queue);
  if (retry_queue != job.fields.end() && retry_queue->second.text != json_string(job.queue) &&
      has_shards(store)) {
    throw InvalidJob{
        fmt::format("cannot enqueue {}: {}", in_quotes(job.class_name), why_no_retry_queue)};
  }
}

// WAIT says nothing after a command that has changed nothing.
void require_confirmed_writes(Store& store, const std::string& queue) {
  for (const Partition* partition : partitions_of(store, queue)) {
    const redis::Command write{"SET", partition->keys.probe(), "", "PX", 1};
    const redis::Answer answer = store.database.send({.commands = {&write, 1}, .confirm = true});
    // Any other refusal is quick, and a push may fare better.
    if (redis::is_passing_refusal(answer.replies.front())) {
      redis::throw_if_refused(write, answer.replies.front());
    }
    if (!answer.confirmed) {
      throw RedisError{
          fmt::format("the replicas of the queue {} do not confirm writes", in_quotes(queue))};
    }
  }
}

}  // namespace interlock::store
