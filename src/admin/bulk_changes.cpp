#include "admin/bulk_changes.hpp"

#include <fmt/format.h>

namespace interlock::admin {

std::string_view verb_of(BulkAction action) {
  return action == BulkAction::retry ? "retry" : "delete";
}

std::string_view activity_of(BulkAction action) {
  return action == BulkAction::retry ? "enqueueing" : "deleting";
}

void require_possible(BulkAction action, JobSet set) {
  action == BulkAction::retry ? require_retryable(set) : require_deletable(set);
}

Record BulkResult::record() const {
  if (action == BulkAction::retry) {
    return {{"enqueued", retried.enqueued},
            {"duplicates", retried.duplicates},
            {"unusable", retried.unusable}};
  }
  Record fields{{"deleted", deleted}};
  if (spared > 0) fields.emplace_back("spared", spared);
  return fields;
}

std::string BulkResult::describe(std::string (*count)(std::int64_t, std::string_view)) const {
  std::string text = action == BulkAction::retry
                         ? fmt::format("Enqueued {}.", count(retried.enqueued, "job"))
                         : fmt::format("Deleted {}.", count(deleted, "job"));
  if (retried.duplicates > 0) {
    text += fmt::format(" Removed {} of waiting jobs.", count(retried.duplicates, "duplicate"));
  }
  if (retried.unusable > 0) {
    text += fmt::format(" Kept {} that cannot be enqueued.", count(retried.unusable, "job"));
  }
  if (spared > 0) {
    text += fmt::format(" Spared {} with a time after the start.", count(spared, "job"));
  }
  return text;
}

BulkResult change_jobs(Store& store, const Author& author, BulkAction action,
                       const BulkChange& change, BulkProgress& progress) {
  BulkResult result{action};
  if (action == BulkAction::retry) {
    result.retried = retry_selected(store, author, change, progress);
  } else {
    result.deleted = delete_selected(store, author, change, progress);
  }
  result.spared = progress.spared;
  result.was_stopped = progress.stop.stop_requested();
  return result;
}

}  // namespace interlock::admin
