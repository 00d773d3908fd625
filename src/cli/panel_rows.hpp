#pragma once

#include <functional>
#include <string>
#include <vector>

#include <interlock/command.hpp>

namespace interlock::cli {

/// For `Panel::rows`: answers within a second, whatever `service` does. `read` must own all that it
/// uses. It runs on another thread, one call at a time, which views share. While it is slow they
/// get its last answer if that is recent, and otherwise an Error.
std::function<std::vector<Record>(Invocation&)> without_waiting(
    std::string service, std::function<std::vector<Record>()> read);

}  // namespace interlock::cli
