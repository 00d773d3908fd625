#include "store/set_reader.hpp"

#include <algorithm>
#include <bit>
#include <limits>
#include <numeric>

#include <fmt/format.h>

#include "store/scripts.hpp"
#include "support/text.hpp"

namespace interlock::store {
namespace {

using redis::Command;
using Counts = std::vector<std::int64_t>;

double score_of(const ScoredJob& job) {
  return parse_number<double>(job.score).value_or(0);
}

std::int64_t sum_of(const Counts& counts) {
  return std::reduce(counts.begin(), counts.end());
}

/// `bound` is as for ZCOUNT.
Counts count_below(const Partitions& partitions, SortedSet set, const std::string& bound) {
  const auto count = [&](const Keyspace& keys) {
    return Command{"ZCOUNT", key_of(keys, set), "-inf", bound};
  };
  Counts counts;
  for (const redis::Reply& reply : ask_each(partitions, count)) counts.push_back(reply.integer);
  return counts;
}

/// How many of the first `skip` jobs are in each partition. It finds the score at which they end
/// by halving, over the bits of a double, which for positive numbers have the same order.
Counts share_out(const Partitions& partitions, SortedSet set, std::int64_t skip, Counts most) {
  Counts least(partitions.size());
  std::uint64_t low = 0;
  auto high = std::bit_cast<std::uint64_t>(std::numeric_limits<double>::infinity());
  while (partitions.size() > 1 && sum_of(least) < skip && skip < sum_of(most) && high - low > 1) {
    const std::uint64_t middle = std::midpoint(low, high);
    Counts counts = count_below(partitions, set, fmt::format("{}", std::bit_cast<double>(middle)));
    const bool is_too_many = sum_of(counts) > skip;
    (is_too_many ? high : low) = middle;
    (is_too_many ? most : least) = std::move(counts);
  }
  // The rest have one score.
  for (std::size_t index = 0; index < least.size(); ++index) {
    least[index] =
        std::max(least[index], std::min(least[index] + skip - sum_of(least), most[index]));
  }
  return least;
}

}  // namespace

std::vector<ScoredJob> SetReader::next() {
  std::vector<ScoredJob> jobs =
      last_ ? read_after_last()
            : read(Command{"ZRANGE", key_, skip_, skip_ + page_.get() - 1, "WITHSCORES"});
  if (jobs.empty()) return jobs;
  last_ = jobs.back();
  is_in_tie_ = jobs.front().score == jobs.back().score;
  return jobs;
}

std::vector<ScoredJob> SetReader::read(const Command& command) {
  redis::Reply reply = partition_.database.call(command);
  page_.learn_from(reply);
  std::vector<ScoredJob> jobs;
  jobs.reserve(reply.elements.size() / 2);
  for (std::size_t word = 0; word + 1 < reply.elements.size(); word += 2) {
    jobs.push_back({std::move(reply[word].text), std::move(reply[word + 1].text)});
  }
  return jobs;
}

// Payloads cost three times as much through Lua, so the script is kept for finding the place
// among more equal scores than a page holds.
std::vector<ScoredJob> SetReader::read_after_last() {
  if (!is_in_tie_) {
    std::vector<ScoredJob> jobs = read(Command{"ZRANGE", key_, last_->score, "+inf", "BYSCORE",
                                               "LIMIT", 0, page_.get(), "WITHSCORES"});
    const auto is_new = [&, score = score_of(*last_)](const ScoredJob& job) {
      return score_of(job) > score || job.payload > last_->payload;
    };
    jobs.erase(jobs.begin(), std::ranges::find_if(jobs, is_new));
    if (!jobs.empty()) return jobs;
  }
  return read(
      Command{scripts::page_after}.keys(key_).add(last_->score, last_->payload, page_.get()));
}

MergedSetReader::MergedSetReader(const Partitions& partitions, SortedSet set, std::int64_t skip) {
  const std::vector<std::int64_t> sizes = count_below(partitions, set, "+inf");
  const std::vector<std::int64_t> skips = share_out(partitions, set, skip, sizes);
  for (std::size_t index = 0; index < partitions.size(); ++index) {
    if (skips[index] >= sizes[index]) continue;
    parts_.push_back({partitions[index], SetReader{*partitions[index], set, skips[index]}});
  }
}

// It stops at the first part that runs dry, whose next job may be the earliest.
std::vector<MergedSetReader::Job> MergedSetReader::next() {
  for (Part& part : parts_) {
    if (part.ahead.empty()) part.refill();
  }
  std::erase_if(parts_, [](const Part& part) { return part.ahead.empty(); });
  std::vector<Job> jobs;
  while (!parts_.empty()) {
    Part& part = *std::ranges::min_element(parts_, {}, &Part::score);
    jobs.push_back({std::move(part.ahead.back()), part.partition});
    part.ahead.pop_back();
    if (part.ahead.empty()) break;
    if (parts_.size() > 1) part.score = score_of(part.ahead.back());
    if (std::ssize(jobs) == PageSize::most_jobs) break;
  }
  return jobs;
}

void MergedSetReader::Part::refill() {
  ahead = reader.next();
  std::ranges::reverse(ahead);
  if (!ahead.empty()) score = score_of(ahead.back());
}

std::int64_t size_of(const Partitions& partitions, SortedSet set) {
  return sum_of(count_below(partitions, set, "+inf"));
}

}  // namespace interlock::store
