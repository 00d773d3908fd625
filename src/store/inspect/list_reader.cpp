#include "store/inspect/list_reader.hpp"

#include <algorithm>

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

// Every index shifts as jobs come and go, so the place is found again by the last job read. If that
// job is gone, so are all before it.
std::vector<std::string> ListReader::next() {
  const std::int64_t most = std::min(remaining_.value_or(PageSize::most_jobs), PageSize::most_jobs);
  if (most <= 0) return {};
  Command read = read_command(location_.key, last_ ? location_.index : -skip_ - 1, most);
  if (last_) read.add(*last_, location_.length);
  redis::Reply page = partition_.database.call(read);
  std::vector<std::string> jobs = jobs_of(page);
  location_.length = page[0].integer;
  location_.index = location_.length + page[1].integer - std::ssize(jobs) + 1;
  remaining_ = jobs.empty() ? 0 : remaining_.value_or(location_.length - skip_) - std::ssize(jobs);
  if (!jobs.empty()) last_ = jobs.back();
  return jobs;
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
