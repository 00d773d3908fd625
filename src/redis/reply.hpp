#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

struct redisReader;

namespace interlock::redis {

/// What Redis answered to one command.
struct Reply {
  enum class Type { nil, integer, text, array, error };

  bool is_nil() const { return type == Type::nil; }
  bool is_error() const { return type == Type::error; }
  /// Whether this is an error with the given code, such as `NOSCRIPT`.
  bool is_error(std::string_view code) const { return is_error() && text.starts_with(code); }

  /// An integer or a number in text, such as a score or a counter. Anything else is 0.
  double number() const;
  /// The text after `name` in an array of names and values. Empty if there is none.
  std::string_view field(std::string_view name) const;

  const Reply& operator[](std::size_t index) const { return elements.at(index); }
  Reply& operator[](std::size_t index) { return elements.at(index); }

  Type type = Type::nil;
  std::int64_t integer = 0;
  std::string text{};
  std::vector<Reply> elements{};
};

/// The strings in the `text` of a reply that its command asked to have packed.
std::vector<std::string_view> unpack(std::string_view packed);

/// Turns the bytes of a connection into replies.
class ReplyReader {
 public:
  ReplyReader();
  void feed(std::string_view bytes);
  /// No value until a whole reply has been fed. Throws Error if the bytes are not RESP.
  std::optional<Reply> next(bool packed = false);

 private:
  std::unique_ptr<redisReader, void (*)(redisReader*)> reader_;
};

}  // namespace interlock::redis
