#pragma once

#include <string_view>

namespace interlock::subreaper {

/// The bytes of the program that main.cpp builds.
std::string_view image();

}  // namespace interlock::subreaper
