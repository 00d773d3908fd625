#include "support/digest.hpp"

#include <array>

#include <openssl/sha.h>

#include "support/text.hpp"

namespace interlock {

std::string sha256_hex(std::string_view text) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data());
  return to_hex(digest);
}

}  // namespace interlock
