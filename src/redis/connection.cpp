#include "redis/connection.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>
#include <poll.h>

#include <interlock/errors.hpp>

#include "support/text.hpp"

namespace interlock::redis {
namespace {

// Most connections only ever read short replies, so the buffer grows on demand.
constexpr std::size_t first_read_bytes = 2048;
constexpr std::size_t most_read_bytes = std::size_t{64} * 1024;
constexpr std::size_t most_kept_write_bytes = std::size_t{1} << 20;

/// Any other refusal, such as LOADING or MISCONF, is about a state of Redis's own that may pass.
bool is_about_our_settings(const Reply& refusal) {
  if (refusal.is_error("ERR max number of clients")) return false;
  return std::ranges::any_of(std::array{"ERR", "WRONGPASS", "NOAUTH", "NOPERM", "DENIED"},
                             [&](const char* code) { return refusal.is_error(code); });
}

}  // namespace

Connection::Connection(const Address& address)
    : server_{address.describe()}, incoming_(first_read_bytes) {
  try {
    stream_ = open_socket(address);
    if (address.tls) stream_ = open_tls(std::move(stream_), address.host, *address.tls);
    greet(address);
  } catch (const ConfigError&) {
    throw;
  } catch (const Error& cause) {
    throw RedisUnavailable{fmt::format("cannot reach Redis at {}: {}", server_, cause.what())};
  }
}

void Connection::greet(const Address& address) {
  const auto require = [&](const Command& command, std::string_view what) {
    send(command);
    const Reply reply = receive();
    if (!reply.is_error() || (command.name() == "PING" && reply.is_error("NOPERM"))) return;
    if (!is_about_our_settings(reply)) throw Error{printable(reply.text)};
    // A Redis that knows no AUTH command repeats its arguments.
    const bool echoes = !address.password.empty() && reply.is_error("ERR unknown command");
    throw ConfigError{fmt::format("Redis at {} refused {}: {}", server_, what,
                                  echoes ? "unknown command" : printable(reply.text))};
  };
  if (!address.user.empty()) {
    require(Command{"AUTH", address.user, address.password}, "the user or password");
  } else if (!address.password.empty()) {
    require(Command{"AUTH", address.password}, "the password");
  }
  // Shows that the server is serving, before any write whose outcome could be unknown.
  require(Command{"PING"}, "the connection");
  if (address.database != 0) require(Command{"SELECT", address.database}, "the database number");

  // Unlike INFO and ROLE, HELLO is open to every ACL user.
  send(Command{"HELLO", 2});
  const Reply hello = receive();
  if (hello.field("mode") == "cluster") mode_ = Mode::cluster;
  if (hello.field("mode") == "sentinel") mode_ = Mode::sentinel;
  is_replica_ = hello.field("role") == "replica";
}

std::vector<Reply> Connection::exchange(std::span<const Command* const> commands) {
  send(commands);
  std::vector<Reply> replies;
  replies.reserve(commands.size());
  for (const Command* command : commands) replies.push_back(receive(command->packs_reply()));
  resend_forgotten_scripts(commands, replies);
  return replies;
}

// A call of a script that Redis has forgotten did not run, so sending it again is safe.
void Connection::resend_forgotten_scripts(std::span<const Command* const> commands,
                                          std::vector<Reply>& replies) {
  const auto resend = [&](std::size_t index) {
    send(*commands[index]);
    replies[index] = receive(commands[index]->packs_reply());
  };
  bool resent = false;
  for (std::size_t index = 0; index < commands.size(); ++index) {
    if (replies[index].is_error("NOSCRIPT")) {
      known_scripts_.clear();
      // ASKING covers only the command after it, and WAIT only those before it.
      if (index > 0 && commands[index - 1]->name() == "ASKING") resend(index - 1);
      resend(index);
      resent = true;
    } else if (resent && commands[index]->name() == "WAIT") {
      resend(index);
    }
  }
}

void Connection::send(const Command& command) {
  encode(command);
  flush();
}

void Connection::send(std::span<const Command* const> commands) {
  // Growing by steps would hold a large request twice.
  std::size_t bytes = 0;
  for (const Command* command : commands) bytes += command->bytes();
  if (bytes > most_kept_write_bytes) outgoing_.reserve(bytes + bytes / 8);
  for (const Command* command : commands) encode(*command);
  flush();
}

Reply Connection::receive(bool packed, std::size_t most_bytes) {
  try {
    for (std::size_t bytes = 0;;) {
      if (std::optional<Reply> reply = reader_.next(packed)) return std::move(*reply);
      if (bytes > most_bytes) throw Error{"it is too large"};
      const std::size_t count = stream_->read(incoming_);
      bytes += count;
      reader_.feed({incoming_.data(), count});
      if (count == incoming_.size()) incoming_.resize(most_read_bytes);
    }
  } catch (const Error& cause) {
    lost(cause);
  }
}

Reply Connection::receive_without_text() {
  const auto read = [&] { return std::string_view{incoming_.data(), stream_->read(incoming_)}; };
  try {
    std::string_view bytes = read();
    const std::size_t header = bytes.starts_with('$') ? bytes.find("\r\n") : std::string_view::npos;
    const auto size = parse_number<std::size_t>(bytes.substr(1, header - 1));
    if (header != std::string_view::npos && size) {
      std::size_t unwanted = header + 2 + *size;
      for (; unwanted > bytes.size(); bytes = read()) {
        unwanted -= bytes.size();
        incoming_.resize(most_read_bytes);
      }
      bytes.remove_prefix(unwanted);
      reader_.feed("$0\r\n");
    }
    reader_.feed(bytes);
  } catch (const Error& cause) {
    lost(cause);
  }
  return receive();
}

void Connection::send_last_words(const Command& command) {
  pollfd state{descriptor(), POLLOUT | POLLRDHUP, 0};
  // After a failed write, the server would take these bytes for the rest of an earlier command.
  if (!outgoing_.empty() || ::poll(&state, 1, 0) != 1 || state.revents != POLLOUT) return;
  command.encode(outgoing_, false);
  try {
    flush();
  } catch (const OutcomeUnknown&) {
    // ignored: the connection was already given up
  }
}

bool Connection::closed_by_server() const {
  pollfd state{descriptor(), POLLRDHUP, 0};
  return ::poll(&state, 1, 0) > 0;
}

void Connection::encode(const Command& command) {
  const Script* script = command.script();
  const bool known = std::ranges::find(known_scripts_, script) != known_scripts_.end();
  command.encode(outgoing_, known);
  if (script != nullptr && !known) known_scripts_.push_back(script);
}

void Connection::flush() {
  try {
    stream_->write(outgoing_);
  } catch (const Error& cause) {
    lost(cause);
  }
  outgoing_.clear();
  if (outgoing_.capacity() > most_kept_write_bytes) outgoing_.shrink_to_fit();
}

void Connection::lost(const std::exception& cause) const {
  throw OutcomeUnknown{fmt::format("no reply from Redis at {} ({}), so the outcome is unknown",
                                   server_, cause.what())};
}

}  // namespace interlock::redis
