#include "store/inspect/set_reader.hpp"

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

SetReader::Page SetReader::next(std::optional<std::int64_t> strict_budget) {
  Command read{scripts::read_set};
  read.keys(key_).add(strict_budget.value_or(PageSize::most_bytes), strict_budget.has_value(),
                      skip_);
  if (last_score_) read.add(*last_score_);
  if (last_payload_) read.add(*last_payload_);
  redis::Reply reply = partition_.database.call(read);

  Page page;
  std::vector<redis::Reply>& words = reply[0].elements;
  page.jobs.reserve(words.size() / 2);
  for (std::size_t word = 0; word + 1 < words.size(); word += 2) {
    page.jobs.push_back({std::move(words[word].text), std::move(words[word + 1].text)});
  }
  if (!reply[2].is_nil()) page.left_out = reply[2].number();
  if (page.jobs.empty()) return page;
  last_score_ = page.jobs.back().score;
  last_payload_ = reply[1].integer == 1 ? std::optional{page.jobs.back().payload} : std::nullopt;
  return page;
}

MergedSetReader::MergedSetReader(const Partitions& partitions, SortedSet set, std::int64_t skip) {
  const std::vector<std::int64_t> sizes = count_below(partitions, set, "+inf");
  const std::vector<std::int64_t> skips = share_out(partitions, set, skip, sizes);
  for (std::size_t index = 0; index < partitions.size(); ++index) {
    if (skips[index] >= sizes[index]) continue;
    parts_.push_back({partitions[index], SetReader{*partitions[index], set, skips[index]}});
  }
}

// It stops at the first part that runs dry, whose next job may be the earliest. The parts share a
// budget, and a job that is too large for its part's share is read only when its turn has come.
std::vector<MergedSetReader::Job> MergedSetReader::next() {
  std::vector<Job> jobs;
  while (jobs.empty() && !parts_.empty()) {
    std::optional<std::int64_t> share;
    if (parts_.size() > 1) {
      share = std::min(PageSize::most_shared_bytes / std::ssize(parts_), PageSize::most_bytes);
    }
    parts_.remove_if([&](Part& part) { return !part.score && !part.refill(share); });
    while (!parts_.empty() && std::ssize(jobs) < PageSize::most_jobs) {
      Part& part = *std::ranges::min_element(parts_, {}, &Part::score);
      if (part.ahead.empty() && !part.refill(std::nullopt)) break;
      jobs.push_back({std::move(part.ahead.back()), part.partition});
      part.ahead.pop_back();
      if (part.ahead.empty()) {
        part.score.reset();
        break;
      }
      if (parts_.size() > 1) part.score = score_of(part.ahead.back());
    }
  }
  return jobs;
}

bool MergedSetReader::Part::refill(std::optional<std::int64_t> strict_budget) {
  SetReader::Page page = reader.next(strict_budget);
  ahead = std::move(page.jobs);
  std::ranges::reverse(ahead);
  score = ahead.empty() ? page.left_out : score_of(ahead.back());
  return score.has_value();
}

std::int64_t size_of(const Partitions& partitions, SortedSet set) {
  return sum_of(count_below(partitions, set, "+inf"));
}

}  // namespace interlock::store
