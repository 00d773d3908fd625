#include <algorithm>
#include <atomic>
#include <utility>

#include <fmt/format.h>

#include <interlock/clickhouse_client.hpp>

#include "clickhouse/client/http.hpp"
#include "clickhouse/client/result.hpp"
#include "clickhouse/permit.hpp"
#include "support/random.hpp"
#include "support/spelling.hpp"
#include "support/text.hpp"
#include "support/url.hpp"
#include "support/waiting.hpp"

namespace interlock::clickhouse {
namespace {

using Settings = std::map<std::string, std::string>;

constexpr auto npos = std::string_view::npos;
constexpr std::pair oldest_version{25, 8};

/// Whatever else the URL's query holds goes into `settings`.
Endpoint parse_endpoint(std::string_view text, Settings& settings) {
  const Url url = Url::parse(text, "the ClickHouse URL");
  if ((url.scheme != "http" && url.scheme != "https") || url.host.empty()) {
    throw ConfigError{
        "the ClickHouse URL must look like http://host:8123/database or "
        "https://host:8443/database; the native protocol is not supported"};
  }
  const std::uint16_t port = url.port.value_or(url.scheme == "http" ? 8123 : 8443);
  Endpoint endpoint{url.scheme + "://" + host_and_port(url.host, port), url.user, url.password};
  if (url.path.size() > 1) settings["database"] = split(url.path, '/')[1];
  for (const auto& [name, value] : url.query) {
    if (name == "user") {
      endpoint.user = value;
    } else if (name == "password") {
      endpoint.password = value;
    } else if (name == "ca_file") {
      endpoint.ca_file = value;
    } else if (name == "proxy") {
      // libcurl's complaint would quote the password.
      Url::parse(value, "the proxy in the ClickHouse URL");
      endpoint.proxy = value;
    } else if (name == "compression") {
      endpoint.gzip = choose(value, {"none", "gzip"}) == 1;
    } else {
      settings[name] = value;
    }
  }
  if (endpoint.user.empty() && !endpoint.password.empty()) endpoint.user = "default";
  if (endpoint.gzip) settings["enable_http_compression"] = "1";
  return endpoint;
}

std::function<std::string_view()> once(std::string_view text) {
  return [text]() mutable { return std::exchange(text, {}); };
}

/// The server's message, if `text` holds one.
std::optional<std::string_view> exception_in(std::string_view text) {
  const std::size_t start = text.substr(0, text.find("DB::")).rfind("Code: ");
  if (start == npos || text.find("Exception", start) == npos) return std::nullopt;
  text.remove_prefix(start);
  const std::size_t version = text.rfind(" (version ");
  return text.substr(0, version != npos ? version : text.find_last_not_of("\r\n") + 1);
}

/// A statement can fail after its status has gone out as 200. Rows that merely quote an error are
/// data, so in an answer of rows only the server's marker counts.
void throw_if_failed(const HttpResponse& response, bool has_rows, const std::string& origin) {
  std::string_view body = response.tail;
  const std::size_t marker = body.find("__exception__\r\n");
  if (marker != npos) body.remove_prefix(marker);
  const std::optional<std::string_view> message = exception_in(body);
  const bool is_suspect = response.status != 200 || response.breakage || marker != npos;
  const bool ends_in_error =
      !has_rows && message && (message->data() == body.data() || *(message->data() - 1) == '\n');
  if (response.exception_code || (message && is_suspect) || ends_in_error) {
    const std::string_view digits = message ? message->substr(6) : "";
    const int code = response.exception_code.value_or(
        parse_number<int>(digits.substr(0, digits.find_first_of(".,"))).value_or(0));
    throw Refused{message ? fmt::format("ClickHouse: {}", first_characters(*message, 2000))
                          : fmt::format("ClickHouse failed with code {}", code),
                  code};
  }
  if (!is_suspect) return;
  const std::string cause =
      response.breakage.value_or(fmt::format("status {}, {}", response.status, in_quotes(body)));
  // A proxy that answers like this has not passed the request on.
  if (response.status >= 300 && response.status < 500) {
    throw Unavailable{fmt::format("{} did not answer as ClickHouse does: {}", origin, cause)};
  }
  throw OutcomeUnknown{
      fmt::format("no whole answer came from ClickHouse at {}: {}", origin, cause)};
}

}  // namespace

struct Client::Exchange {
  /// The rows of an insert, whole or piece by piece. Without either, the statement is the body.
  std::optional<std::string_view> data{};
  std::function<std::string_view()> next_piece{};
  std::function<void(std::string_view)> take{};
  bool only_reads = false;
};

struct Client::Session {
  const std::string id = "interlock-" + random_hex(8);
  /// Whether some node has it. From then on, the others refuse its statements.
  std::atomic<bool> is_open = false;
};

struct Client::Shared {
  explicit Shared(std::string_view url) : http{parse_endpoint(url, settings)} {}

