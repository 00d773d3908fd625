// The Interlock contender: a core-only program on the public API, with default settings.

#include <algorithm>
#include <atomic>
#include <ctime>
#include <fstream>
#include <optional>
#include <thread>
#include <vector>

#include <interlock/cli.hpp>
#include <interlock/client.hpp>
#include <interlock/leases.hpp>

#include "protocol.hpp"

namespace bench {
namespace {

using interlock::Context;
using std::chrono::milliseconds;

// What the jobs of one worker process share.
class Meter {
 public:
  explicit Meter(const Settings& settings)
      : events_{settings.text("events")},
        expected_{settings.number("count")},
        tick_{settings.number_or_zero("tick")},
        nap_{settings.number("sleep_ms")} {}

  void count() {
    const auto started = started_.fetch_add(1, std::memory_order_relaxed) + 1;
    if (started == 1) report("first", started);
    if (started == expected_) report("last", started);
    if (tick_ > 0 && started % tick_ == 0) report("tick", started);
  }
  void report(const char* event, std::int64_t number) const { events_.report(event, number); }
  void nap() const { std::this_thread::sleep_for(nap_); }

 private:
  Events events_;
  std::int64_t expected_;
  std::int64_t tick_;
  milliseconds nap_;
  std::atomic<std::int64_t> started_ = 0;
};

std::optional<Meter> meter;

struct Noop {
  static constexpr std::string_view name = "Bench::Noop";
  void perform(Context&, std::int64_t, const std::string&) { meter->count(); }
};

struct Unique : Noop {
  static constexpr std::string_view name = "Bench::Unique";
  static interlock::WorkerOptions options() { return {.idempotent = true}; }
};

struct Nap {
  static constexpr std::string_view name = "Bench::Nap";
  void perform(Context&, std::int64_t, const std::string&) {
    meter->count();
    meter->nap();
  }
};

struct Sleep {
  static constexpr std::string_view name = "Bench::Sleep";
  void perform(Context&, std::int64_t microseconds) {
    std::this_thread::sleep_for(std::chrono::microseconds{microseconds});
    meter->count();
  }
};

struct Fail {
  static constexpr std::string_view name = "Bench::Fail";
  void perform(Context&, std::int64_t, const std::string&) {
    meter->count();
    throw std::runtime_error{"failed on purpose"};
  }
};

struct Timed {
  static constexpr std::string_view name = "Bench::Timed";
  void perform(Context&, std::int64_t due, const std::string&) { meter->report("due", due); }
};

struct Traced {
  static constexpr std::string_view name = "Bench::Traced";
  void perform(Context&, std::int64_t number, const std::string&) {
    meter->report("start", number);
    meter->nap();
    meter->report("finish", number);
  }
};

// The workers, and for each the typed way to build its jobs.
struct Catalogue {
  using MakeJob = interlock::Job (*)(const std::int64_t&, const std::string&);

  template <class... W>
  static Catalogue of() {
    Catalogue catalogue;
    (catalogue.workers.add<W>(), ...);
    catalogue.makers = {{W::name, &interlock::make_job<W, std::int64_t, std::string>}...};
    return catalogue;
  }

  interlock::Workers workers;
  std::map<std::string_view, MakeJob> makers;
};

std::string queue_name(std::int64_t number) {
  return number == 0 ? "default" : "queue" + std::to_string(number);
}

void for_each_in_mix(const Settings& settings, const std::function<void(interlock::Job&)>& visit) {
  if (!settings.has("mix")) return;
  std::ifstream file{settings.text("mix")};
  if (!file) throw std::runtime_error{"cannot open " + settings.text("mix")};
  for (interlock::Job job; std::getline(file, job.class_name, '\t') &&
                           std::getline(file, job.queue, '\t') && std::getline(file, job.args);) {
    visit(job);
  }
}

class Producer {
 public:
  Producer(const Settings& settings, const Catalogue& catalogue)
      : settings_{settings}, make_job_{catalogue.makers.at("Bench::" + settings.text("job"))} {
    for_each_in_mix(settings, [&](const interlock::Job& job) { mix_.push_back(job); });
  }

  void run() const {
    const Events events{settings_.text("events")};
    const auto count = settings_.number("count");
    const auto thread_count = settings_.number("threads");
    const std::clock_t cpu_before = std::clock();
    events.report("first", 0);
    {
      std::vector<std::jthread> threads;
      for (std::int64_t index = 1; index < thread_count; ++index) {
        threads.emplace_back(&Producer::enqueue, this, count * index / thread_count,
                             count * (index + 1) / thread_count);
      }
      enqueue(0, count / thread_count);
    }
    events.report("last", count);
    events.report("cpu", (std::clock() - cpu_before) * 1'000'000 / CLOCKS_PER_SEC);
  }

