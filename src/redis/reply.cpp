#include "redis/reply.hpp"

#include <algorithm>
#include <cstring>
#include <new>

#include <hiredis/hiredis.h>

#include <interlock/errors.hpp>

#include "support/text.hpp"

namespace interlock::redis {
namespace {

/// What is set aside on the word of a reply's header.
constexpr std::size_t most_guessed_bytes = std::size_t{16} << 20;
/// What a reader keeps between replies.
constexpr std::size_t most_kept_bytes = std::size_t{1200} << 10;

/// The place for the value that hiredis has just read. hiredis owns a root until it is complete.
Reply* place(const redisReadTask* task, Reply value) {
  if (task->parent == nullptr) return new Reply{std::move(value)};
  return &static_cast<Reply*>(task->parent->obj)->elements.emplace_back(std::move(value));
}

/// Each string follows its size.
Reply* pack(const redisReadTask* task, std::string_view text) {
  auto* array = static_cast<Reply*>(task->parent->obj);
  const std::size_t size = text.size();
  const std::size_t roomy = size + size / 16 + sizeof size;
  if (size > most_guessed_bytes) {
    // Without room to spare, the next string would double it.
    array->text.reserve(array->text.size() + roomy);
  } else if (task->idx == 0) {
    const auto count = static_cast<std::size_t>(task->parent->elements);
    array->text.reserve(std::min(count * roomy, most_guessed_bytes));
  }
  array->text.append(reinterpret_cast<const char*>(&size), sizeof size).append(text);
  return array;
}

Reply* build_string(const redisReadTask* task, std::string_view text) {
  if (task->privdata != nullptr && task->parent != nullptr) return pack(task, text);
  const auto type = task->type == REDIS_REPLY_ERROR ? Reply::Type::error : Reply::Type::text;
  return place(task, {.type = type, .text = std::string{text}});
}

Reply* build_array(const redisReadTask* task, std::size_t size) {
  Reply array{.type = Reply::Type::array};
  if (task->privdata == nullptr) {
    array.elements.reserve(std::min(size, most_guessed_bytes / sizeof(Reply)));
  }
  return place(task, std::move(array));
}

/// No exception may pass through hiredis, which takes null to mean that memory has run out.
template <class Build>
void* or_null(Build build) noexcept {
  try {
    return build();
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}

/// Builds our replies directly, with no tree of hiredis's own in between.
template <class Builders>
constexpr Builders make_builders() {
  Builders builders{};
  builders.createString = [](const redisReadTask* task, char* text, std::size_t size) {
    return or_null([&] { return build_string(task, {text, size}); });
  };
  // The type of `size` differs between versions of hiredis.
  builders.createArray = [](const redisReadTask* task, auto size) -> void* {
    return or_null([&] { return build_array(task, static_cast<std::size_t>(size)); });
  };
  builders.createInteger = [](const redisReadTask* task, long long value) {
    return or_null([&] { return place(task, {.type = Reply::Type::integer, .integer = value}); });
  };
  builders.createNil = [](const redisReadTask* task) {
    return or_null([&] { return place(task, {}); });
  };
  // From version 1, hiredis reads RESP3's types unasked, and makes up a pointer if these are unset.
  if constexpr (requires { builders.createBool; }) {
    builders.createDouble = [](const redisReadTask* task, double, char* text, std::size_t size) {
      return or_null([&] { return build_string(task, {text, size}); });
    };
    builders.createBool = [](const redisReadTask* task, int value) {
      return or_null([&] { return place(task, {.type = Reply::Type::integer, .integer = value}); });
    };
  }
  builders.freeObject = [](void* root) { delete static_cast<Reply*>(root); };
  return builders;
}

constexpr auto builders = make_builders<redisReplyObjectFunctions>();

}  // namespace

double Reply::number() const {
  if (type == Type::integer) return static_cast<double>(integer);
  return parse_number<double>(text).value_or(0);
}

std::string_view Reply::field(std::string_view name) const {
  for (std::size_t index = 0; index + 1 < elements.size(); index += 2) {
    if (elements[index].text == name) return elements[index + 1].text;
  }
  return {};
}

std::vector<std::string_view> unpack(std::string_view packed) {
  std::vector<std::string_view> texts;
  for (std::size_t size = 0; !packed.empty(); packed.remove_prefix(sizeof size + size)) {
    std::memcpy(&size, packed.data(), sizeof size);
    if (texts.empty()) texts.reserve(packed.size() / (sizeof size + size) + 8);
    texts.push_back(packed.substr(sizeof size, size));
  }
  return texts;
}

ReplyReader::ReplyReader()
    : reader_{redisReaderCreateWithFunctions(const_cast<redisReplyObjectFunctions*>(&builders)),
              redisReaderFree} {
  if (!reader_) throw std::bad_alloc{};
  // With the default of 16 KiB, every large batch would allocate a new buffer.
  reader_->maxbuf = std::size_t{4} << 20;
}

void ReplyReader::feed(std::string_view bytes) {
  if (!bytes.empty()) redisReaderFeed(reader_.get(), &bytes.front(), bytes.size());
}

std::optional<Reply> ReplyReader::next(bool packed) {
  reader_->privdata = packed ? this : nullptr;
  const bool has_swollen = reader_->len > most_kept_bytes;
  void* root = nullptr;
  if (redisReaderGetReply(reader_.get(), &root) != REDIS_OK) {
    if (reader_->err == REDIS_ERR_OOM) throw Error{"the answer does not fit in memory"};
    throw Error{"the answer is not from Redis: " + printable(reader_->errstr)};
  }
  if (root == nullptr) return std::nullopt;
  const std::unique_ptr<Reply> reply{static_cast<Reply*>(root)};
  // hiredis would keep its buffer until the next bytes arrive.
  if (has_swollen && reader_->pos == reader_->len) *this = ReplyReader{};
  return std::move(*reply);
}

}  // namespace interlock::redis
