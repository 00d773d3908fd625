#include "web/request_handler.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "support/digest.hpp"
#include "support/text.hpp"
#include "web/files.hpp"
#include "web/wording.hpp"

namespace interlock::web {
namespace {

using namespace std::chrono_literals;

/// Of the 100 ms in which a page should arrive, the part for waiting and searching.
constexpr Duration reading_time = 40ms;
/// The script's own requests carry it. They leave notices for the page that the visitor sees.
constexpr const char* background_header = "interlock-background";

void add_safeguards(http::Response& response) {
  response.headers.insert(
      response.headers.end(),
      {{"Content-Security-Policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src "
        "'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"},
       // With `no-referrer`, browsers would not name the origin of our own forms.
       {"Referrer-Policy", "same-origin"},
       {"X-Content-Type-Options", "nosniff"},
       {"Cross-Origin-Resource-Policy", "same-origin"}});
}

std::optional<http::Response> asset(std::string_view name) {
  const char* type = name.ends_with(".css")   ? "text/css; charset=utf-8"
                     : name.ends_with(".js")  ? "text/javascript; charset=utf-8"
                     : name.ends_with(".svg") ? "image/svg+xml"
                                              : nullptr;
  const auto found = embedded_files().find(name);
  if (type == nullptr || found == embedded_files().end()) return std::nullopt;
  return http::Response{
      200, std::string{found->second}, type, {{"Cache-Control", "max-age=31536000, immutable"}}};
}

http::Response redirect(const std::string& place) {
  return {.status = 303, .body = "", .headers = {{"Location", place}}};
}

std::string address_of(const std::string& name, const http::Request& request) {
  std::string address = name.empty() ? "./" : name;
  for (const auto& [key, value] : request.query.pairs) {
    const bool is_word = key.find_first_not_of("abcdefghijklmnopqrstuvwxyz_") == std::string::npos;
    if (is_word) address = link(address, {{key, value}});
  }
  return address;
}

Page sign_in_page(const Visit& visit, std::string_view complaint = "") {
  return {"Sign in",
          "sign_in",
          {{"bare", true}, {"back", visit["back"]}, {"name", visit["name"]}, {"error", complaint}}};
}

unsigned status_for(const std::exception& error) {
  if (const auto* refusal = dynamic_cast<const HttpError*>(&error)) return refusal->status();
  if (dynamic_cast<const ConfigError*>(&error) != nullptr) return 400;
  const bool is_redis = dynamic_cast<const RedisError*>(&error) != nullptr ||
                        dynamic_cast<const OutcomeUnknown*>(&error) != nullptr;
  return is_redis ? 503 : 500;
}

Fields count_jobs(store::Store& store) {
  const admin::Stats stats = admin::read_stats(store);
  const auto badge = [](std::int64_t count) {
    return count < 1000 ? std::to_string(count) : compact(static_cast<double>(count));
  };
  return {{"enqueued", badge(stats.enqueued)},   {"running", badge(stats.busy)},
          {"scheduled", badge(stats.scheduled)}, {"retries", badge(stats.retries)},
          {"parked", badge(stats.parked)},       {"dead", badge(stats.dead)},
          {"processes", badge(stats.processes)}};
}

Data module_links(const std::vector<Panel>& panels, const Page& page) {
  List links;
  for (auto panel = panels.begin(); panel != panels.end(); ++panel) {
    if (std::ranges::find(panels, panel->page, &Panel::page) != panel) continue;
    links.emplace_back(Fields{{"label", panel->page},
                              {"link", link("module", {{"page", panel->page}})},
                              {"chosen", page.view == "module" && page.title == panel->page}});
  }
  return rows_of(links);
}

}  // namespace

RequestHandler::RequestHandler(Dashboard& dashboard) : dashboard_{dashboard} {
  for (const auto add_routes : route_groups) add_routes(routes_);
  for (const auto& [name, text] : embedded_files()) {
    version_ = sha256_hex(version_.append(text)).substr(0, 12);
  }
}

http::Response RequestHandler::answer(const http::Request& request) const {
  http::Response response;
  try {
    response = route(request);
  } catch (const Error& error) {
    response = {status_for(error), printable(error.what()) + '\n'};
  }
  add_safeguards(response);
  return response;
}

http::Response RequestHandler::route(const http::Request& request) const {
  // A proxy may take the prefix off or leave it on.
  const std::string& prefix = dashboard_.settings.prefix;
  const std::size_t slash = request.path.rfind('/');
  const std::string name = request.path.substr(slash + 1);
  if (!prefix.empty() && request.path == prefix && !routes_.pages.contains(name))
    return redirect(dashboard_.settings.url);
  if (slash != 0 && request.path.substr(0, slash) != prefix) {
    throw HttpError{404,
                    "There is no such page. If a proxy passes a prefix on, set `url` under `web:` "
                    "in the configuration."};
  }
  if (auto file = asset(name)) return std::move(*file);
  if (name == "healthz") return {200, "ok\n"};

  Visit visit{dashboard_, request, dashboard_.authenticator.identify(request),
              steady_now() + reading_time};
  http::Response response;
  try {
    response = serve(visit, name);
  } catch (const std::exception& error) {
    const unsigned status = status_for(error);
    const char* title = status == 404   ? "Not found"
                        : status == 503 ? "Redis does not answer"
                                        : "That did not work";
    response = show(visit,
                    {.title = title,
                     .view = "error",
                     .fields = {{"error", capitalized(error.what())}},
                     .live = status == 503 && !request.is_post},
                    status);
  }
  response.headers.emplace_back("Cache-Control", "no-store");
  if (auto cookie = dashboard_.authenticator.cookie_for(visit.visitor, request); !cookie.empty()) {
    response.headers.emplace_back("Set-Cookie", std::move(cookie));
  }
  return response;
}

http::Response RequestHandler::serve(Visit& visit, const std::string& name) const {
  if (visit.request.is_post) return post(visit, name);
  if (name == "login") return show(visit, sign_in_page(visit));
  const auto page = routes_.pages.find(name);
  if (page == routes_.pages.end()) {
    if (routes_.changes.contains(name)) throw HttpError{405, "A change needs a POST."};
    throw HttpError{404, "There is no such page."};
  }
  const std::string address = address_of(name, visit.request);
  if (visit.visitor.role == Role::none) return redirect(link("login", {{"back", address}}));

  dashboard_.lookups.begin("counts", [&store = dashboard_.store] { return count_jobs(store); });
  // Before the page, so that a list never misses the effects of a task that shows as done.
  const List tasks = dashboard_.tasks.list();
  Page built = page->second(visit);
  built.fields.emplace_back("tasks", tasks);
  if (built.section.empty()) built.section = name.empty() ? "overview" : name;
  built.fields.emplace_back("here", address);
  built.fields.emplace_back("counts", dashboard_.lookups.result("counts", visit.deadline));
  return show(visit, std::move(built));
}

http::Response RequestHandler::post(Visit& visit, const std::string& name) const {
  Authenticator& authenticator = dashboard_.authenticator;
  authenticator.require_own_form(visit.visitor, visit.request);
  if (name == "login") return sign_in(visit);
  if (name == "logout") {
    authenticator.sign_out(visit.visitor);
    return redirect("login");
  }
  const auto change = routes_.changes.find(name);
  if (change == routes_.changes.end()) throw HttpError{404, "There is no such change."};
  if (visit.visitor.role == Role::none) throw HttpError{403, "Sign in first."};
  if (!visit.visitor.operates()) throw HttpError{403, "Only an operator may do that."};

  const std::string notice = change->second(visit);
  dashboard_.lookups.forget();
  authenticator.update(visit.visitor, [&](Visitor& visitor) { visitor.notice = notice; });
  return go_back(visit);
}

http::Response RequestHandler::sign_in(Visit& visit) const {
  if (dashboard_.authenticator.sign_in(visit.visitor, visit["token"], visit["name"]))
    return go_back(visit);
  dashboard_.invocation.note("refused a wrong token from " + visit.request.peer);
  return show(visit, sign_in_page(visit, "That token is not right, or that link is used up."), 403);
}

http::Response RequestHandler::go_back(const Visit& visit) const {
  const std::string back = visit.text("then").value_or(visit["back"]);
  const std::string name = back.substr(0, back.find('?'));
  const bool is_ours = name == "./" || (!name.empty() && routes_.pages.contains(name));
  return redirect(is_ours && is_plain_ascii(back) ? back : "./");
}

http::Response RequestHandler::show(const Visit& visit, Page page, unsigned status) const {
  const Visitor& visitor = visit.visitor;
  Fields& fields = page.fields;
  fields.insert(fields.end(), {{"title", page.title},
                               {"live", page.live},
                               {"version", version_},
                               {"csrf", dashboard_.authenticator.csrf_token(visitor)}});
  if (visitor.role == Role::none) {
    fields.emplace_back("bare", true);
  } else {
    fields.insert(fields.end(), {{"on", Fields{{page.section, true}}},
                                 {"operator", visitor.operates()},
                                 {"signed_in", visitor.signed_in},
                                 {"user", visitor.name},
                                 {"modules", module_links(dashboard_.panels, page)}});
  }
  if (!visitor.notice.empty() && visit.request.headers[background_header].empty()) {
    fields.emplace_back("notice", visitor.notice);
    dashboard_.authenticator.update(visitor, [](Visitor& stored) { stored.notice.clear(); });
  }
  return {status, render(page.view, fields), "text/html; charset=utf-8"};
}

}  // namespace interlock::web
