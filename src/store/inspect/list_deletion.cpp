#include "store/inspect/list_deletion.hpp"

#include <algorithm>
#include <thread>
#include <utility>
#include <vector>

#include "store/effects.hpp"
#include "store/script_call.hpp"
#include "store/scripts.hpp"
#include "support/random.hpp"

namespace interlock::store {
namespace {

using redis::Command;
using Payloads = std::vector<std::string_view>;

/// As in lua/shared/list_page.lua.
constexpr std::int64_t reach = 20'000;
constexpr std::chrono::milliseconds wait_for_lock{25};

/// Jobs that were read together. Servers take from the right end, so they change no index.
struct Page {
  std::vector<redis::Reply> jobs{};
  std::int64_t index = 0;
  std::int64_t list_length = 0;

  bool is_out_of_reach() const { return index > reach && list_length - index > reach; }
};

/// The list under its deletion's lock, which the first step takes.
class LockedList {
 public:
  LockedList(const Partition& partition, const std::string& key, const Deletion& rules)
      : database{partition.database}, deletion{rules}, keys{partition.keys}, key_{key} {}
  LockedList(const LockedList&) = delete;
  LockedList& operator=(const LockedList&) = delete;

  ~LockedList() {
    if (is_unlocked) return;
    try {
      database.call(
          Command{scripts::end_deletion}
              .keys(keys.deletion_lock(key_), keys.deletion_copy(key_), keys.returned_jobs(key_))
              .add(name_));
    } catch (const std::exception&) {
      // ignored: both expire in a few seconds.
    }
  }

  /// Calls a script that includes shared/deletion.lua.
  redis::Reply step(const redis::Script& script, const Payloads& doomed,
                    const auto&... arguments) const {
    ScriptCall call{script};
    call.keys(key_, keys.deletion_lock(key_), keys.deletion_copy(key_), keys.returned_jobs(key_));
    call.add(name_, arguments...);
    for (const std::string_view payload : doomed) {
      call.add(payload);
      add_effects(call, keys, effects_when_gone(payload));
    }
    return database.call(call);
  }

  Payloads choose_from(const Page& page) const {
    Payloads doomed;
    for (const redis::Reply& job : page.jobs) {
      if (deletion.doomed(job.text)) doomed.push_back(job.text);
    }
    return doomed;
  }

  redis::Database& database;
  const Deletion& deletion;
  const Keyspace& keys;
  bool is_unlocked = false;

 private:
  const std::string& key_;
  std::string name_ = random_hex(8);
};

/// The copy of the jobs that stay, from its first page until it replaces the list.
/// lua/copy_kept.lua explains the steps.
class Copy {
 public:
  enum class Outcome { replaced, lost, impossible };

  /// `page` is the first to copy from. Once the list is replaced, it is the first that is left.
  Copy(LockedList& list, Page& page)
      : list_{list}, page_{page}, first_job_{page.jobs.front().text}, first_index_{page.index} {}

  Outcome run(Payloads doomed) {
    for (int changes = 0; changes < most_changes;) {
      const bool is_new = !page_.jobs.empty();
      if (is_new) add_mark(std::ssize(doomed));
      const Mark& mark = marks_.back();
      redis::Reply reply = list_.step(scripts::copy_kept, doomed, first_job_, first_index_,
                                      page_.list_length, before_origin_, mark.offset, mark.count,
                                      mark.digest, is_new ? mark.kept_before : mark.kept(), is_new);
      const std::string& outcome = reply[0].text;
      if (outcome == "impossible") return give_up(Outcome::impossible);
      if (outcome == "lost") return give_up(Outcome::lost);
      note_position(reply);
      if (outcome == "changed") {
        ++changes;
        if (!go_back()) break;
      } else {
        note_page(reply, is_new, doomed);
        if (outcome == "replaced") return finish();
      }
      doomed = list_.deletion.wants_more() ? list_.choose_from(page_) : Payloads{};
    }
    return give_up(Outcome::lost);
  }

 private:
  static constexpr int most_changes = 100;

  /// A page that the copy covers, to which it can go back.
  struct Mark {
    std::int64_t kept() const { return kept_before + count - left_out; }

    std::int64_t offset;
    std::int64_t count;
    std::string digest;
    std::int64_t kept_before;
    std::int64_t doomed;
    std::int64_t left_out = 0;
    /// Those that must wait until the list is replaced.
    std::vector<Effect> effects{};
  };

  void add_mark(std::int64_t doomed) {
    const Mark* last = marks_.empty() ? nullptr : &marks_.back();
    marks_.push_back({last != nullptr ? last->offset + last->count : 0, std::ssize(page_.jobs),
                      next_digest_, last != nullptr ? last->kept() : 0, doomed});
  }

