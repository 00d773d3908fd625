#pragma once

#include <span>
#include <string>
#include <string_view>

namespace interlock::job {

/// Whether a payload's field may show where arguments are hidden: Sidekiq or Interlock writes it,
/// it is one of `meta.*`, or the user has listed it in `loggable`. Other software keeps anything in
/// a payload, from a session's attributes to its own digests of the arguments.
bool is_visible_field(std::string_view name, std::span<const std::string> loggable);

}  // namespace interlock::job
