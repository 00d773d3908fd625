#include "store/inspect/stand_in.hpp"

#include <array>

#include <interlock/errors.hpp>

#include "store/scripts.hpp"
#include "support/random.hpp"
#include "support/text.hpp"

namespace interlock::store {
namespace {

using namespace std::string_view_literals;
using redis::Command;

constexpr std::string_view prefix = "\0oversized "sv;
constexpr std::int64_t part_bytes = std::int64_t{1} << 20;
/// From the last read, which may wait for whoever takes the output.
constexpr std::int64_t copy_lifetime_ms = 600'000;

/// Without a last character of several bytes, which may be incomplete.
std::string_view whole_characters(std::string_view text) {
  for (std::size_t back = 1; back <= 3 && back < text.size(); ++back) {
    const auto byte = static_cast<unsigned char>(text[text.size() - back]);
    if (byte >= 0xC0) return text.substr(0, text.size() - back);
  }
  return text;
}

}  // namespace

bool is_stand_in(std::string_view payload) {
  return payload.starts_with(prefix);
}

std::int64_t stored_size(std::string_view payload) {
  if (!is_stand_in(payload)) return std::ssize(payload);
  const std::string_view rest = payload.substr(prefix.size());
  return parse_number<std::int64_t>(rest.substr(0, rest.find(' '))).value_or(std::ssize(payload));
}

OversizedJob::OversizedJob(const Partition& partition, std::string_view stand_in,
                           const Location& location)
    : database_{partition.database},
      key_{partition.keys.export_copy(random_hex(8))},
      size_{stored_size(stand_in)} {
  Command copy{scripts::copy_oversized};
  copy.keys(location.key, key_);
  copy.add(stand_in, copy_lifetime_ms, location.score, location.index, location.length);
  exists_ = database_.call(copy).integer == 1;
}

OversizedJob::~OversizedJob() {
  try {
    database_.call(Command{"DEL", key_});
  } catch (const std::exception&) {
    // ignored: it expires.
  }
}

void OversizedJob::for_each_part(const std::function<void(std::string_view)>& visit) const {
  for (std::int64_t start = 0; start < size_;) {
    const std::vector<redis::Reply> replies =
        database_.call(std::array{Command{"GETRANGE", key_, start, start + part_bytes - 1},
                                  Command{"PEXPIRE", key_, copy_lifetime_ms}});
    std::string_view part = replies[0].text;
    if (part.empty()) throw Error{"Redis has dropped the copy of an oversized job"};
    if (start + std::ssize(part) < size_) part = whole_characters(part);
    visit(part);
    start += std::ssize(part);
  }
}

}  // namespace interlock::store
