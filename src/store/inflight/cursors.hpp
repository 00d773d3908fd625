#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "store/store.hpp"

namespace interlock::store {

/// A resumable job's last checkpoint, as JSON.
std::optional<std::string> load_cursor(const Partition& partition, std::string_view jid);

/// It is kept until the job ends, or for 30 days after the last save. Returns false instead if the
/// job's in-flight list is no longer in flight.
bool save_cursor(const Partition& partition, std::string_view owner, std::int64_t list,
                 std::string_view jid, std::string_view json);

}  // namespace interlock::store
