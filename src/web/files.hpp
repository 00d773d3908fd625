#pragma once

#include <map>
#include <string_view>

namespace interlock::web {

/// The text of each file in assets/ and views/, by its name.
const std::map<std::string_view, std::string_view>& embedded_files();

}  // namespace interlock::web
