#include "store/list_reader.hpp"

#include <algorithm>

namespace interlock::store {
namespace {

using redis::Command;

std::vector<std::string> oldest_first(redis::Reply& range) {
  std::vector<std::string> jobs;
  jobs.reserve(range.elements.size());
  for (redis::Reply& each : range.elements) jobs.push_back(std::move(each.text));
  std::ranges::reverse(jobs);
  return jobs;
}

}  // namespace

ListReader::ListReader(const Partition& partition, std::string key, std::int64_t skip)
    : partition_{partition},
      key_{std::move(key)},
      depth_{skip},
      remaining_{list_length(partition, key_) - skip} {}

std::vector<std::string> ListReader::next() {
  if (remaining_ <= 0) return {};
  std::vector<std::string> jobs = last_ ? read_after_last() : read(depth_, page_.get());
  jobs.resize(std::min(std::ssize(jobs), remaining_));
  depth_ += std::ssize(jobs);
  remaining_ -= std::ssize(jobs);
  if (!jobs.empty()) last_ = jobs.back();
  return jobs;
}

std::vector<std::string> ListReader::read(std::int64_t depth, std::int64_t count) {
  redis::Reply reply =
      partition_.database.call(Command{"LRANGE", key_, -depth - count, -depth - 1});
  page_.learn_from(reply);
  return oldest_first(reply);
}

// Every index shifts as servers take jobs, so the place is found again by the last job read. If
// that job is gone, so are all before it.
std::vector<std::string> ListReader::read_after_last() {
  // After a step back, the second page is what keeps the reader ahead of the servers.
  for (std::int64_t pages = 1; depth_ > 0; pages = 2) {
    const std::int64_t count = pages * page_.get() + 1;
    std::vector<std::string> jobs = read(depth_ - 1, count);
    const auto last = std::ranges::find(jobs, *last_);
    if (last == jobs.end()) {
      depth_ = depth_ == 1 ? 0 : std::max<std::int64_t>(depth_ - page_.get(), 1);
      continue;
    }
    depth_ += last - jobs.begin();
    const bool list_ends = std::ssize(jobs) < count;
    jobs.erase(jobs.begin(), last + 1);
    if (!jobs.empty() || list_ends) return jobs;
  }
  return read(0, page_.get());
}

std::vector<std::vector<std::string>> oldest_pages(redis::Database& database,
                                                   std::span<const std::string> keys) {
  const PageSize few;
  std::vector<Command> reads;
  reads.reserve(keys.size());
  for (const std::string& key : keys) reads.emplace_back("LRANGE", key, -few.get(), -1);
  for (std::size_t index = 0; const redis::Reply& sample : database.call(reads)) {
    reads[index] = Command{"LRANGE", keys[index], -few.fitting(sample), -1};
    ++index;
  }
  std::vector<std::vector<std::string>> pages;
  for (redis::Reply& page : database.call(reads)) pages.push_back(oldest_first(page));
  return pages;
}

std::int64_t list_length(const Partition& partition, const std::string& key) {
  return partition.database.call(Command{"LLEN", key}).integer;
}

}  // namespace interlock::store
