#pragma once

#include <string>

#include <nlohmann/json.hpp>

namespace interlock::store {

/// Bytes that are not UTF-8 are replaced, where `dump` itself would throw.
inline std::string dump(const nlohmann::json& value) {
  return value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace interlock::store
