#include "redis/command.hpp"

#include <array>
#include <charconv>

namespace interlock::redis {
namespace {

void append_header(std::string& out, char type, std::size_t length) {
  std::array<char, 24> text{type};
  char* end = std::to_chars(&text[1], &text[21], length).ptr;
  *end++ = '\r';
  *end++ = '\n';
  out.append(text.data(), static_cast<std::size_t>(end - text.data()));
}

void append_word(std::string& out, std::string_view word) {
  append_header(out, '$', word.size());
  out += word;
  out += '\r';
  out += '\n';
}

}  // namespace

void Command::Words::append(std::string_view word) {
  // Most commands fit, which spares them the first three reallocations.
  if (count == 0) encoded.reserve(160);
  append_word(encoded, word);
  ++count;
}

void Command::Words::append_integer(std::int64_t number) {
  std::array<char, 20> digits{};
  append({digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr});
}

std::string_view Command::routing_key() const {
  const std::string_view words = (script_ != nullptr ? keys_ : arguments_).encoded;
  if (words.empty()) return {};
  std::size_t length = 0;
  const char* header_end = std::from_chars(words.begin() + 1, words.end(), length).ptr;
  return {header_end + 2, length};
}

void Command::encode(std::string& out, bool knows_script) const {
  if (script_ == nullptr) {
    append_header(out, '*', 1 + arguments_.count);
    append_word(out, name_);
  } else {
    append_header(out, '*', 3 + keys_.count + arguments_.count);
    append_word(out, knows_script ? "EVALSHA" : "EVAL");
    append_word(out, knows_script ? script_->sha1 : script_->source);
    append_word(out, std::to_string(keys_.count));
    out += keys_.encoded;
  }
  out += arguments_.encoded;
}

}  // namespace interlock::redis
