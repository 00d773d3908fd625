// The limit that Redis itself sets: one hiredis connection, with no parsing and no job logic.

#include <algorithm>
#include <array>
#include <thread>
#include <vector>

#include <hiredis/hiredis.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "protocol.hpp"

namespace bench {
namespace {

using Words = std::vector<std::string_view>;
using Reply = std::unique_ptr<redisReply, decltype(&freeReplyObject)>;

// What Sidekiq's fields add to a job's text.
constexpr std::size_t envelope_bytes = 168;

// Acknowledges the batch in KEYS[2], and moves ARGV[1] jobs from the queue in KEYS[1] to the batch
// in KEYS[3]. The payloads never pass through Lua.
constexpr std::string_view fetch_script = R"lua(
  redis.call('DEL', KEYS[2])
  redis.call('SORT', KEYS[1], 'BY', 'nosort', 'DESC', 'LIMIT', 0, ARGV[1], 'STORE', KEYS[3])
  redis.call('LTRIM', KEYS[1], 0, -ARGV[1] - 1)
)lua";

class Connection {
 public:
  // The driver's URLs are all redis://127.0.0.1:PORT.
  explicit Connection(const std::string& url)
      : context_{redisConnect("127.0.0.1", std::stoi(url.substr(url.rfind(':') + 1))), redisFree} {
    call({"PING"});
  }

  // Buffered until the next `receive`.
  void send(const Words& words) {
    starts_.clear();
    sizes_.clear();
    for (const auto word : words) {
      starts_.push_back(word.data());
      sizes_.push_back(word.size());
    }
    redisAppendCommandArgv(context_.get(), static_cast<int>(words.size()), starts_.data(),
                           sizes_.data());
  }

  Reply receive() {
    void* raw = nullptr;
    if (redisGetReply(context_.get(), &raw) != REDIS_OK) throw std::runtime_error{context_->errstr};
    Reply reply{static_cast<redisReply*>(raw), freeReplyObject};
    if (reply->type == REDIS_REPLY_ERROR) throw std::runtime_error{reply->str};
    return reply;
  }

  Reply call(const Words& words) {
    send(words);
    return receive();
  }

 private:
  std::unique_ptr<redisContext, decltype(&redisFree)> context_;
  std::vector<const char*> starts_;
  std::vector<std::size_t> sizes_;
};

void produce(Connection& redis, const Settings& settings, const Events& events) {
  const std::string payload(envelope_bytes + settings.number("text_bytes"), 'x');
  const auto count = settings.number("count");
  const auto batch = settings.number("batch");
  Words command{"LPUSH", "queue"};

  events.report("first", 0);
  for (std::int64_t sent = 0; sent < count; sent += batch) {
    command.resize(2 + std::min(batch, count - sent), payload);
    redis.call(command);
  }
  events.report("last", count);
}

void consume(Connection& redis, const Settings& settings, const Events& events) {
  const std::string digest = redis.call({"SCRIPT", "LOAD", fetch_script})->str;
  const auto count = settings.number("count");
  std::string_view previous = "batch:0";
  std::string_view batch = "batch:1";

  events.report("first", 0);
  for (std::int64_t received = 0; received < count; std::swap(previous, batch)) {
    redis.send({"EVALSHA", digest, "3", "queue", previous, batch, "1000"});
    redis.send({"LRANGE", batch, "0", "-1"});
    redis.receive();
    const auto jobs = static_cast<std::int64_t>(redis.receive()->elements);
    if (jobs == 0) throw std::runtime_error{"the queue ran dry"};
    received += jobs;
  }
  events.report("last", count);
  redis.call({"BLPOP", "queue", "0"});  // like any worker, it stays until the driver ends it
}

// Two round trips that do the least that a lease could.
void cycle_leases(Connection& redis, const Settings& settings, const Events& events) {
  const std::string_view key = "gitlab:exclusive_lease:bench:0";
  const std::string uuid(36, 'x');
  const auto count = settings.number("count");

  events.report("first", 0);
  for (std::int64_t done = 0; done < count; ++done) {
    redis.call({"SET", key, uuid, "NX", "PX", "60000"});
    redis.call({"DEL", key});
  }
  events.report("last", count);
}

// The least that running a program for each job could cost.
void spawn(Connection&, const Settings& settings, const Events& events) {
  std::string program = settings.text("program");
  const std::array<char*, 2> argv{program.data(), nullptr};
  const auto each = settings.number("count") / settings.number("threads");
  const auto run_programs = [&] {
    for (std::int64_t done = 0; done < each; ++done) {
      pid_t pid = 0;
      if (::posix_spawn(&pid, argv[0], nullptr, nullptr, argv.data(), environ) != 0) {
        throw std::runtime_error{"cannot run " + program};
      }
      ::waitpid(pid, nullptr, 0);
    }
  };

  std::vector<std::thread> threads(settings.number("threads"));
  events.report("first", 0);
  for (std::thread& thread : threads) thread = std::thread{run_programs};
  for (std::thread& thread : threads) thread.join();
  events.report("last", each * std::ssize(threads));
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  const std::span words{argv, static_cast<std::size_t>(argc)};
  if (words.size() < 2) return 2;
  const bench::Settings settings{words.subspan(2)};
  const bench::Events events{settings.text("events")};
  bench::Connection redis{bench::redis_url()};
  const std::map<std::string_view, decltype(&bench::produce)> actions{
      {"produce", bench::produce},
      {"consume", bench::consume},
      {"spawn", bench::spawn},
      {"cycle-leases", bench::cycle_leases}};
  actions.at(words[1])(redis, settings, events);
}
