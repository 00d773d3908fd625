#include "admin/search.hpp"

#include <algorithm>

#include "store/placement.hpp"

namespace interlock::admin {
namespace {

constexpr std::int64_t least_bytes = 200'000;
constexpr std::int64_t most_stretch_bytes = 10 * least_bytes;

class Step {
 public:
  Step(Store& store, const Search& search, const HitVisitor& visit)
      : store_{store}, search_{search}, visit_{visit}, source_{search.selection.source()} {
    findings_.total = count_jobs(store, source_);
  }

  SearchResult go_forwards() {
    std::int64_t index = find_place();
    const auto read = [&](std::span<FoundJob> page) {
      return std::ranges::all_of(page, [&](FoundJob& job) {
        ++index;
        return offer(job, index - 1, index);
      });
    };
    for_each_page(store_, source_, read, index);
    return std::move(findings_);
  }

  // Sets are read from their oldest job, so this reads one stretch after another from the end.
  SearchResult go_backwards() {
    std::int64_t stretch = 20;
    for (std::int64_t end = findings_.total - search_.from.passed; end > 0;) {
      const std::int64_t start = std::max<std::int64_t>(end - stretch, 0);
      const std::int64_t bytes_before = bytes_;
      std::vector<FoundJob> jobs;
      if (!read_stretch(start, end - start, jobs)) {
        stretch = std::max<std::int64_t>((end - start) / 4, 1);
        continue;
      }
      for (std::int64_t index = start + std::ssize(jobs); index-- > start;) {
        if (!offer(jobs[index - start], index, findings_.total - index))
          return std::move(findings_);
      }
      const std::int64_t affordable = stretch * 2 * least_bytes / (bytes_ - bytes_before + 1);
      stretch = std::clamp<std::int64_t>(affordable, 1, 4 * stretch);
      end = start;
    }
    return std::move(findings_);
  }

 private:
  /// Returns false if those jobs are too large to hold together.
  bool read_stretch(std::int64_t start, std::int64_t count, std::vector<FoundJob>& jobs) {
    std::int64_t bytes = 0;
    const auto keep = [&](std::span<FoundJob> page) {
      return std::ranges::all_of(page, [&](FoundJob& job) {
        bytes += jobs.emplace_back(std::move(job)).size();
        return std::ssize(jobs) < count && bytes < most_stretch_bytes;
      });
    };
    for_each_page(store_, source_, keep, start);
    return std::ssize(jobs) == count || bytes < most_stretch_bytes;
  }

  /// Returns whether to go on.
  bool offer(FoundJob& job, std::int64_t index, std::int64_t passed) {
    bytes_ += job.size();
    if (search_.selection.includes(job)) {
      visit_({job, index});
      ++findings_.hits;
    }
    if (findings_.hits < search_.most && !is_late()) return true;
    if (passed < findings_.total) findings_.next = {passed, search_.name_of(job)};
    return false;
  }

  bool is_late() const { return bytes_ > least_bytes && steady_now() > search_.deadline; }

  // Jobs move forward as servers take those before them. If the last one is not found again, some
  // are read twice, which is better than missing them.
  std::int64_t find_place() {
    const auto& [passed, last] = search_.from;
    if (last.empty() || passed == 0) return passed;
    std::int64_t start = passed;
    for (const std::int64_t shift : {1, 200, 2000}) {
      const std::int64_t end = std::exchange(start, std::max<std::int64_t>(passed - shift, 0));
      if (const auto index = index_of_last(start, end)) return *index + 1;
      if (start == 0 || is_late()) break;
    }
    return start;
  }

  std::optional<std::int64_t> index_of_last(std::int64_t index, std::int64_t end) {
    bool found = false;
    const auto read = [&](std::span<FoundJob> page) {
      for (const FoundJob& job : page) {
        found = search_.name_of(job) == search_.from.last;
        if (found) return false;
        bytes_ += job.size();
        ++index;
      }
      return index < end && !is_late();
    };
    for_each_page(store_, source_, read, index);
    return found ? std::optional{index} : std::nullopt;
  }

  Store& store_;
  const Search& search_;
  const HitVisitor& visit_;
  JobFilter source_;
  SearchResult findings_;
  std::int64_t bytes_ = 0;
};

}  // namespace

JobFilter Selection::source() const {
  JobFilter keys{filter.set};
  if (filter.set == JobSet::parked) keys.class_name = filter.class_name;
  if (filter.set == JobSet::parked || filter.set == JobSet::queue) keys.queue = filter.queue;
  return keys;
}

bool Selection::is_whole_source() const {
  const JobFilter keys = source();
  return !test && !filter.jid && keys.class_name == filter.class_name && keys.queue == filter.queue;
}

bool Selection::names_unknown_queue(Store& store) const {
  const std::optional<std::string> queue = source().queue;
  return queue && !store::may_hold_jobs(store, *queue);
}

SearchResult search_jobs(Store& store, const Search& search, const HitVisitor& visit) {
  if (search.selection.names_unknown_queue(store)) return {};
  Step step{store, search, visit};
  return search.backwards ? step.go_backwards() : step.go_forwards();
}

}  // namespace interlock::admin
