#pragma once

#include <fstream>
#include <string>

namespace interlock::test {

/// A process that nobody has reaped yet has ended too.
inline bool has_ended(const std::string& pid) {
  std::string status;
  std::getline(std::ifstream{"/proc/" + std::to_string(std::stoi(pid)) + "/stat"}, status);
  return status.empty() || status.find(") Z ") != std::string::npos;
}

}  // namespace interlock::test
