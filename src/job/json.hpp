#pragma once

// JSON as slices of its own text, so that values are never re-encoded. Each function checks all
// of the text, against the limits on payloads too, and throws InvalidJob with the bare cause.

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace interlock::job {

/// Each argument and field of a payload takes memory of its own for as long as the job runs.
inline constexpr std::size_t max_arguments = 50'000;
inline constexpr std::size_t max_fields = 4'000;

struct Member {
  /// As written, without its quotes.
  std::string_view name;
  std::string_view json;
};

/// Inline, so that comparing with a literal name costs next to nothing.
inline std::optional<std::string_view> find(std::span<const Member> members,
                                            std::string_view name) {
  // As in Ruby, the last of two equal names counts.
  for (std::size_t index = members.size(); index-- > 0;) {
    if (members[index].name == name) return members[index].json;
  }
  return std::nullopt;
}

/// Fills `members`, and `elements` with the elements of the member `array_name`. Both vectors
/// keep their memory, so reading job after job allocates nothing. The limits above apply.
void split_object(std::string_view json, std::vector<Member>& members, std::string_view array_name,
                  std::vector<std::string_view>& elements);
std::vector<Member> split_object(std::string_view json);
std::vector<std::string_view> split_array(std::string_view json);

/// Appends one value of a payload's field, without the spaces between its tokens.
void append_compact(std::string& out, std::string_view json);

/// The text of a JSON string that one of the functions above has checked.
std::string unescape(std::string_view json);

bool is_utf8(std::string_view text);

/// "string", "integer", "float", "boolean", "null", "array" or "object".
std::string_view json_type(std::string_view json);

}  // namespace interlock::job
