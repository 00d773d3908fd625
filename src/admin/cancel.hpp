#pragma once

#include <string>

#include "admin/audit.hpp"
#include "admin/jobs.hpp"

namespace interlock::admin {

struct Cancelled {
  /// A sentence for the operator.
  std::string describe(const std::string& jid) const;

  /// Where the job was in the end.
  JobSet set;
  /// The process that was told to stop it. Empty if it was deleted instead.
  std::string process{};
};

/// Once this returns, the job never starts again. It deletes a waiting job. For a busy one it
/// stores the cancel and waits until that is certain to hold. Throws Error if there is no such job,
/// if it is dead, or if the cancel cannot be made sure; what has been stored then stays.
Cancelled cancel_job(Store& store, const Author& author, const std::string& jid);

}  // namespace interlock::admin