  void drop_mark() {
    list_.deletion.reconsider(marks_.back().doomed);
    marks_.pop_back();
  }

  void note_position(redis::Reply& reply) {
    page_.list_length = reply[1].integer;
    first_job_ = std::move(reply[2].text);
    first_index_ = reply[3].integer;
    before_origin_ = reply[4].integer;
  }

  void note_page(redis::Reply& reply, bool is_new, const Payloads& doomed) {
    if (is_new) {
      Mark& mark = marks_.back();
      mark.digest = std::move(reply[5].text);
      mark.left_out = reply[6].integer;
      for (const redis::Reply& number : reply[7].elements) {
        std::ranges::move(effects_when_gone(doomed.at(number.integer)),
                          std::back_inserter(mark.effects));
      }
    }
    page_.index = reply[8].integer;
    page_.jobs = std::move(reply[9].elements);
    next_digest_ = std::move(reply[10].text);
    stride_ = 1;
  }

  /// Servers have reached the last page, or another program has removed a job before it. Returns
  /// whether an earlier page is left to go on from.
  bool go_back() {
    page_.jobs.clear();
    const std::int64_t end = page_.list_length - first_index_ - before_origin_;
    while (marks_.size() > 1 && marks_.back().offset >= end) drop_mark();
    for (std::int64_t step = 0; step < stride_ && !marks_.empty(); ++step) drop_mark();
    stride_ *= 2;
    return !marks_.empty();
  }

  Outcome give_up(Outcome outcome) {
    while (!marks_.empty()) drop_mark();
    return outcome;
  }

  Outcome finish() {
    std::int64_t deleted = 0;
    for (const Mark& mark : marks_) deleted += mark.left_out;
    list_.deletion.deleted(deleted);
    for (const Mark& mark : marks_) {
      if (!mark.effects.empty()) list_.database.call(effects_command(list_.keys, mark.effects));
    }
    return Outcome::replaced;
  }

  LockedList& list_;
  Page& page_;
  std::string first_job_;
  std::int64_t first_index_;
  std::int64_t before_origin_ = 0;
  std::vector<Mark> marks_;
  std::string next_digest_;
  std::int64_t stride_ = 1;
};

/// Goes through a list from its newest job.
class Sweep {
 public:
  explicit Sweep(LockedList& list) : list_{list} {}

  void run() {
    advance({});
    while (!page_.jobs.empty() && places_to_lose_ > 0 && list_.deletion.wants_more()) {
      const Payloads doomed = list_.choose_from(page_);
      !doomed.empty() && copies_to_try_ > 0 && page_.is_out_of_reach() ? copy_from_here(doomed)
                                                                       : advance(doomed);
    }
  }

 private:
  /// Deletes these jobs of the page in place, and reads the next.
  void advance(const Payloads& doomed) {
    redis::Reply reply =
        list_.step(scripts::delete_elements, doomed, page_.index, page_.list_length,
                   std::ssize(page_.jobs), page_.jobs.empty() ? "" : page_.jobs.front().text);
    const bool kept_place = !reply.is_nil() && reply[1].integer == 1;
    if (!kept_place) list_.deletion.reconsider(std::ssize(doomed));
    while (reply.is_nil()) {
      page_ = {};
      if (!list_.deletion.wants_more()) return;
      std::this_thread::sleep_for(wait_for_lock);
      reply = list_.step(scripts::delete_elements, {}, 0, 0, 0, "");
    }
    if (!kept_place && !page_.jobs.empty()) --places_to_lose_;
    page_ = {std::move(reply[4].elements), reply[3].integer, reply[2].integer};
    list_.is_unlocked = page_.jobs.empty();
    if (kept_place && !doomed.empty()) list_.deletion.deleted(reply[0].integer);
  }

  void copy_from_here(const Payloads& doomed) {
    const Copy::Outcome outcome = Copy{list_, page_}.run(doomed);
    if (outcome == Copy::Outcome::impossible) copies_to_try_ = 0;
    if (outcome != Copy::Outcome::lost) return;
    --copies_to_try_;
    page_ = {};
    advance({});
  }

  LockedList& list_;
  Page page_;
  /// Servers that empty a list between any two steps leave none of the jobs that it had at first.
  int places_to_lose_ = 20;
  int copies_to_try_ = 3;
};

}  // namespace

void delete_from_list(const Partition& partition, const std::string& key,
                      const Deletion& deletion) {
  LockedList list{partition, key, deletion};
  Sweep{list}.run();
}

}  // namespace interlock::store
