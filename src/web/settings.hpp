#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include <interlock/server.hpp>
#include <interlock/setting.hpp>

namespace interlock::web {

enum class Role { none, read_only, operating };

/// The `web:` section of the configuration file.
struct Settings {
  static constexpr std::uint16_t default_port = 3800;

  /// Throws ConfigError.
  static Settings read(const Setting& section);

  ListenAddress listen;
  /// Where browsers find it behind a proxy, and the parts of that; all empty without one.
  std::string url;
  std::string origin;
  std::string host;
  std::string prefix;
  std::string token_file;
  std::string read_only_token_file;
  Role without_token = Role::none;
  /// In lower case. A proxy names the user in this header.
  std::string user_header;
};

/// Throws ConfigError.
ListenAddress parse_address(std::string_view text);

/// What signs people in. The operators' token is made up if one is needed and none is given; it is
/// then in a file that only this user can read, for as long as this object lives.
class Tokens {
 public:
  /// Throws ConfigError, which never quotes a token.
  explicit Tokens(const Settings& settings);
  ~Tokens();
  Tokens(const Tokens&) = delete;
  Tokens& operator=(const Tokens&) = delete;

  /// In the same time whatever is given.
  Role role_of(std::string_view given) const;
  const std::optional<std::string>& generated_file() const { return generated_file_; }

 private:
  void generate();

  std::string operating_;
  std::string read_only_;
  std::optional<std::string> generated_file_;
};

/// In a time that says nothing of where they differ. Nothing equals an empty secret.
bool is_secret(std::string_view given, std::string_view secret);

}  // namespace interlock::web
