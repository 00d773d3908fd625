#pragma once

#include <string>
#include <string_view>

namespace interlock::job {

/// One JSON value without spaces between its tokens, with the members of each object in the order
/// of their names, and with strings and floats spelt as our encoder does. An integer keeps its
/// digits, and is never equal to a float. `json` must have been checked already, as part of a
/// payload.
std::string canonical_json(std::string_view json);

/// A quick test of JSON without spaces. If it is false, the text may be canonical all the same.
bool is_plainly_canonical(std::string_view compact_json);

}  // namespace interlock::job
