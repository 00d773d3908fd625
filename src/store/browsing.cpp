#include "store/browsing.hpp"

#include <algorithm>

#include "store/scripts.hpp"

namespace interlock::store {

using redis::Command;

void PageSize::learn_from(const redis::Reply& page) {
  std::int64_t bytes = 1;
  for (const redis::Reply& element : page.elements) bytes += std::ssize(element.text);
  jobs_ = std::clamp<std::int64_t>(jobs_ * most_bytes / bytes, 1, std::min(4 * jobs_, most_jobs));
}

std::vector<ScoredJob> SetReader::next() {
  Command read{"ZRANGE", key_, skip_, skip_ + page_.get() - 1, "WITHSCORES"};
  if (last_) {
    read = Command{scripts::page_after}.keys(key_).add(last_->score, last_->payload, page_.get());
  }
  redis::Reply reply = store_.database.call(read);
  page_.learn_from(reply);
  std::vector<ScoredJob> jobs;
  for (std::size_t word = 0; word + 1 < reply.elements.size(); word += 2) {
    jobs.push_back({std::move(reply[word].text), std::move(reply[word + 1].text)});
  }
  if (!jobs.empty()) last_ = jobs.back();
  return jobs;
}

ListReader::ListReader(Store& store, std::string key, std::int64_t skip)
    : store_{store},
      key_{std::move(key)},
      depth_{skip},
      remaining_{list_length(store, key_) - skip} {}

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
  redis::Reply reply = store_.database.call(Command{"LRANGE", key_, -depth - count, -depth - 1});
  page_.learn_from(reply);
  std::vector<std::string> jobs;
  jobs.reserve(reply.elements.size());
  for (redis::Reply& each : reply.elements) jobs.push_back(std::move(each.text));
  std::ranges::reverse(jobs);
  return jobs;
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

std::int64_t size_of(Store& store, SortedSet set) {
  return store.database.call(Command{"ZCARD", key_of(store.keys, set)}).integer;
}

std::int64_t list_length(Store& store, const std::string& key) {
  return store.database.call(Command{"LLEN", key}).integer;
}

bool for_each_lot(Store& store, const ParkedClass& owner,
                  const std::function<bool(const Lot&, std::int64_t)>& visit) {
  std::string cursor = "0";
  do {
    const redis::Reply page = store.database.call(
        Command{"ZSCAN", store.keys.lots(owner), cursor, "COUNT", PageSize::most_jobs});
    cursor = page[0].text;
    std::vector<Lot> lots;
    std::vector<Command> reads;
    for (std::size_t word = 0; word < page[1].elements.size(); word += 2) {
      reads.emplace_back("LLEN", store.keys.lot(lots.emplace_back(Lot{owner, page[1][word].text})));
    }
    const std::vector<redis::Reply> lengths = store.database.call(reads);
    for (std::size_t index = 0; index < lots.size(); ++index) {
      if (lengths[index].integer > 0 && !visit(lots[index], lengths[index].integer)) return false;
    }
  } while (cursor != "0");
  return true;
}

}  // namespace interlock::store
