// Moves committed jobs from the outbox to Redis. A row stays locked while its job is pushed and is
// deleted once the replicas have it, so relays share the work, and a crash or a failover can repeat
// a job but never lose one.

#include <array>
#include <atomic>
#include <exception>

#include <fmt/format.h>
#include <libpq-fe.h>

#include "postgres/blocked_queues.hpp"
#include "postgres/outbox.hpp"
#include "support/text.hpp"
#include "support/waiting.hpp"

namespace interlock::postgres {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t most_rows = 2000;
/// A batch ends with the row that passes this. It is in memory several times over.
constexpr std::size_t most_bytes = std::size_t{2} << 20;
constexpr Duration longest_sweep = 250ms;
/// A push that fails sooner than this holds nothing up, so it is simply tried again.
constexpr Duration slow_failure = 250ms;
constexpr Duration recheck_interval = 100ms;

// Statistics say little about a table that is empty one moment and long the next. A relay that
// freezes loses its session, and with it the rows that it has locked.
constexpr const char* session_setup =
    "SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off; "
    "SET default_transaction_isolation = 'read committed'; "
    "SET idle_in_transaction_session_timeout = '60s'; SET lock_timeout = '2s'; "
    "LISTEN interlock_outbox";

struct Counts {
  std::atomic<std::int64_t> relayed = 0;
  std::atomic<bool> installed = false;
};

/// The locked rows of one transaction, on their way to Redis.
class RelayBatch {
 public:
  RelayBatch(Connection& database, const TaskContext& server, BlockedQueues& blocked)
      : database_{database}, server_{server}, blocked_{blocked} {}

  /// Deletes the rows that it has sent, and returns how many. A failure is kept for later, so that
  /// those deletions can be committed first.
  std::size_t send(const Result& rows) {
    std::map<std::string_view, std::vector<Row>> by_queue;
    for (const Row row : rows) by_queue[row.view(2)].push_back(row);
    for (const auto& [queue, group] : by_queue) {
      const SteadyTime start = steady_now();
      try {
        push(group);
      } catch (const Error& cause) {
        failure_ = std::current_exception();
        const bool was_slow = steady_now() - start >= slow_failure;
        if (was_slow) blocked_.add(queue);
        if (was_slow || dynamic_cast<const RedisUnavailable*>(&cause) != nullptr) break;
      }
    }
    if (!sent_.empty()) {
      database_.prepared("DELETE FROM interlock_outbox WHERE ctid = ANY ($1::tid[])", sent_);
    }
    return sent_.size();
  }

  void throw_any_failure() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  static std::string_view place_of(const Row& row) { return row.view(job_column_count); }

  void push(std::span<const Row> rows) {
    try {
      std::vector<Job> jobs;
      jobs.reserve(rows.size());
      for (const Row& row : rows) jobs.push_back(job_from(row));
      const std::vector<Receipt> receipts = server_.client.enqueue_bulk(std::move(jobs));
      for (std::size_t index = 0; const Row& row : rows) {
        receipts[index++].confirmed ? sent_.push_back(place_of(row)) : blocked_.add(row.view(2));
      }
    } catch (const InvalidJob& cause) {
      isolate(rows, cause);
    } catch (const RedisError& cause) {
      // Any other refusal, such as for lack of memory, is not the job's fault.
      if (std::string_view{cause.what()}.find("WRONGTYPE") == std::string_view::npos) throw;
      isolate(rows, cause);
    }
  }

  void isolate(std::span<const Row> rows, const Error& cause) {
    if (rows.size() > 1) {
      push(rows.first(rows.size() / 2));
      push(rows.subspan(rows.size() / 2));
      return;
    }
    database_.query(
        "WITH moved AS (DELETE FROM interlock_outbox WHERE ctid = $1::tid RETURNING *) "
        "INSERT INTO interlock_outbox_parked SELECT *, $2 FROM moved",
        place_of(rows.front()), printable(cause.what()));
    server_.log(fmt::format("parked job {} of the outbox: {}", in_quotes(rows.front().view(3)),
                            cause.what()),
                LogLevel::error);
  }

  Connection& database_;
  const TaskContext& server_;
  BlockedQueues& blocked_;
  std::vector<std::string_view> sent_;
  std::exception_ptr failure_;
};

class Relay {
 public:
  Relay(RelayOptions options, std::shared_ptr<Counts> counts,
        std::shared_ptr<BlockedQueues> blocked)
      : options_{std::move(options)}, counts_{std::move(counts)}, blocked_{std::move(blocked)} {}

  Duration operator()(const TaskContext& server) {
    try {
      if (!database_ && !connect(server)) return options_.poll;
      const bool from_start = after_ == 0;
      const std::vector<std::string> left_out = blocked_->queues();
      if (!relay_some(server, left_out) && from_start) {
        await_news(server.stop, left_out.empty() ? options_.poll : recheck_interval);
      }
      return 0s;
    } catch (const Unavailable&) {
      database_.reset();
      throw;
    }
  }

