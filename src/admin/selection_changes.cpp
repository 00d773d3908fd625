#include "admin/selection_changes.hpp"

#include "store/editing.hpp"

namespace interlock::admin {
namespace {

/// Decides job by job, and keeps the count.
class Picker {
 public:
  Picker(Store& store, const BulkChange& change, BulkProgress& progress)
      : store_{store}, change_{change}, progress_{progress} {
    progress.total = count_jobs(store, change.selection.source());
  }

  bool picks(const FoundJob& job) {
    ++progress_.read;
    if (!wants_more() || !change_.selection.includes(job)) return false;
    ++picked_;
    return true;
  }

  bool wants_more() const { return !progress_.stop.stop_requested() && change_.picked != picked_; }

  void for_each_page(const std::function<void(std::span<const FoundJob>)>& visit) {
    const auto read = [&](std::span<FoundJob> page) {
      std::vector<FoundJob> jobs;
      for (FoundJob& job : page) {
        if (picks(job)) jobs.push_back(std::move(job));
      }
      if (!jobs.empty()) visit(jobs);
      return wants_more();
    };
    const JobFilter source = change_.selection.source();
    constexpr std::int64_t drift = 1000;
    if (change_.first_index > drift) {
      admin::for_each_page(store_, source, read, change_.first_index - drift);
      progress_.read = 0;
    }
    if (wants_more()) admin::for_each_page(store_, source, read);
  }

 private:
  Store& store_;
  const BulkChange& change_;
  BulkProgress& progress_;
  std::int64_t picked_ = 0;
};

Author watched(Author author, BulkProgress& progress) {
  author.watcher = [&progress](std::int64_t count) { progress.changed += count; };
  return author;
}

}  // namespace

std::int64_t delete_selected(Store& store, const Author& author, const BulkChange& change,
                             BulkProgress& progress) {
  const JobFilter source = change.selection.source();
  require_deletable(source.set);
  Picker picker{store, change, progress};
  const auto entry = watched(author, progress).entry("jobs delete", change.description);
  return audited(store, entry, [&](const Tally& tally) {
    if (as_sorted_set(source.set)) {
      return picker.for_each_page(
          [&](std::span<const FoundJob> page) { tally(delete_page(page)); });
    }
    for_each_list(store, source, [&](const JobList& list) {
      const auto doomed = [&](std::string_view payload) {
        return picker.picks({source.set, std::string{payload}, list.queue, "", {}, list.lot});
      };
      store::delete_from_list(list.partition, list.key, doomed, tally);
      return picker.wants_more();
    });
  });
}

Retried retry_selected(Store& store, const Author& author, const BulkChange& change,
                       BulkProgress& progress) {
  require_retryable(change.selection.filter.set);
  const Time started = std::chrono::floor<std::chrono::microseconds>(wall_now());
  Retried retried;
  const auto entry = watched(author, progress).entry("jobs retry", change.description);
  audited(store, entry, [&](const Tally& tally) {
    Picker{store, change, progress}.for_each_page(
        [&](std::span<const FoundJob> page) { tally(retry_page(page, started, retried)); });
  });
  return retried;
}

}  // namespace interlock::admin
