#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "store/store.hpp"

namespace interlock::store {

inline constexpr std::chrono::seconds cursor_lifetime = std::chrono::days{30};

struct StoredCursor {
  /// A resumable job's last checkpoint.
  std::optional<std::string> json;
  bool is_cancelled;
};

StoredCursor load_cursor(const Partition& partition, std::string_view jid);

enum class CursorSave { not_in_flight, saved, cancelled };

/// It is kept until the job ends, or for its lifetime after the last save.
CursorSave save_cursor(const Partition& partition, std::string_view owner, std::int64_t list,
                       std::string_view jid, std::string_view json);

}  // namespace interlock::store