 private:
  bool connect(const TaskContext& server) {
    auto database = std::make_shared<Connection>(options_.database_url);
    if (installed_version(*database, outbox_schema()) == 0) {
      if (!std::exchange(said_missing_, true)) {
        server.log(fmt::format("there is no outbox at {} to relay until `interlock outbox install`",
                               database->describe()),
                   LogLevel::info);
      }
      return false;
    }
    // A newer schema is accepted, so that a rolling upgrade does not stop the old servers' relays.
    if (installed_version(*database, outbox_schema()) < outbox_schema().version()) {
      require_installed(*database, outbox_schema());
    }
    database->script(session_setup);
    // There a row may hold any bytes. Unconverted, it is parked instead of failing every read.
    if (database->query("SHOW server_encoding")[0].view(0) == "SQL_ASCII") {
      database->script("SET client_encoding = 'SQL_ASCII'");
    }
    server.log("relaying the outbox at " + database->describe(), LogLevel::info);
    counts_->installed = true;
    database_ = std::move(database);
    stop_ = std::make_shared<Wakeup>();
    return true;
  }

  /// Returns whether more rows may be waiting.
  bool relay_some(const TaskContext& server, const std::vector<std::string>& left_out) {
    static const std::string take = fmt::format(
        "SELECT {}, place, id, through FROM (SELECT *, sum(bytes) OVER (ORDER BY id ROWS UNBOUNDED "
        "PRECEDING) AS through FROM (SELECT ctid AS place, * FROM interlock_outbox WHERE id > $1 "
        "AND queue <> ALL ($2::text[]) ORDER BY id LIMIT {} FOR UPDATE SKIP LOCKED) AS locked) AS "
        "sized "
        "WHERE through - bytes < {}",
        job_columns, most_rows, most_bytes);
    forget_news();
    if (after_ == 0) sweep_began_ = steady_now();
    Transaction transaction{*database_};
    const Result rows = database_->prepared(take, std::exchange(after_, 0), left_out);
    RelayBatch batch{*database_, server, *blocked_};
    const std::size_t sent = batch.send(rows);
    transaction.commit();
    counts_->relayed += static_cast<std::int64_t>(sent);

    const bool full = !rows.empty() && note_position(rows, sent < rows.size());
    batch.throw_any_failure();
    return full || sent < rows.size();
  }

  /// Going on from the last id skips the dead index entries before it. Ids commit out of order,
  /// so every sweep is short, and the next one starts from the beginning. It goes past rows that
  /// Redis refused, though, or enough of them would keep it from all others.
  bool note_position(const Result& rows, bool some_refused) {
    const Row last = rows[rows.size() - 1];
    const bool full = rows.size() == most_rows ||
                      std::cmp_greater_equal(last.integer(job_column_count + 2), most_bytes);
    if (full && (some_refused || steady_now() - sweep_began_ < longest_sweep)) {
      after_ = last.integer(job_column_count + 1);
    }
    return full;
  }

  /// Returns whether there was any.
  bool forget_news() {
    bool any = false;
    for (; PGnotify* news = PQnotifies(database_->native()); any = true) PQfreemem(news);
    return any;
  }

  void await_news(const std::stop_token& stop, Duration patience) {
    if (forget_news()) return;
    const std::stop_callback wake{stop, [this] { stop_->notify(); }};
    std::array<pollfd, 2> sources{
        {{PQsocket(database_->native()), POLLIN, 0}, {stop_->descriptor(), POLLIN, 0}}};
    poll_until(sources, steady_now() + patience);
    // If the connection has broken, the next statement says so.
    PQconsumeInput(database_->native());
  }

  RelayOptions options_;
  std::shared_ptr<Counts> counts_;
  std::shared_ptr<BlockedQueues> blocked_;
  // Pointers, because each server copies the relay before its first step.
  std::shared_ptr<Connection> database_;
  std::shared_ptr<Wakeup> stop_;
  bool said_missing_ = false;
  std::int64_t after_ = 0;
  SteadyTime sweep_began_;
};

std::vector<Sample> backlog_samples(Connection& database) {
  const OutboxStatus status = outbox_status(database);
  return {{"interlock_outbox_waiting_jobs",
           "Committed jobs that are not in Redis yet.",
           {},
           static_cast<double>(status.waiting)},
          {"interlock_outbox_oldest_job_seconds",
           "How long the oldest of them has waited.",
           {},
           to_seconds(status.oldest_age.value_or(0s))},
          {"interlock_outbox_parked_jobs",
           "Jobs that Redis can never take.",
           {},
           static_cast<double>(status.parked)}};
}

}  // namespace

void add_relay(Workers& workers, const RelayOptions& options) {
  if (options.poll < 10ms || options.poll > 1h) {
    throw ConfigError{"the outbox's poll interval must be from 10ms to 1h"};
  }
  const auto counts = std::make_shared<Counts>();
  const auto blocked = std::make_shared<BlockedQueues>();
  workers.on_start(
      [blocked](Workers&, const ServerOptions& server) { blocked->use(server.redis_url); });
  workers.add_task({"relay the outbox", Relay{options, counts, blocked}});
  workers.add_task({"relay every queue of the outbox", [blocked](const TaskContext&) {
                      blocked->review();
                      return recheck_interval;
                    }});
  workers.add_metrics([counts] {
    return std::vector<Sample>{{"interlock_outbox_relayed_jobs_total",
                                "Jobs that this process moved from the outbox to Redis.",
                                {},
                                static_cast<double>(counts->relayed)}};
  });
  workers.add_metrics(
      [counts, pool = Pool{options.database_url, 1, "SET statement_timeout = '2s'"}] {
        return counts->installed ? backlog_samples(*pool.take()) : std::vector<Sample>{};
      });
}

}  // namespace interlock::postgres
