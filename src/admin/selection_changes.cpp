#include "admin/selection_changes.hpp"

#include <algorithm>
#include <array>
#include <map>

#include <interlock/errors.hpp>

#include "job/fields.hpp"
#include "job/payload.hpp"
#include "store/clock.hpp"
#include "store/inspect/editing.hpp"
#include "store/inspect/list_deletion.hpp"
#include "store/inspect/list_reader.hpp"

namespace interlock::admin {
namespace {

using namespace std::chrono_literals;

/// How far another machine's clock may be ahead. A later time is wrong, and protects no job.
constexpr Duration clock_skew = 5s;

/// Whether the job says that it came to its set since then.
bool came_since(Time start, Time now, const FoundJob& job) {
  const auto is_since = [&](std::optional<Time> time) {
    return time >= start && time <= now + clock_skew;
  };
  if (job.set == JobSet::dead) return is_since(job.at);
  constexpr std::array fields{job::field::enqueued_at, job::field::created_at,
                              job::field::failed_at, job::field::retried_at};
  const auto payload = job::Payload::try_parse(job.payload);
  return payload &&
         std::ranges::any_of(fields, [&](auto name) { return is_since(payload->time(name)); });
}

/// Where each list ended when a deletion began. A list is read from its newest job, so that job
/// parts the newcomers from the old ones whatever their producers' clocks say.
class ListEnds {
 public:
  enum class Age { newcomer, old, unknown };

  ListEnds(Store& store, const JobFilter& source) {
    for_each_list(store, source, [&](const JobList& list) {
      const std::vector<std::string> page = store::newest_page(store.database, list.key);
      if (!page.empty()) ends_[list.key] = hash_(page.front());
      return true;
    });
  }

  /// Returns false if the list had no jobs.
  bool begin(const JobList& list) {
    const auto found = ends_.find(list.key);
    if (found == ends_.end()) return false;
    end_ = found->second;
    age_ = Age::newcomer;
    return true;
  }

  Age age_of(std::string_view payload) {
    if (age_ != Age::old && hash_(payload) == end_) age_ = Age::old;
    return age_;
  }

  /// The reading may go on from any job.
  void lose_place() {
    if (age_ == Age::old) age_ = Age::unknown;
  }

  /// Returns whether the list must be read again, because the job at its end is gone.
  bool begin_again() { return std::exchange(age_, Age::unknown) == Age::newcomer; }

 private:
  std::hash<std::string_view> hash_;
  std::map<std::string, std::size_t> ends_;
  std::size_t end_ = 0;
  Age age_ = Age::unknown;
};

/// Decides job by job, and keeps the count.
class Picker {
 public:
  Picker(Store& store, const BulkChange& change, BulkProgress& progress)
      : store_{store}, selection_{change.selection}, picks_{change.picks}, progress_{progress} {
    progress.total = count_jobs(store, selection_.source());
  }

  void spare_newcomers() {
    start_ = clock_.current(store_.home());
    if (const auto set = as_sorted_set(selection_.filter.set)) {
      last_ = store::last_time_in(store::partitions_of(store_), *set).value_or(Time::min());
    }
  }

  bool picks(const FoundJob& job, ListEnds::Age age = ListEnds::Age::unknown) {
    ++progress_.read;
    is_past_last_ = job.at > last_;
    if (age == ListEnds::Age::newcomer || !wants_more() || !selection_.includes(job)) return false;
    if (!picks_) {
      const bool is_spared =
          age == ListEnds::Age::unknown && start_ && came_since(*start_, clock_.now(), job);
      if (is_spared) ++progress_.spared;
      return !is_spared;
    }
    auto name = picks_->names.extract(picks_->name_of(job));
    if (!name.empty()) found_.push_back(std::move(name.value()));
    return !name.empty();
  }

  /// Looks for the last so many picks again.
  void reconsider(std::int64_t count) {
    for (; picks_ && count > 0; --count) {
      picks_->names.insert(std::move(found_.back()));
      found_.pop_back();
    }
  }

  bool wants_more() const {
    return !progress_.stop.stop_requested() && !is_past_last_ && !(picks_ && picks_->names.empty());
  }

  void for_each_page(const std::function<void(std::span<const FoundJob>)>& visit) {
    const auto read = [&](std::span<FoundJob> page) {
      std::vector<FoundJob> jobs;
      for (FoundJob& job : page) {
        if (picks(job)) jobs.push_back(std::move(job));
      }
      if (!jobs.empty()) visit(jobs);
      return wants_more();
    };
    const JobFilter source = selection_.source();
    constexpr std::int64_t drift = 1000;
    if (picks_ && picks_->first_index > drift) {
      admin::for_each_page(store_, source, read, picks_->first_index - drift);
      progress_.read = 0;
    }
    if (wants_more()) admin::for_each_page(store_, source, read);
  }

 private:
  Store& store_;
  store::Clock clock_;
  const Selection& selection_;
  /// Those that are still to be found.
  std::optional<Picks> picks_;
  std::vector<std::string> found_;
  BulkProgress& progress_;
  std::optional<Time> start_;
  /// Where a sorted set ended at the start, which holds whatever the clocks say.
  Time last_ = Time::max();
  bool is_past_last_ = false;
};

Author watched(Author author, BulkProgress& progress) {
  author.watcher = [&progress, watcher = author.watcher](std::int64_t count) {
    progress.changed += count;
    if (watcher) watcher(count);
  };
  return author;
}

/// Tells `audited` that the change did not get to its end.
void note_stop(const BulkProgress& progress) {
  if (progress.stop.stop_requested()) throw Interrupted{"it was stopped"};
}

}  // namespace

void delete_selection(Store& store, const BulkChange& change, BulkProgress& progress,
                      const Tally& tally) {
  const JobFilter source = change.selection.source();
  Picker picker{store, change, progress};
  const bool spares = !change.picks && !change.selection.filter.jid;
  if (spares) picker.spare_newcomers();
  if (as_sorted_set(source.set)) {
    return picker.for_each_page([&](std::span<const FoundJob> page) { tally(delete_page(page)); });
  }
  const auto wants_more = [&] { return picker.wants_more(); };
  auto ends = spares ? std::make_optional<ListEnds>(store, source) : std::nullopt;
  for_each_list(store, source, [&](const JobList& list) {
    if (ends && !ends->begin(list)) return wants_more();
    const auto is_selected = [&](std::string_view payload) {
      return picker.picks({source.set, std::string{payload}, list.queue, "", {}, list.parked_queue},
                          ends ? ends->age_of(payload) : ListEnds::Age::unknown);
    };
    const auto reconsider = [&](std::int64_t count) {
      picker.reconsider(count);
      if (ends) ends->lose_place();
    };
    const store::Deletion deletion{is_selected, tally, wants_more, reconsider};
    store::delete_from_list(list.partition, list.key, deletion);
    if (ends && ends->begin_again() && wants_more()) {
      store::delete_from_list(list.partition, list.key, deletion);
    }
    return wants_more();
  });
}

std::int64_t delete_selected(Store& store, const Author& author, const BulkChange& change,
                             BulkProgress& progress) {
  require_deletable(change.selection.filter.set);
  if (change.selection.names_unknown_queue(store)) return 0;
  return audited(store, watched(author, progress).entry("jobs delete", change.description),
                 [&](const Tally& tally) {
                   delete_selection(store, change, progress, tally);
                   note_stop(progress);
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
    note_stop(progress);
  });
  return retried;
}

}  // namespace interlock::admin
