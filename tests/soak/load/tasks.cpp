#include <algorithm>
#include <cmath>
#include <utility>

#include <fmt/format.h>

#include <interlock/leases.hpp>

#include "server/worker_registry.hpp"
#include "soak/load/load.hpp"
#include "support/waiting.hpp"

namespace interlock::soak {
namespace {

using namespace std::chrono_literals;
using Answer = Push::Answer;

/// Jobs that are in the journal, with an unknown answer, before they are sent.
class Parcel {
 public:
  explicit Parcel(Journal& journal) : journal_{journal} {}

  void add(JobId id, Kind kind) {
    const SteadyTime now = steady_now();
    const Job& job = jobs_.emplace_back(job_of(journal_.seed, id, kind));
    journal_.pushes[id] = {.sent = now,
                           .digest = digest_of(job.args, job.fields.at(foreign_field).text),
                           .kind = kind};
    ids_.push_back(id);
  }

  void send(const Client& client) {
    try {
      const std::vector<Receipt> receipts = client.enqueue_bulk(take_jobs());
      for (std::size_t index = 0; const Receipt& receipt : receipts) {
        const Answer taken = receipt.confirmed ? Answer::confirmed : Answer::unconfirmed;
        record(ids_[index++], receipt ? taken : Answer::duplicate);
      }
    } catch (const RedisError& cause) {
      const bool none_is_in = ids_.size() == 1 || std::string_view{cause.what()}.find(
                                                      "first 0 are") != std::string::npos;
      record_all(none_is_in ? Answer::refused : Answer::unknown);
    } catch (const OutcomeUnknown&) {
      record_all(Answer::unknown);
    }
  }

  std::vector<Job> take_jobs() { return std::move(jobs_); }
  void record_all(Answer answer) {
    for (const JobId id : ids_) record(id, answer);
  }

 private:
  void record(JobId id, Answer answer) {
    journal_.pushes[id].answered = steady_now();
    std::atomic_ref{journal_.pushes[id].answer} = answer;
    if (answer == Answer::confirmed) ++journal_.accepted_jobs;
  }

  Journal& journal_;
  std::vector<Job> jobs_;
  std::vector<JobId> ids_;
};

/// Returns the first of them.
JobId draw_ids(Journal& journal, JobId count) {
  return static_cast<JobId>(journal.pushes.add(count).data() - journal.pushes.all().data());
}

/// Sends the jobs that have come due since `last`, but does not make up for an outage.
Duration produce(Journal& journal, const Client& client, SteadyTime& last) {
  const SteadyTime now = steady_now();
  const Duration elapsed = std::min<Duration>(now - std::exchange(last, now), 250ms);
  const auto count = static_cast<JobId>(std::ceil(journal.jobs_per_second * to_seconds(elapsed)));
  const JobId first = draw_ids(journal, count);
  // Plain jobs take another way into Redis than a mixture does.
  Parcel plain{journal};
  Parcel mixed{journal};
  for (JobId id = first; id < first + count; ++id) {
    const Kind kind = kind_of(journal.seed, id);
    (kind == Kind::plain ? plain : mixed).add(id, kind);
  }
  plain.send(client);
  mixed.send(client);
  return 30ms;
}

/// One transaction with sales to sync and jobs for the outbox. One in five is rolled back.
Duration sell(Journal& journal, postgres::Connection& database, Random& random) {
  constexpr JobId count = 5;
  postgres::Transaction transaction{database};
  database.query(
      "WITH sold AS (INSERT INTO sales SELECT FROM generate_series(1, $1) RETURNING id) "
      "INSERT INTO sale_events SELECT id FROM sold",
      count);
  const JobId first = draw_ids(journal, count);
  Parcel parcel{journal};
  for (JobId id = first; id < first + count; ++id) parcel.add(id, Kind::outboxed);
  postgres::outbox(database).enqueue_bulk(parcel.take_jobs());
  const bool commits = below(5, random) > 0;
  if (commits) transaction.commit();
  parcel.record_all(commits ? Answer::confirmed : Answer::refused);
  return up_to(300ms, random);
}

/// Holds one of a few leases for a moment. It renews some, and leaves some to lapse.
Duration contend(const Self& self, const Leases& leases, Random& random) {
  const auto key = static_cast<int>(below(2, random));
  std::optional<Lease> lease = leases.obtain(fmt::format("soak:{}", key), 600ms);
  if (!lease) return up_to(50ms, random);
  Hold& hold = self.journal.holds.add(
      {key, self.id, lease->fencing_token(), steady_now(), lease->deadline()});
  do {
    std::this_thread::sleep_for(up_to(80ms, random));
    if (!lease->renew()) return 0s;
    hold.end = lease->deadline();
  } while (below(2, random) == 0);
  if (below(20, random) == 0) return 0s;
  hold.end = std::min(hold.end, steady_now());
  lease->cancel();
  return up_to(50ms, random);
}

}  // namespace

void add_tasks(Workers& workers, const Self& self, const cells::Cell& cell) {
  const auto add = [&](const char* activity, auto step) {
    std::seed_seq seed{self.journal.seed, std::uint64_t{self.id},
                       registry_of(workers).tasks.size()};
    workers.add_task({activity, [&self, step = std::move(step),
                                 random = Random{seed}](const TaskContext& server) mutable {
                        return self.journal.load_has_ended ? Duration{1s} : step(server, random);
                      }});
  };
  const postgres::Pool pool{self.addresses.database};
  const Leases leases{self.addresses.redis, {.new_redis_url = self.addresses.lease_redis}};

  add("produce jobs", [&self, last = SteadyTime{}](const TaskContext& server, Random&) mutable {
    return produce(self.journal, server.client, last);
  });
  add("sell", [&self, pool](const TaskContext&, Random& random) {
    return sell(self.journal, *pool.take(), random);
  });
  add("hold leases", [&self, leases](const TaskContext&, Random& random) {
    return contend(self, leases, random);
  });
  add("change the forge", [cell, pool](const TaskContext&, Random& random) {
    return change_forge(cell, pool, random);
  });
}

}  // namespace interlock::soak
