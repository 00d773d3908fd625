#pragma once

#include <string>
#include <string_view>

namespace interlock {

std::string sha256_hex(std::string_view text);

}  // namespace interlock
