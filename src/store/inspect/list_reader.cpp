#include "store/inspect/list_reader.hpp"

#include <algorithm>

#include <interlock/errors.hpp>

#include "redis/connection.hpp"
#include "store/inflight/owners.hpp"
#include "store/scripts.hpp"

namespace interlock::store {
namespace {

using redis::Command;

Command read_command(const std::string& key, std::int64_t start, std::int64_t most,
                     std::optional<std::int64_t> strict_budget = std::nullopt) {
  Command read{scripts::read_list};
  read.keys(key).add(most, strict_budget.value_or(PageSize::most_bytes), strict_budget.has_value(),
                     start);
  return read;
}

std::vector<std::string> jobs_of(redis::Reply& page) {
  std::vector<std::string> jobs;
  jobs.reserve(page[2].elements.size());
  for (redis::Reply& job : page[2].elements) jobs.push_back(std::move(job.text));
  return jobs;
}

}  // namespace

ListReader::ListReader(const Partition& partition, std::string key, std::int64_t skip)
    : partition_{partition}, location_{std::move(key)}, skip_{skip} {}

std::vector<std::string> ListReader::next() {
  constexpr std::int64_t long_pass = 20'000;
  const std::int64_t most = std::min(remaining_.value_or(PageSize::most_jobs), PageSize::most_jobs);
  if (most <= 0) return {};
  std::vector<std::string> jobs;
  if (jobs_read_ >= long_pass && last_count_ == PageSize::most_jobs) jobs = read_plainly(most);
  if (jobs.empty()) jobs = read_by_script(most);
  jobs_read_ += last_count_ = std::ssize(jobs);
  remaining_ = jobs.empty() ? 0 : remaining_.value_or(location_.length - skip_) - last_count_;
  if (!jobs.empty()) last_ = jobs.back();
  return jobs;
}

// Lua takes four times as long as LRANGE alone, whose reply has no bound. So it comes over a
// connection that can be dropped. Empty if it is too large, or if servers have taken jobs.
std::vector<std::string> ListReader::read_plainly(std::int64_t most) {
  std::vector<std::string> jobs;
  try {
    if (!connection_) connection_ = partition_.database.dedicated_connection(location_.key);
    const std::int64_t place = location_.index - location_.length;
    connection_->send(Command{"LRANGE", location_.key, place - most, place});
    std::vector<redis::Reply> found = connection_->receive(false, PageSize::most_bytes).elements;
    if (found.empty() || found.back().text != *last_) return jobs;
    jobs.reserve(found.size());
    for (auto job = found.rbegin() + 1; job != found.rend(); ++job)
      jobs.push_back(std::move(job->text));
    location_.index -= std::ssize(jobs);
  } catch (const Error&) {
    connection_.reset();
  }
  return jobs;
}

// Every index shifts as jobs come and go, so the place is found again by the last job read. If that
// job is gone, so are all before it.
std::vector<std::string> ListReader::read_by_script(std::int64_t most) {
  Command read = read_command(location_.key, last_ ? location_.index : -skip_ - 1, most);
  if (last_) read.add(*last_, location_.length, last_count_);
  redis::Reply page = partition_.database.call(read);
  location_.length = page[0].integer;
  location_.index = location_.length + page[1].integer - std::ssize(page[2].elements) + 1;
  return jobs_of(page);
}

std::vector<std::string> InFlightReader::next() {
  // An in-flight list may be gone in a moment, so a usual one is read whole.
  constexpr std::int64_t most = 1000;
  std::vector<std::string> jobs;
  while (jobs.empty() && (location_.index < 0 || location_.index + 1 < location_.length)) {
    redis::Reply page =
        partition_.database.call(read_command(location_.key, location_.index + 1, most));
    jobs = jobs_of(page);
    if (jobs.empty()) break;
    location_.length = page[0].integer;
    location_.index += std::ssize(jobs);
    std::erase_if(jobs, InFlightList::is_acked);
  }
  return jobs;
}

std::vector<std::vector<std::string>> oldest_pages(redis::Database& database,
                                                   std::span<const std::string> keys,
                                                   std::int64_t most) {
  std::vector<Command> reads;
  reads.reserve(keys.size());
  for (const std::string& key : keys) {
    const std::int64_t share = PageSize::most_shared_bytes / std::ssize(keys);
    reads.push_back(read_command(key, -1, most, std::min(share, PageSize::most_bytes)));
  }
  std::vector<std::vector<std::string>> pages;
  for (redis::Reply& page : database.call(reads)) pages.push_back(jobs_of(page));
  return pages;
}

std::vector<std::string> newest_page(redis::Database& database, const std::string& key) {
  redis::Reply page = database.call(read_command(key, 0, PageSize::most_jobs));
  return jobs_of(page);
}

std::string oldest_job(redis::Database& database, const std::string& key) {
  redis::Reply page = database.call(read_command(key, -1, 1));
  return page[2].elements.empty() ? "" : std::move(page[2][0].text);
}

}  // namespace interlock::store
