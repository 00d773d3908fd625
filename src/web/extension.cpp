#include <fmt/format.h>
#include <unistd.h>

#include <interlock/web.hpp>

#include "http/listener.hpp"
#include "support/text.hpp"
#include "support/url.hpp"
#include "web/request_handler.hpp"

namespace interlock::web {
namespace {

using namespace std::chrono_literals;

bool is_loopback(std::string_view host) {
  return host == "localhost" || host == "::1" || host.starts_with("127.");
}

std::string address_of(const Settings& settings, std::uint16_t port) {
  if (!settings.url.empty()) return settings.url;
  const std::string& host = settings.listen.host;
  const bool is_any = host == "0.0.0.0" || host == "::";
  return fmt::format("http://{}/", host_and_port(is_any ? "localhost" : host, port));
}

// No token is ever printed: even a terminal may be recorded. The link's code works once, and a
// browser sends a fragment to no server.
void announce(Dashboard& dashboard, const Tokens& tokens, std::uint16_t port) {
  const Settings& settings = dashboard.settings;
  const std::string address = address_of(settings, port);
  std::string text = "The dashboard is at " + printable(address);
  if (tokens.generated_file()) {
    text += "\nIts token is in " + printable(*tokens.generated_file());
    if (::isatty(STDOUT_FILENO) != 0) {
      text += fmt::format("\nThis link signs you in once, within 10 minutes:\n\n  {}login#{}\n",
                          printable(address), dashboard.authenticator.invite());
    }
  }
  if (!is_loopback(settings.listen.host) && settings.without_token == Role::operating) {
    dashboard.invocation.note("warning: anyone who reaches this port can change and delete jobs");
  } else if (!is_loopback(settings.listen.host) && !settings.url.starts_with("https:")) {
    dashboard.invocation.note("warning: this is plain HTTP; put a proxy with TLS in front of it");
  }
  dashboard.invocation.answer(
      Record{{"url", address}, {"port", port}, {"token_file", tokens.generated_file()}}, text);
}

int serve(Invocation& invocation) {
  Settings settings = Settings::read(invocation.settings()["web"]);
  settings.listen = invocation.parsed("--listen", parse_address).value_or(settings.listen);

  const StopOnSignal stop;
  const Tokens tokens{settings};
  Dashboard dashboard{invocation, settings, tokens};
  const RequestHandler handler{dashboard};
  const http::Listener listener{
      settings.listen.host, settings.listen.port.value_or(Settings::default_port),
      [&](const http::Request& request) { return handler.answer(request); }};
  announce(dashboard, tokens, listener.port());
  while (sleep_unless_stopped(stop.token(), 1h)) {
  }
  if (dashboard.tasks.any_running()) invocation.note("stopping the changes that are under way");
  return 0;
}

}  // namespace

Extension extension() {
  return {.commands = {{"web",
                        "Serve the dashboard",
                        {{"--listen HOST:PORT", "Where (default: 127.0.0.1:3800)"}},
                        {"web", "web --listen 127.0.0.1:9000"},
                        serve}},
          .configure = [](const Setting& file, Workers&, ServerOptions&) {
            Settings::read(file["web"]);
          }};
}

}  // namespace interlock::web
