#include "support/random.hpp"

#include <cerrno>
#include <random>
#include <string_view>

#include <sys/random.h>

#include <interlock/errors.hpp>

#include "support/text.hpp"

namespace interlock {

std::string random_hex(std::size_t bytes) {
  std::string hex(2 * bytes, '\0');
  for (std::size_t filled = 0; filled < bytes;) {
    const ssize_t count = ::getrandom(&hex[bytes + filled], bytes - filled, 0);
    if (count < 0 && errno != EINTR) throw Error{"cannot get random bytes: " + error_text(errno)};
    if (count > 0) filled += static_cast<std::size_t>(count);
  }
  constexpr std::string_view digits = "0123456789abcdef";
  for (std::size_t index = 0; index < bytes; ++index) {
    const auto byte = static_cast<unsigned char>(hex[bytes + index]);
    hex[2 * index] = digits[byte >> 4];
    hex[2 * index + 1] = digits[byte & 15];
  }
  return hex;
}

double random_fraction() {
  thread_local std::minstd_rand engine{std::random_device{}()};
  return static_cast<double>(engine() - 1) / static_cast<double>(std::minstd_rand::max());
}

}  // namespace interlock
