#include "support/url.hpp"

#include <memory>

#include <fmt/format.h>
#include <uriparser/Uri.h>

#include <interlock/errors.hpp>

#include "support/text.hpp"

namespace interlock {
namespace {

std::string_view view(const UriTextRangeA& range) {
  return {range.first, range.afterLast};
}

std::string percent_decode(std::string_view text) {
  std::string decoded{text};
  const char* end = uriUnescapeInPlaceA(decoded.data());
  decoded.resize(static_cast<std::size_t>(end - decoded.data()));
  return decoded;
}

std::vector<std::pair<std::string, std::string>> split_query(const UriTextRangeA& query) {
  std::vector<std::pair<std::string, std::string>> options;
  UriQueryListA* list = nullptr;
  if (query.first != nullptr) {
    uriDissectQueryMallocExA(&list, nullptr, query.first, query.afterLast, URI_FALSE,
                             URI_BR_DONT_TOUCH);
  }
  const std::unique_ptr<UriQueryListA, decltype(&uriFreeQueryListA)> owner{list, uriFreeQueryListA};
  for (; list != nullptr; list = list->next) {
    options.emplace_back(list->key, list->value != nullptr ? list->value : "");
  }
  return options;
}

}  // namespace

Url Url::parse(std::string_view text, std::string_view what) {
  const auto refuse = [&](std::string_view why) {
    return ConfigError{fmt::format(
        "{} is not usable: {}; in a password, percent-encode special characters (@ is %40)", what,
        why)};
  };
  if (text.empty()) throw ConfigError{fmt::format("{} is empty", what)};
  UriUriA uri;
  const char* mistake = nullptr;
  if (uriParseSingleUriExA(&uri, text.begin(), text.end(), &mistake) != URI_SUCCESS) {
    throw refuse(fmt::format("its syntax goes wrong at character {}", mistake - text.begin() + 1));
  }
  const std::unique_ptr<UriUriA, decltype(&uriFreeUriMembersA)> owner{&uri, uriFreeUriMembersA};
  if (uri.fragment.first != nullptr) throw refuse("it holds a #");

  Url url;
  url.scheme = lowercase(view(uri.scheme));
  const std::string_view credentials = view(uri.userInfo);
  const std::size_t colon = credentials.find(':');
  url.user = percent_decode(credentials.substr(0, colon));
  if (colon != std::string_view::npos) url.password = percent_decode(credentials.substr(colon + 1));
  url.host = percent_decode(view(uri.hostText));
  if (!view(uri.portText).empty()) {
    url.port = parse_number<std::uint16_t>(view(uri.portText));
    if (!url.port) throw refuse("its port is above 65535");
  }
  for (const UriPathSegmentA* segment = uri.pathHead; segment != nullptr; segment = segment->next) {
    url.path += '/' + percent_decode(view(segment->text));
  }
  url.query = split_query(uri.query);
  return url;
}

std::string host_and_port(std::string_view host, std::uint16_t port) {
  const bool ipv6 = host.find(':') != std::string_view::npos;
  return ipv6 ? fmt::format("[{}]:{}", host, port) : fmt::format("{}:{}", host, port);
}

std::string percent_encode(std::string_view text) {
  std::string encoded(3 * text.size() + 1, '\0');
  const char* end = uriEscapeExA(text.begin(), text.end(), encoded.data(), URI_FALSE, URI_FALSE);
  encoded.resize(static_cast<std::size_t>(end - encoded.data()));
  return encoded;
}

}  // namespace interlock