 private:
  interlock::Job job(std::int64_t number) const {
    const auto argument = timed_ ? now_microseconds() + (delay_.count() * 1000) : number;
    interlock::Job job = mix_.empty() ? make_job_(argument, text_) : mix_[number % mix_.size()];
    constexpr std::int64_t prime = 7919;  // so that jobs hop through all the queues
    if (queues_ > 1) job.queue = queue_name(number * prime % queues_);
    if (delay_.count() > 0) job.at = std::chrono::system_clock::now() + delay_;
    return job;
  }

  void enqueue(std::int64_t from, std::int64_t to) const {
    for (auto number = from; number < to;) {
      if (rate_ > 0) std::this_thread::sleep_for(std::chrono::microseconds{1'000'000 / rate_});
      if (batch_ == 1) {
        client_.enqueue(job(number++));
        continue;
      }
      std::vector<interlock::Job> jobs;
      jobs.reserve(batch_);
      while (number < to && std::ssize(jobs) < batch_) jobs.push_back(job(number++));
      client_.enqueue_bulk(std::move(jobs));
    }
  }

  const Settings& settings_;
  Catalogue::MakeJob make_job_;
  std::vector<interlock::Job> mix_;
  interlock::Client client_{redis_url()};
  std::string text_ = std::string(settings_.number("text_bytes"), 'x');
  bool timed_ = settings_.text("job") == "Timed";
  std::int64_t batch_ = settings_.number("batch");
  std::int64_t rate_ = settings_.number("rate");
  std::int64_t queues_ = settings_.number("queues");
  milliseconds delay_{settings_.number("delay_ms")};
};

int consume(const Settings& settings, interlock::Workers workers) {
  meter.emplace(settings);
  workers.add<Sleep>();
  const std::chrono::microseconds nap{settings.number_or_zero("mix_sleep_us")};
  for_each_in_mix(settings, [&](const interlock::Job& job) {
    if (workers.find(job.class_name) != nullptr) return;
    workers.add({job.class_name, {.queue = job.queue}, [nap](Context&) {
                   std::this_thread::sleep_for(nap);
                   meter->count();
                   return interlock::Outcome::done();
                 }});
  });

  std::vector<std::string> words{"bench_interlock", "run"};
  const auto add = [&](const char* flag, const std::string& value) {
    words.insert(words.end(), {flag, value});
  };
  if (settings.number("logs") == 0) add("--log-level", "warn");
  if (settings.has("listen")) add("--listen", settings.text("listen"));
  if (settings.number("concurrency") > 0) add("-c", settings.text("concurrency"));
  if (const auto queues = settings.number("queues"); queues > 1) {
    for (std::int64_t number = 0; number < queues; ++number) add("-q", queue_name(number));
  }

  std::vector<char*> argv(words.size() + 1);
  std::ranges::transform(words, argv.begin(), [](std::string& word) { return word.data(); });
  return interlock::run_cli(static_cast<int>(words.size()), argv.data(), std::move(workers));
}

// Each thread obtains and cancels a key of its own.
int cycle_leases(const Settings& settings) {
  const interlock::Leases leases{redis_url()};
  const Events events{settings.text("events")};
  const auto each = settings.number("count") / settings.number("threads");
  std::vector<std::jthread> threads(settings.number("threads"));
  events.report("first", 0);
  for (int number = 0; std::jthread & thread : threads) {
    thread = std::jthread{[&, key = "bench:" + std::to_string(number++)] {
      for (std::int64_t done = 0; done < each; ++done) {
        leases.obtain(key, std::chrono::minutes{1}).value().cancel();
      }
    }};
  }
  for (std::jthread& thread : threads) thread.join();
  events.report("last", each * std::ssize(threads));
  return 0;
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  using namespace bench;
  auto catalogue = Catalogue::of<Noop, Unique, Nap, Fail, Timed, Traced>();
  const std::span words{argv, static_cast<std::size_t>(argc)};
  const std::string_view action = words.size() > 1 ? words[1] : "";

  if (action == "consume") return consume(Settings{words.subspan(2)}, std::move(catalogue.workers));
  if (action == "cycle-leases") return cycle_leases(Settings{words.subspan(2)});
  if (action != "produce") return interlock::run_cli(argc, argv, std::move(catalogue.workers));
  Producer{Settings{words.subspan(2)}, catalogue}.run();
}
