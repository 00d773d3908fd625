#include "admin/audit.hpp"

#include <fmt/format.h>

#include <interlock/errors.hpp>

#include "support/spelling.hpp"
#include "support/time.hpp"

namespace interlock::admin {

Change Author::entry(std::string action, std::string target, std::string details) const {
  return {{wall_now(), name, std::move(action), std::move(target), reason, std::move(details)},
          watcher};
}

std::int64_t audited(Store& store, const Change& entry,
                     const std::function<void(const Tally&)>& change) {
  constexpr std::int64_t many = 1000;
  std::int64_t total = 0;
  const auto record = [&](std::string_view state) {
    store::AuditEntry counted = entry;
    counted.time = wall_now();
    counted.details = fmt::format("{}{}", count_of(total, "job"), state);
    store::record_change(store, counted);
  };
  try {
    change([&](std::int64_t count) {
      total += count;
      if (entry.watcher) entry.watcher(count);
      if (total > many && total - count <= many) record(" so far, and going on");
    });
  } catch (const Interrupted&) {
    if (total > 0) record(", and then it was stopped");
    return total;
  } catch (const Error& cause) {
    if (total == 0) throw;
    try {
      record(", and then it failed");
    } catch (const Error&) {
      // ignored: the first error says why.
    }
    throw Error{
        fmt::format("{} stopped after {}: {}", entry.action, count_of(total, "job"), cause.what())};
  }
  if (total > 0) record("");
  return total;
}

}  // namespace interlock::admin
