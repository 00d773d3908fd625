#include "web/settings.hpp"

#include <array>
#include <cerrno>
#include <fstream>

#include <fmt/format.h>
#include <openssl/crypto.h>
#include <unistd.h>

#include "support/digest.hpp"
#include "support/file_descriptor.hpp"
#include "support/host.hpp"
#include "support/random.hpp"
#include "support/spelling.hpp"
#include "support/text.hpp"
#include "support/url.hpp"

namespace interlock::web {
namespace {

constexpr std::size_t shortest_token = 16;
constexpr std::size_t longest_token = 1000;

void read_url(const std::string& text, Settings& settings) {
  const Url url = Url::parse(text, "it");
  if ((url.scheme != "http" && url.scheme != "https") || url.host.empty() || !url.user.empty() ||
      !url.query.empty()) {
    throw ConfigError{"expected an address such as https://ops.example.com/interlock"};
  }
  const std::uint16_t usual_port = url.scheme == "https" ? 443 : 80;
  settings.url = text.ends_with('/') ? text : text + '/';
  settings.host = lowercase(url.host);
  settings.origin = url.scheme + "://" + host_and_port(settings.host, url.port.value_or(0));
  if (url.port.value_or(usual_port) == usual_port)
    settings.origin.erase(settings.origin.rfind(':'));
  settings.prefix = url.path.substr(0, url.path.find_last_not_of('/') + 1);
}

std::string read_start(const std::string& path) {
  std::ifstream file{path, std::ios::binary};
  std::array<char, 2 * longest_token> bytes{};
  if (!file || file.read(bytes.data(), bytes.size()).bad()) {
    throw ConfigError{
        fmt::format("cannot read the token in {}: {}", in_quotes(path), error_text(errno))};
  }
  return {bytes.data(), static_cast<std::size_t>(file.gcount())};
}

/// Empty if neither is set.
std::string read_token(const std::string& variable, const std::string& path) {
  const std::optional<std::string> given = environment_variable(variable);
  if (!given && path.empty()) return "";
  std::string token = given ? *given : read_start(path);
  if (token.starts_with("\xEF\xBB\xBF")) token.erase(0, 3);
  constexpr const char* blanks = " \t\r\n";
  token.erase(token.find_last_not_of(blanks) + 1).erase(0, token.find_first_not_of(blanks));
  if (token.size() < shortest_token || token.size() > longest_token ||
      token.find_first_of("\r\n") != std::string::npos) {
    throw ConfigError{
        fmt::format("the token in {} must be one line of {} to {} characters; `openssl rand -hex "
                    "24` makes one",
                    given ? variable : in_quotes(path), shortest_token, longest_token)};
  }
  return token;
}

std::filesystem::path runtime_folder() {
  // The first is systemd's, for a service; it may list several.
  for (const char* variable : {"RUNTIME_DIRECTORY", "XDG_RUNTIME_DIR"}) {
    const std::string folders = environment_variable(variable).value_or("");
    std::string folder = folders.substr(0, folders.find(':'));
    if (::access(folder.c_str(), W_OK) == 0) return folder;
  }
  return std::filesystem::temp_directory_path();
}

}  // namespace

Settings Settings::read(const Setting& section) {
  Settings settings;
  if (const auto value = section["listen"]) settings.listen = value.parsed(parse_address);
  if (const auto value = section["url"]) {
    value.parsed([&](const std::string& text) { read_url(text, settings); });
  }
  if (const auto value = section["token_file"]) settings.token_file = value.text();
  if (const auto value = section["read_only_token_file"])
    settings.read_only_token_file = value.text();
  if (const auto value = section["without_token"]) {
    settings.without_token = value.parsed([](std::string_view word) {
      return static_cast<Role>(choose(word, {"none", "read_only", "operator"}));
    });
  }
  if (const auto value = section["user_header"]) settings.user_header = lowercase(value.text());
  return settings;
}

ListenAddress parse_address(std::string_view text) {
  const std::optional<ListenAddress> address = ListenAddress::parse(text);
  if (!address) throw ConfigError{"the dashboard has to listen somewhere; give HOST:PORT"};
  return *address;
}

Tokens::Tokens(const Settings& settings)
    : operating_{read_token("INTERLOCK_WEB_TOKEN", settings.token_file)},
      read_only_{read_token("INTERLOCK_WEB_READ_ONLY_TOKEN", settings.read_only_token_file)} {
  if (is_secret(read_only_, operating_)) {
    throw ConfigError{"the read-only token must differ from the operators' token"};
  }
  if (operating_.empty() && settings.without_token != Role::operating) generate();
}

Tokens::~Tokens() {
  if (generated_file_) ::unlink(generated_file_->c_str());
}

Role Tokens::role_of(std::string_view given) const {
  const bool operates = is_secret(given, operating_);
  const bool reads = is_secret(given, read_only_);
  if (operates) return Role::operating;
  return reads ? Role::read_only : Role::none;
}

void Tokens::generate() {
  operating_ = random_hex(24);
  std::string path = runtime_folder() / "interlock-token-XXXXXX";
  const FileDescriptor file{::mkstemp(path.data())};
  const std::string line = operating_ + '\n';
  if (!file || ::write(file.get(), line.data(), line.size()) != std::ssize(line)) {
    throw ConfigError{fmt::format("cannot keep a new token in {}: {}; set INTERLOCK_WEB_TOKEN",
                                  in_quotes(path), error_text(errno))};
  }
  generated_file_ = path;
}

bool is_secret(std::string_view given, std::string_view secret) {
  const std::string ours = sha256_hex(secret);
  return CRYPTO_memcmp(sha256_hex(given).data(), ours.data(), ours.size()) == 0 && !secret.empty();
}

}  // namespace interlock::web
