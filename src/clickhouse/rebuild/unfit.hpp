#pragma once

#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <interlock/errors.hpp>

namespace interlock::clickhouse::rebuild {

/// A view's definition does not settle what its target should hold. The message is a clause, which
/// the caller puts after what cannot be done.
class Unfit : public Error {
 public:
  using Error::Error;
};

/// The whole sentence for a view that is not rebuilt.
inline std::string refusal_of(std::string_view view, const Unfit& cause) {
  return fmt::format("{} cannot be rebuilt exactly: {}", view, cause.what());
}

template <class... Values>
[[noreturn]] void refuse(fmt::format_string<Values...> why, Values&&... values) {
  throw Unfit{fmt::format(why, std::forward<Values>(values)...)};
}

}  // namespace interlock::clickhouse::rebuild
