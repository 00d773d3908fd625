#pragma once

#include <string>
#include <string_view>

namespace interlock::job {

/// One JSON value without spaces between its tokens, and with the members of each object in the
/// order of their names. Strings and numbers keep their spelling, because digests of the result are
/// stored in Redis. `json` must have been checked already, as part of a payload.
std::string canonical_json(std::string_view json);

}  // namespace interlock::job
