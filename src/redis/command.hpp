#pragma once

#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>

namespace interlock::redis {

/// A Lua script, embedded by the build.
struct Script {
  std::string_view name;
  std::string_view sha1;
  std::string_view source;
};

/// One command or script call, encoded as it is built.
class Command {
 public:
  /// `name` must outlive the command, as a literal does.
  template <class... Arguments>
  explicit Command(std::string_view name, const Arguments&... arguments) : name_{name} {
    add(arguments...);
  }
  explicit Command(const Script& script) : name_{script.name}, script_{&script} {}

  /// Appends strings and integers to the arguments; for a script, to `ARGV`.
  template <class... Arguments>
  Command& add(const Arguments&... arguments) {
    (arguments_.append(arguments), ...);
    return *this;
  }

  /// Appends to a script's `KEYS`.
  template <class... Keys>
  Command& keys(const Keys&... names) {
    (keys_.append(names), ...);
    return *this;
  }

  /// Asks for an array of strings as one packed text, which spares an allocation for each.
  Command& pack_reply() {
    packs_reply_ = true;
    return *this;
  }
  bool packs_reply() const { return packs_reply_; }

  std::string_view name() const { return name_; }
  /// Null for a plain command.
  const Script* script() const { return script_; }
  std::size_t key_count() const { return keys_.count; }
  std::size_t argument_count() const { return arguments_.count; }
  std::size_t bytes() const { return keys_.encoded.size() + arguments_.encoded.size(); }
  /// A script's first key or a command's first argument, by which a Cluster routes it.
  std::string_view routing_key() const;

  /// Appends the command in RESP. A script goes as its digest if Redis `knows_script`.
  void encode(std::string& out, bool knows_script) const;

 private:
  struct Words {
    void append(std::string_view word);
    void append_integer(std::int64_t number);
    void append(std::integral auto number) { append_integer(static_cast<std::int64_t>(number)); }

    std::string encoded;
    std::size_t count = 0;
  };

  std::string_view name_;
  const Script* script_ = nullptr;
  bool packs_reply_ = false;
  Words keys_;
  Words arguments_;
};

}  // namespace interlock::redis
