#include "protocols/console/routes.h"

#include <fmt/format.h>

#include "base/embedded.h"
#include "base/json/json_writer.h"
#include "net/http/static_files.h"
#include "protocols/console/explain_desk.h"
#include "protocols/console/realms.h"
#include "protocols/console/tail.h"
#include "protocols/console/tokens.h"
#include "protocols/control/channels.h"
#include "protocols/control/guard.h"

namespace fanlight::protocols::console {
namespace {

constexpr size_t page_length = 100;

constexpr const char* content_policy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

void add_files(net::Router& router) {
  for (const auto& file : embedded_files()) {
    if (!file.first.starts_with("console/")) continue;
    router.get(file.first.ends_with(".html") ? "/console" : fmt::format("/{}", file.first),
               [&file](const net::HttpRequest&) {
                 return net::HttpResponse::of(200, net::content_type_of(file.first), std::string{file.second})
                     .with("Content-Security-Policy", content_policy)
                     .with("X-Content-Type-Options", "nosniff")
                     .with("Referrer-Policy", "no-referrer")
                     .with("Cache-Control", "no-cache");
               });
  }
  router.get("/console/", [](const net::HttpRequest&) {
    return net::HttpResponse{.status = 308}.with("Location", "../console");
  });
}

net::HttpResponse describe_server(const config::Config& config) {
  const JsonText apps = json_array_of(config.pusher_apps, &config::PusherApp::id);
  return net::HttpResponse::json(200, json_object("database", !config.database.url.empty(), "apps", apps));
}

void send_reports(const Reports& reports, const Services& services, Realm realm,
                  const net::HttpRequest& request, const net::HttpReply& reply) {
  JsonText question = json_object("realm", static_cast<std::uint32_t>(realm), "roles_claim",
                                  services.config.auth.roles_claim);
  for (const std::string_view name : {"about", "search", "user", "channel"})
    question.add(name, request.parameter(name).value_or(""));
  gather_reports(services, reports, question, [reply](const cluster::Replies& replies) {
    const JsonText nodes = json_array_of(replies.values, raw_json);
    reply.send(net::HttpResponse::json(200, json_object("complete", replies.is_complete, "nodes", nodes)));
  });
}

using RealmCall = std::function<void(const Services&, Realm, const net::HttpRequest&, const net::HttpReply&)>;

void serve_in_realm(const Services& services, const RealmCall& call, const net::HttpRequest& request,
                    const net::HttpReply& reply) {
  const auto realm = find_realm(services.config, request.parameter("app").value_or(""));
  realm ? call(services, *realm, request, reply) : reply.send(net::HttpResponse::text(404, realm.error()));
}

template <Listing* send>
void list(const Services& services, Realm realm, const net::HttpRequest& request,
          const net::HttpReply& reply) {
  const auto parameter = [&request](std::string_view name) { return request.parameter(name).value_or(""); };
  send(services, {parameter("channel"), parameter("after"), parameter("search"), page_length, realm}, reply);
}

}  // namespace

void add_routes(net::Router& router, const Services& services, identity::Access& access,
                const Reports& reports) {
  add_files(router);
  const auto add = [&](const char* method, const std::string& name, decltype(net::Route::serve) serve) {
    router.add({.method = method,
                .path = "/console/api/" + name,
                .serve = std::move(serve),
                .max_body = megabyte,
                .guard = backend_guard(services.config)});
  };
  const auto add_form = [&](const std::string& name, const auto& serve) {
    add("POST", name, [serve](const net::HttpRequest& request, const net::HttpReply& reply) {
      const auto form = Form::parse(request.body);
      form ? serve(*form, reply) : reply.send(net::HttpResponse::text(400, form.error()));
    });
  };
  const auto all = std::cref(services);
  add("GET", "server", [&services](const net::HttpRequest&, const net::HttpReply& reply) {
    reply.send(describe_server(services.config));
  });
  add("GET", "reports",
      std::bind_front(serve_in_realm, all, RealmCall{std::bind_front(send_reports, std::cref(reports))}));
  add("GET", "channels", std::bind_front(serve_in_realm, all, &list<send_channel_list>));
  add("GET", "members", std::bind_front(serve_in_realm, all, &list<send_presence>));
  // A browser cannot give a WebSocket a header, so the tail takes the control token in its first frame.
  router.add({.path = "/console/api/tail", .serve = std::bind_front(open_tail, all)});
  add_form("make-token", std::bind_front(make_token, all));
  add_form("check-token", [&services, &access, checks = std::make_shared<Scope>()](
                              const Form& form, const net::HttpReply& reply) {
    checks->spawn(check_token(services, access, form.text("token"), form.text("channel"), reply));
  });
  add_form("explain", std::bind_front(&ExplainDesk::serve, std::make_shared<ExplainDesk>(services, reports)));
}

}  // namespace fanlight::protocols::console