  /// It sends no settings, because an old server would complain of those instead.
  void check_version() {
    if (is_current) return;
    const HttpResponse response = http.post({"", once("SELECT version()"), true});
    throw_if_failed(response, false, http.origin());
    const std::string_view version = split(response.tail, '\n')[0];
    const std::vector<std::string_view> parts = split(version, '.');
    const auto major = parse_number<int>(parts[0]);
    const auto minor = parts.size() > 1 ? parse_number<int>(parts[1]) : std::nullopt;
    if (!major || !minor) {
      throw ConfigError{fmt::format("{} is not ClickHouse: asked for its version, it answered {}",
                                    http.origin(), in_quotes(version))};
    }
    if (std::pair{*major, *minor} < oldest_version) {
      throw ConfigError{fmt::format(
          "ClickHouse {} at {} is too old: Interlock needs {}.{} or later. Debian's package is "
          "18.16, so install ClickHouse's own",
          printable(version), http.origin(), oldest_version.first, oldest_version.second)};
    }
    is_current = true;
  }

  // Progress keeps a proxy from taking a long statement for an idle connection. libcurl accepts
  // 300 KB of headers, so a shorter interval would shorten the longest statement.
  Settings settings{{"wait_end_of_query", "1"},
                    {"default_format", "TabSeparatedWithNames"},
                    {"send_progress_in_http_headers", "1"},
                    {"http_headers_progress_interval_ms", "10000"}};
  Http http;
  std::atomic<bool> is_current = false;
  const std::string nonce = random_hex(6);
  std::atomic<std::int64_t> reads = 0;
  std::atomic<std::int64_t> writes = 0;
};

Client::Client(std::string_view url) : shared_{std::make_shared<Shared>(url)} {}

Client with_permit(Client client, std::shared_ptr<const Permit> permit) {
  client.permit_ = std::move(permit);
  return client;
}

Client Client::for_this_job() const {
  return permit_ ? *this : with_permit(*this, current_permit());
}

Client Client::on_one_node() const {
  Client copy = *this;
  copy.session_ = std::make_shared<Session>();
  return copy;
}

void Client::send(const Query& query, const Exchange& exchange) const {
  if (!session_) return send_once(query, exchange, true);
  // ClickHouse gives both of these answers before it reads the statement.
  constexpr int session_not_found = 372;
  constexpr int session_is_locked = 373;
  constexpr int most_attempts = 200;
  for (int attempt = 0; attempt < most_attempts; ++attempt) {
    try {
      send_once(query, exchange, session_->is_open && attempt == 0);
      session_->is_open = true;
      return;
    } catch (const Refused& refusal) {
      const bool is_locked = refusal.code() == session_is_locked;
      if (exchange.next_piece || (refusal.code() != session_not_found && !is_locked)) throw;
      if (is_locked) sleep_unless_stopped({}, std::chrono::milliseconds{10});
    }
  }
  throw Unavailable{fmt::format(
      "{} no longer leads to the ClickHouse node that ran the earlier statements, or that node "
      "has restarted",
      shared_->http.origin())};
}

void Client::send_once(const Query& query, const Exchange& exchange, bool reuses_connection) const {
  const std::shared_ptr<const Permit> permit = permit_ ? permit_ : current_permit();
  shared_->check_version();

  Settings settings = query.settings;
  settings.insert(shared_->settings.begin(), shared_->settings.end());
  settings["query_id"] = fmt::format("{}{}-{}{}", permit ? permit->query_id_prefix : "interlock-",
                                     shared_->nonce, exchange.only_reads ? 'r' : 'w',
                                     ++(exchange.only_reads ? shared_->reads : shared_->writes));
  if (exchange.only_reads) settings.emplace("readonly", "2");
  if (exchange.data || exchange.next_piece) settings["query"] = query.sql;
  for (const auto& [name, value] : query.parameters) settings["param_" + name] = value.text();
  if (session_) {
    settings["session_id"] = session_->id;
    settings["session_check"] = session_->is_open ? "1" : "0";
    settings.emplace("session_timeout", "600");
  }

  HttpRequest request{
      .query_string = "",
      .body = exchange.next_piece ? exchange.next_piece : once(exchange.data.value_or(query.sql)),
      .repeatable = exchange.only_reads,
      .take = exchange.take,
      .reuses_connection = reuses_connection};
  for (const auto& [name, value] : settings) {
    if (!request.query_string.empty()) request.query_string += '&';
    request.query_string += percent_encode(name) + '=' + percent_encode(value);
  }
  if (permit) {
    permit->check();
    request.check = permit->check;
  }
  throw_if_failed(shared_->http.post(request), exchange.only_reads, shared_->http.origin());
}

Result Client::select(Query query) const {
  std::string text;
  query.settings["default_format"] = "TabSeparatedWithNames";
  stream(std::move(query), [&](std::string_view piece) { text += piece; });
  return parse_result(text);
}

void Client::stream(Query query, const std::function<void(std::string_view)>& take) const {
  // Or an error would look like one more row.
  query.settings["http_write_exception_in_output_format"] = "0";
  send(query, {.take = take, .only_reads = true});
}

std::string Client::execute(const Query& query) const {
  std::string text;
  send(query, {.take = [&](std::string_view piece) { text += piece; }});
  return text;
}

void Client::insert(const Query& query, std::string_view data) const {
  send(query, {.data = data});
}

void Client::insert(const Query& query, const std::function<std::string()>& next) const {
  std::string piece;
  send(query, {.next_piece = [&] { return std::string_view{piece = next()}; }});
}

}  // namespace interlock::clickhouse
