#include "support/engine.hpp"

#include <algorithm>
#include <sstream>

#include "admin/jobs.hpp"
#include "store/processes.hpp"
#include "store/shards.hpp"
#include "support/waiting.hpp"

namespace interlock::test {

void Notes::add(std::string note) {
  const std::lock_guard lock{mutex_};
  notes_.push_back(std::move(note));
}

std::vector<std::string> Notes::all() const {
  const std::lock_guard lock{mutex_};
  return notes_;
}

std::size_t Notes::size() const {
  const std::lock_guard lock{mutex_};
  return notes_.size();
}

std::size_t Notes::count(std::initializer_list<std::string_view> texts) const {
  return std::ranges::count_if(all(), [&](const std::string& note) {
    return std::ranges::all_of(texts, [&](auto text) { return note.find(text) != note.npos; });
  });
}

void Latch::wait() const {
  sleep_unless_stopped(opened_.get_token(), std::chrono::minutes{10});
}

std::string field(std::string_view json_object, std::string_view name) {
  for (const job::Member& member : job::split_object(json_object)) {
    if (member.name == name) return std::string{member.json};
  }
  return "";
}

std::vector<std::string> numbers(int count) {
  std::vector<std::string> texts;
  texts.reserve(count);
  for (int number = 0; number < count; ++number) texts.push_back(std::to_string(number));
  return texts;
}

Engine::Engine(const std::optional<std::string>& other_url)
    : store{other_url.value_or(redis.url())}, client{other_url.value_or(redis.url())} {
  options.redis_url = other_url.value_or(redis.url());
  options.listen.reset();
  options.shutdown_timeout = std::chrono::seconds{0};
  options.log.sink = [this](std::string_view lines) {
    std::istringstream stream{std::string{lines}};
    for (std::string line; std::getline(stream, line);) log.add(line);
  };
}

Engine::~Engine() {
  latch.open();
  servers.clear();
  if (!HasFailure()) return;
  const std::vector<std::string> lines = log.all();
  for (std::size_t index = lines.size() - std::min<std::size_t>(lines.size(), 15);
       index < lines.size(); ++index) {
    std::cerr << lines[index].substr(0, 400) << '\n';
  }
}

void Engine::add(const std::string& name, WorkerOptions worker_options,
                 const std::function<void(Context&)>& body) {
  workers.add({name, std::move(worker_options), [this, body](Context& job) {
                 const std::string argument{job.arguments().empty() ? "" : job.arguments().front()};
                 started.add(argument);
                 if (body) body(job);
                 finished.add(argument);
                 return Outcome{};
               }});
}

Server& Engine::start() {
  Server& server = servers.emplace_back(workers, options);
  EXPECT_TRUE(eventually([&] { return server.ready(); }));
  return server;
}

void Engine::enqueue_numbers(std::string_view name, int count) {
  std::vector<Job> jobs;
  jobs.reserve(count);
  for (int number = 0; number < count; ++number) jobs.push_back(job_for(name, number));
  client.enqueue_bulk(std::move(jobs));
}

void Engine::push_raw(std::string_view payload, std::string_view queue) {
  if (store.database.is_cluster()) store::enlist_queue(store, queue);
  redis.call("LPUSH", store.partition(queue).keys.queue(queue), payload);
}

std::vector<std::string> Engine::members(std::string_view set) {
  std::vector<std::string> payloads;
  admin::for_each_page(store, {admin::parse_job_set(set)}, [&](std::span<admin::FoundJob> page) {
    for (admin::FoundJob& job : page) payloads.push_back(std::move(job.payload));
    return true;
  });
  return payloads;
}

std::vector<std::string> Engine::queued(std::string_view queue) {
  std::vector<std::string> jobs =
      redis.strings("LRANGE", store.partition(queue).keys.queue(queue), 0, -1);
  std::ranges::reverse(jobs);
  return jobs;
}

std::int64_t Engine::parked() {
  return admin::count_jobs(store, {admin::JobSet::parked});
}

void Engine::make_due(std::string_view set) {
  for (const store::Partition* each : store::partitions_of(store)) {
    const std::string key = redis.key(set, each->keys.only_queue());
    redis.call("ZUNIONSTORE", key, 1, key, "WEIGHTS", "0.5");
  }
}

void Engine::set_control(const store::Control& control) {
  await_version(store::set_control(store, control, std::nullopt));
}

void Engine::clear_control(store::Control::Kind kind, std::string_view target) {
  await_version(store::clear_control(store, kind, target, std::nullopt));
}

void Engine::await_version(std::int64_t version) {
  ASSERT_EVENTUALLY(std::ranges::all_of(store::read_processes(store), [&](const auto& process) {
    return process.status.controls_version >= version;
  }));
}

}  // namespace interlock::test
