#pragma once

#include <chrono>
#include <functional>
#include <list>
#include <mutex>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include <interlock/client.hpp>
#include <interlock/server.hpp>

#include "job/payload.hpp"
#include "store/controls.hpp"
#include "support/eventually.hpp"
#include "support/matchers.hpp"
#include "support/proxy.hpp"
#include "support/redis_server.hpp"

namespace interlock::test {

/// A list that jobs add to while a test reads it.
class Notes {
 public:
  void add(std::string note);
  std::vector<std::string> all() const;
  std::size_t size() const;
  /// How many hold every one of these texts.
  std::size_t count(std::initializer_list<std::string_view> texts) const;

 private:
  mutable std::mutex mutex_;
  std::vector<std::string> notes_;
};

/// Keeps jobs waiting until the test lets them go, or ends.
class Latch {
 public:
  ~Latch() { open(); }
  void open() { opened_.request_stop(); }
  void wait() const;

 private:
  std::stop_source opened_;
};

/// One field of a payload or a log line as JSON text, or "" if it is missing.
std::string field(std::string_view json_object, std::string_view name);

/// "0", "1" and so on.
std::vector<std::string> numbers(int count);

/// A private Redis, and servers inside the test's own process.
class Engine : public ::testing::Test {
 protected:
  /// With a URL, servers, `store` and `client` use that instead of `redis`.
  explicit Engine(const std::optional<std::string>& other_url = std::nullopt);
  ~Engine() override;

  /// Adds a worker. Each run notes its first argument in `started`, and in `finished` if `body`
  /// returns.
  void add(const std::string& name, WorkerOptions worker_options = {},
           const std::function<void(Context&)>& body = {});
  /// Starts a server with the workers and the options so far, and waits until it is ready.
  Server& start();
  /// Enqueues with the options of the worker of that name, if there is one.
  template <class... Arguments>
  Receipt enqueue(std::string_view name, const Arguments&... arguments) {
    return client.enqueue(job_for(name, arguments...));
  }
  template <class... Arguments>
  Job job_for(std::string_view name, const Arguments&... arguments) {
    Job job = make_job(name, arguments...);
    if (const WorkerDefinition* worker = workers.find(name)) job.apply(worker->options);
    return job;
  }
  /// Jobs whose argument counts from 0.
  void enqueue_numbers(std::string_view name, int count);
  void push_raw(std::string_view payload, std::string_view queue = "default");

  /// The jobs in `schedule`, `retry` or `dead`, earliest first.
  std::vector<std::string> members(std::string_view set);
  /// The jobs in a queue, next one first.
  std::vector<std::string> queued(std::string_view queue = "default");
  std::vector<std::string> keys(std::string_view pattern) { return redis.keys(pattern); }
  std::int64_t parked();
  bool nothing_in_flight() { return keys("interlock:batch:*").empty(); }
  void make_due(std::string_view set);
  /// Sets or clears a control, and waits until every server enforces that.
  void set_control(const store::Control& control);
  void clear_control(store::Control::Kind kind, std::string_view target);
  void await_version(std::int64_t version);

  RedisServer redis;
  /// For a test that points `options.redis_url` at it.
  Proxy proxy{redis.port()};
  store::Store store;
  /// That of the default queue.
  const store::Partition& partition = store.partition("default");
  Client client;
  Workers workers;
  ServerOptions options;
  Notes started;
  Notes finished;
  Notes log;
  Latch latch;
  std::list<Server> servers;
};

}  // namespace interlock::test
