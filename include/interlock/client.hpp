#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include <interlock/errors.hpp>
#include <interlock/job.hpp>

namespace interlock {

/// What became of a job that was handed to a client.
struct Receipt {
  enum class Status {
    enqueued,
    /// An equal job is already waiting or running, and `jid` is that job's.
    duplicate,
    /// Client middleware returned false.
    held_back,
  };

  std::string jid;
  Status status = Status::enqueued;
  /// False if the job is in Redis but a replica did not confirm it, so a failover may lose it.
  bool confirmed = true;

  explicit operator bool() const { return status == Status::enqueued; }
};

/// Where a client puts its jobs, if not straight into Redis; the outbox is one. It must be safe to
/// call from several threads.
class JobSink {
 public:
  virtual ~JobSink() = default;
  /// Each job has its `jid` and correlation id. Returns one receipt for each.
  virtual std::vector<Receipt> push(std::span<const Job> jobs) = 0;
  virtual std::int64_t unconfirmed_pushes() const { return 0; }
  /// The time by the clock that decides when a job of that queue is due.
  virtual Time now(std::string_view /*queue*/) { return std::chrono::system_clock::now(); }
};

/// Enqueues jobs. It is thread-safe, and concurrent calls share round trips. Copies share one
/// connection, which opens on first use and reopens when it breaks.
///
/// A call throws InvalidJob or RedisError if the job was not enqueued, and OutcomeUnknown if it
/// may have been. It never sends a job twice.
class Client {
 public:
  explicit Client(std::string_view redis_url, std::vector<ClientMiddleware> middleware = {});
  explicit Client(std::shared_ptr<JobSink> sink, std::vector<ClientMiddleware> middleware = {});

  template <Worker W, class... Arguments>
  Receipt enqueue(const Arguments&... arguments) const {
    return enqueue(make_job<W>(arguments...));
  }

  template <Worker W, class... Arguments>
  Receipt enqueue_in(Duration delay, const Arguments&... arguments) const {
    return enqueue_in(delay, make_job<W>(arguments...));
  }

  template <Worker W, class... Arguments>
  Receipt enqueue_at(Time time, const Arguments&... arguments) const {
    return enqueue_at(time, make_job<W>(arguments...));
  }

  /// One job for each row: a std::tuple of arguments, or a single argument.
  template <Worker W, std::ranges::input_range Rows>
  std::vector<Receipt> enqueue_bulk(Rows&& rows) const {
    std::vector<Job> jobs;
    if constexpr (std::ranges::sized_range<Rows>) jobs.reserve(std::ranges::size(rows));
    const auto add = [&](const auto&... arguments) { jobs.push_back(make_job<W>(arguments...)); };
    for (const auto& row : rows) {
      if constexpr (detail::is_a<std::remove_cvref_t<decltype(row)>, std::tuple>) {
        std::apply(add, row);
      } else {
        add(row);
      }
    }
    return enqueue_bulk(std::move(jobs));
  }

  /// By class name. A server's client gives the job the options that the server has for the class;
  /// any other uses the default queue. To choose a queue, use `make_job`.
  template <class... Arguments>
  Receipt enqueue(std::string_view class_name, const Arguments&... arguments) const {
    return enqueue(make_job(class_name, arguments...));
  }

  Receipt enqueue(Job job) const;
  Receipt enqueue_in(Duration delay, Job job) const;
  Receipt enqueue_at(Time time, Job job) const;
  /// Keeps the order. No job is sent unless all are valid; if Redis fails midway, the error says
  /// how many were enqueued.
  std::vector<Receipt> enqueue_bulk(std::vector<Job> jobs) const;

  /// How many jobs so far had a receipt that was not `confirmed`. Each such call is also logged: in
  /// a server to its log, and elsewhere to standard error.
  std::int64_t unconfirmed_pushes() const { return sink_->unconfirmed_pushes(); }

 private:
  std::shared_ptr<JobSink> sink_;
  std::vector<ClientMiddleware> middleware_;
};

}  // namespace interlock
