#include "job/backtrace.hpp"

#include <memory>
#include <sstream>

#include <openssl/evp.h>
#include <zlib.h>

#include <interlock/errors.hpp>

#include "job/fields.hpp"
#include "support/text.hpp"

namespace interlock::job {
namespace {

constexpr std::size_t most_backtrace_bytes = 500'000;

/// Empty if it is not base64 of zlib, or is too large.
std::string unpack(std::string_view packed) {
  if (packed.size() > most_backtrace_bytes) return "";
  std::vector<unsigned char> bytes(packed.size() + 1);
  int size = 0;
  const std::unique_ptr<EVP_ENCODE_CTX, decltype(&EVP_ENCODE_CTX_free)> base64{EVP_ENCODE_CTX_new(),
                                                                               EVP_ENCODE_CTX_free};
  EVP_DecodeInit(base64.get());
  EVP_DecodeUpdate(base64.get(), bytes.data(), &size,
                   reinterpret_cast<const unsigned char*>(packed.data()),
                   static_cast<int>(packed.size()));
  int rest = 0;
  EVP_DecodeFinal(base64.get(), &bytes[size], &rest);

  std::string text(most_backtrace_bytes, '\0');
  uLongf length = text.size();
  const int result =
      ::uncompress(reinterpret_cast<Bytef*>(text.data()), &length, bytes.data(), size + rest);
  text.resize(result == Z_OK ? length : 0);
  return text;
}

}  // namespace

std::string packed_backtrace(const std::string& backtrace) {
  std::string json = "[";
  std::istringstream lines{backtrace};
  for (std::string line; std::getline(lines, line); json += ',') append_json_string(json, line);
  json.back() = ']';
  uLongf size = ::compressBound(json.size());
  std::vector<unsigned char> compressed(size);
  ::compress(compressed.data(), &size, reinterpret_cast<const Bytef*>(json.data()), json.size());
  std::string text(4 * ((size + 2) / 3), '\0');
  ::EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()), compressed.data(),
                    static_cast<int>(size));
  return text;
}

std::vector<std::string> backtrace_of(const Payload& payload) {
  // Sidekiq before 6 wrote the array as it is.
  const auto packed = payload.string(field::error_backtrace);
  const std::string json =
      packed ? unpack(*packed) : std::string{payload.json(field::error_backtrace).value_or("[]")};
  std::vector<std::string> lines;
  try {
    for (const std::string_view line : split_array(json)) {
      lines.push_back(line.starts_with('"') ? unescape(line) : std::string{line});
    }
  } catch (const InvalidJob&) {
    // ignored: the rest of the job is still worth showing.
  }
  return lines;
}

}  // namespace interlock::job
