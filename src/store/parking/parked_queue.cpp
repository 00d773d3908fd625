#include "store/parking/parked_queue.hpp"

#include <interlock/arguments.hpp>
#include <interlock/errors.hpp>

#include "job/canonical_json.hpp"
#include "job/json.hpp"
#include "support/digest.hpp"
#include "support/text.hpp"

namespace interlock::store {

std::string ParkedClass::id() const {
  return '[' + json_string(queue) + ',' + json_string(class_name) + ']';
}

std::optional<ParkedClass> ParkedClass::from_id(std::string_view id) {
  try {
    auto [queue, class_name] = detail::decode_all<std::string, std::string>(job::split_array(id));
    return ParkedClass{std::move(queue), std::move(class_name)};
  } catch (const Error&) {
    return std::nullopt;
  }
}

ParkedQueue ParkedQueue::limited(ParkedClass parked_class, std::string_view key) {
  // Key names show in listings, and an argument may be large or secret. Numbers are neither.
  const bool shown = key.empty() || (key.size() <= 20 && job::json_type(key) == "integer");
  if (shown) return {std::move(parked_class), std::string{"limit:"}.append(key)};
  // Ruby and Rails escape some characters differently.
  const std::string plain = key.starts_with('"') ? job::unescape(key) : job::canonical_json(key);
  return {std::move(parked_class), "limit:#" + sha256_hex(plain).substr(0, 32)};
}

}  // namespace interlock::store
