// Bytes from whatever listens at a Redis URL. A lone LF stands for CRLF, which keeps seeds legible.

#include <algorithm>

#include <interlock/errors.hpp>

#include "fuzz/target.hpp"
#include "redis/reply.hpp"

namespace interlock::fuzz {
namespace {

using redis::Reply;

/// The replies before the first mistake, when the bytes arrive `step` at a time.
std::vector<Reply> read(std::string_view bytes, std::size_t step, bool packed) {
  std::vector<Reply> replies;
  redis::ReplyReader reader;
  try {
    for (std::size_t start = 0; start < bytes.size(); start += step) {
      reader.feed(bytes.substr(start, step));
      while (auto reply = reader.next(packed)) replies.push_back(std::move(*reply));
    }
  } catch (const Error& refusal) {
    require_readable(refusal.what());
  }
  return replies;
}

bool are_equal(const Reply& left, const Reply& right) {
  return left.type == right.type && left.integer == right.integer && left.text == right.text &&
         std::ranges::equal(left.elements, right.elements, are_equal);
}

bool is_packed_form(const Reply& packed, const Reply& plain) {
  if (plain.type != Reply::Type::array) return are_equal(packed, plain);
  std::vector<std::string_view> strings;
  for (const Reply& element : plain.elements) {
    if (element.type == Reply::Type::text || element.is_error()) strings.push_back(element.text);
  }
  return redis::unpack(packed.text) == strings;
}

void check(std::string_view input) {
  std::string bytes;
  for (const char byte : input) {
    if (byte == '\n' && !bytes.ends_with('\r')) bytes += '\r';
    bytes += byte;
  }
  const std::vector<Reply> whole = read(bytes, bytes.size(), false);
  require(std::ranges::equal(read(bytes, 3, false), whole, are_equal),
          "replies do not depend on how their bytes arrive");
  require(std::ranges::equal(read(bytes, 7, true), whole, is_packed_form),
          "a packed reply holds the same strings");
}

const Target target{"redis_reply", check};

}  // namespace
}  // namespace interlock::fuzz
