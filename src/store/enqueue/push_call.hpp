#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <interlock/client.hpp>

#include "job/new_job.hpp"
#include "store/script_call.hpp"
#include "support/time.hpp"

namespace interlock::store {

/// A call of a script that enqueues through `push_next` in shared/push.lua.
class PushCall : public ScriptCall {
 public:
  PushCall(const redis::Script& script, const Keyspace& keyspace)
      : ScriptCall{script}, keyspace_{keyspace} {
    keys(keyspace.queues(), keyspace.duplicate_count());
  }

  void add_job(const job::NewJob& job) {
    add_claim(keyspace_, job.takes_key() ? job.key : std::nullopt);
    if (job.takes_key()) {
      const std::string& unsorted = job.key->unsorted_name;
      add(unsorted.empty() ? 0 : position_of_new(keyspace_.deduplication(unsorted)));
    }
    add(position_of(job.at ? keyspace_.schedule() : keyspace_.queue(job.queue)),
        job.at ? epoch_seconds(*job.at) : "", job.queue, job.payload);
  }

 private:
  const Keyspace& keyspace_;
};

/// `rival` is what `push_next` returned for the job.
inline Receipt receipt_for(std::string_view jid, const std::string& rival) {
  return rival.empty() ? Receipt{std::string{jid}} : Receipt{rival, Receipt::Status::duplicate};
}

}  // namespace interlock::store
