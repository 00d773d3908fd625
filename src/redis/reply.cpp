#include "redis/reply.hpp"

#include <algorithm>
#include <cstring>
#include <new>

#include <hiredis/hiredis.h>

#include <interlock/errors.hpp>

#include "support/text.hpp"

namespace interlock::redis {
namespace {

/// The place for the value that hiredis has just read. hiredis owns a root until it is complete.
Reply* place(const redisReadTask* task, Reply::Type type) {
  Reply* reply = task->parent != nullptr
                     ? &static_cast<Reply*>(task->parent->obj)->elements.emplace_back()
                     : new Reply;
  reply->type = type;
  return reply;
}

/// Each string follows its size.
Reply* pack(const redisReadTask* task, std::string_view text) {
  auto* array = static_cast<Reply*>(task->parent->obj);
  const std::size_t size = text.size();
  if (task->idx == 0) {
    constexpr std::size_t most_guessed = std::size_t{16} << 20;
    const auto count = static_cast<std::size_t>(task->parent->elements);
    array->text.reserve(std::min(count * (size + size / 16 + sizeof size), most_guessed));
  }
  array->text.append(reinterpret_cast<const char*>(&size), sizeof size).append(text);
  return array;
}

/// Builds our replies directly, with no tree of hiredis's own in between.
constexpr redisReplyObjectFunctions make_builders() {
  redisReplyObjectFunctions builders{};
  builders.createString = [](const redisReadTask* task, char* text, std::size_t size) -> void* {
    if (task->privdata != nullptr && task->parent != nullptr) return pack(task, {text, size});
    Reply* reply =
        place(task, task->type == REDIS_REPLY_ERROR ? Reply::Type::error : Reply::Type::text);
    reply->text.assign(text, size);
    return reply;
  };
  // The type of `size` differs between versions of hiredis.
  builders.createArray = [](const redisReadTask* task, auto size) -> void* {
    Reply* reply = place(task, Reply::Type::array);
    if (task->privdata == nullptr) reply->elements.reserve(static_cast<std::size_t>(size));
    return reply;
  };
  builders.createInteger = [](const redisReadTask* task, long long value) -> void* {
    Reply* reply = place(task, Reply::Type::integer);
    reply->integer = value;
    return reply;
  };
  builders.createNil = [](const redisReadTask* task) -> void* {
    return place(task, Reply::Type::nil);
  };
  builders.freeObject = [](void* root) { delete static_cast<Reply*>(root); };
  return builders;
}

constexpr redisReplyObjectFunctions builders = make_builders();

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
  redisReaderFeed(reader_.get(), &bytes.front(), bytes.size());
}

std::optional<Reply> ReplyReader::next(bool packed) {
  reader_->privdata = packed ? this : nullptr;
  void* root = nullptr;
  if (redisReaderGetReply(reader_.get(), &root) != REDIS_OK) {
    throw Error{"the answer is not from Redis: " + printable(reader_->errstr)};
  }
  if (root == nullptr) return std::nullopt;
  const std::unique_ptr<Reply> reply{static_cast<Reply*>(root)};
  return std::move(*reply);
}

}  // namespace interlock::redis
