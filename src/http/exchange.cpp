#include "http/exchange.hpp"

#include <array>
#include <memory>

#include <fmt/format.h>
#include <microhttpd.h>
#include <netdb.h>

#include "support/text.hpp"

namespace interlock::http {
namespace {

Parameters values_of(MHD_Connection* connection, MHD_ValueKind wanted) {
  const auto add = [](void* all, MHD_ValueKind kind, const char* name, std::size_t name_size,
                      const char* value, std::size_t value_size) {
    const std::string_view given{name, name_size};
    static_cast<Parameters*>(all)->pairs.emplace_back(
        kind == MHD_HEADER_KIND ? lowercase(given) : std::string{given},
        std::string_view{value, value_size});
    return MHD_YES;
  };
  Parameters all;
  MHD_get_connection_values_n(connection, wanted, add, &all);
  return all;
}

std::string peer_of(MHD_Connection* connection) {
  const auto* info = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS);
  std::array<char, NI_MAXHOST> host{};
  ::getnameinfo(info->client_addr, sizeof(sockaddr_in6), host.data(), host.size(), nullptr, 0,
                NI_NUMERICHOST);
  return host.data();
}

}  // namespace

bool Exchange::begin() {
  headers_ = values_of(connection_, MHD_HEADER_KIND);
  std::optional<Response> answer = refusal();
  return !answer || send(std::move(*answer));
}

// A body in chunks has no length to refuse, and libmicrohttpd cannot answer in the middle of one.
bool Exchange::receive(std::string_view bytes) {
  return body_.append(bytes).size() <= most_body_bytes;
}

bool Exchange::finish(std::string_view path,
                      const std::function<Response(const Request&)>& handler) {
  std::optional<Parameters> form = decode_form();
  if (!form) return send({400, "the form cannot be decoded\n"});
  try {
    return send(handler({.is_post = method_ == "POST",
                         .path = std::string{path},
                         .query = values_of(connection_, MHD_GET_ARGUMENT_KIND),
                         .headers = std::move(headers_),
                         .cookies = values_of(connection_, MHD_COOKIE_KIND),
                         .form = std::move(*form),
                         .peer = peer_of(connection_)}));
  } catch (const std::exception& error) {
    return send({500, printable(error.what()) + '\n'});
  }
}

std::optional<Response> Exchange::refusal() const {
  if (method_ == "GET" || method_ == "HEAD") return std::nullopt;
  if (method_ != "POST") return Response{405, "this method is not served\n"};
  if (parse_number<std::size_t>(headers_["content-length"]) > most_body_bytes) {
    return Response{413, fmt::format("a body may have up to {} bytes\n", most_body_bytes)};
  }
  const std::string type = lowercase(headers_["content-type"]);
  if (type.empty() || type.starts_with(MHD_HTTP_POST_ENCODING_FORM_URLENCODED)) return std::nullopt;
  return Response{415, "a body must be " MHD_HTTP_POST_ENCODING_FORM_URLENCODED "\n"};
}

std::optional<Parameters> Exchange::decode_form() const {
  Parameters form;
  if (method_ != "POST" || body_.empty()) return form;
  const auto add = [](void* all, MHD_ValueKind, const char* name, const char*, const char*,
                      const char*, const char* piece, std::uint64_t offset, std::size_t size) {
    auto& pairs = static_cast<Parameters*>(all)->pairs;
    if (offset == 0 || pairs.empty()) pairs.emplace_back(name, "");
    pairs.back().second.append(piece, size);
    return MHD_YES;
  };
  constexpr std::size_t longest_name = 1024;
  MHD_PostProcessor* decoder = MHD_create_post_processor(connection_, longest_name, add, &form);
  if (decoder == nullptr) return std::nullopt;
  const bool decoded = MHD_post_process(decoder, body_.data(), body_.size()) == MHD_YES;
  // This hands over the last value.
  const bool ended = MHD_destroy_post_processor(decoder) == MHD_YES;
  return decoded && ended ? std::optional{std::move(form)} : std::nullopt;
}

bool Exchange::send(Response answer) {
  const std::unique_ptr<MHD_Response, decltype(&MHD_destroy_response)> response{
      MHD_create_response_from_buffer(answer.body.size(), answer.body.data(),
                                      MHD_RESPMEM_MUST_COPY),
      MHD_destroy_response};
  if (!response) return false;
  answer.headers.emplace_back("Content-Type", answer.content_type);
  for (const auto& [name, value] : answer.headers) {
    // It refuses a value with a line break.
    if (MHD_add_response_header(response.get(), name.c_str(), value.c_str()) == MHD_NO)
      return false;
  }
  return MHD_queue_response(connection_, answer.status, response.get()) == MHD_YES;
}

}  // namespace interlock::http
