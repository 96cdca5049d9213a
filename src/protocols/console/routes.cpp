#include "protocols/console/routes.h"

#include <algorithm>

#include <fmt/format.h>

#include "base/embedded.h"
#include "base/json_writer.h"
#include "config/pusher_apps.h"
#include "net/http/static_files.h"
#include "protocols/console/explain_desk.h"
#include "protocols/console/tokens.h"
#include "protocols/control/channels.h"
#include "protocols/control/gather.h"
#include "protocols/control/guard.h"
#include "protocols/sse/routes.h"

namespace fanlight::protocols::console {
namespace {

constexpr std::string_view reports_topic = "console";
constexpr size_t page_length = 100;

// How long the console's tail of a channel lasts. The page then asks again, so a tail cannot long outlive a
// control token that was replaced.
constexpr auto tail_life = 1min;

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

void send_reports(const Services& services, const Reports& reports, const net::HttpRequest& request,
                  const net::HttpReply& reply) {
  JsonText question = json_object();
  for (const std::string_view name : {"about", "search", "field"})
    question.add(name, request.parameter(name).value_or(""));
  auto answer = [reply](const cluster::Replies& replies) {
    const JsonText nodes = json_array_of(replies.values, raw_json);
    reply.send(net::HttpResponse::json(200, json_object("complete", replies.is_complete, "nodes", nodes)));
  };
  ask_all_nodes(services, reports_topic, question, std::bind_front(&Reports::answer, &reports), answer);
}

using RealmCall = void (*)(const Services&, Realm, const net::HttpRequest&, const net::HttpReply&);

// `app` is a Pusher app's id, or empty for the channels that everything else shares.
void serve_in_realm(const Services& services, RealmCall call, const net::HttpRequest& request,
                    const net::HttpReply& reply) {
  const std::string id = request.parameter("app").value_or("");
  if (id.empty()) return call(services, Realm::shared, request, reply);
  const auto app = std::ranges::find(services.config.pusher_apps, id, &config::PusherApp::id);
  if (app == services.config.pusher_apps.end())
    return reply.send(net::HttpResponse::text(404, "no Pusher app has this id"));
  call(services, Realm{config::realm_number(*app)}, request, reply);
}

template <Listing* send>
void list(const Services& services, Realm realm, const net::HttpRequest& request,
          const net::HttpReply& reply) {
  const auto parameter = [&request](std::string_view name) { return request.parameter(name).value_or(""); };
  send(services, {parameter("channel"), parameter("after"), parameter("search"), page_length, realm}, reply);
}

void tail(const Services& services, Realm realm, const net::HttpRequest& request,
          const net::HttpReply& reply) {
  const sse::Asker asker{request, services.config.server};
  auto asked = sse::read_stream_request(request, asker, services.config.sse);
  if (!asked) return reply.send(std::move(asked.error()));
  asked->is_unseen = true;
  for (auto& subscription : asked->subscriptions) subscription.channel.realm = realm;
  sse::start_stream(services, *asked, asker, reply,
                    std::make_shared<const identity::Principal>(identity::Principal{
                        .grants = identity::Principal::Grants{.subscribe = {"*"}},
                        .expires = std::chrono::floor<std::chrono::seconds>(wall_now() + tail_life)}));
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
  add("GET", "reports", std::bind_front(send_reports, all, std::cref(reports)));
  add("GET", "channels", std::bind_front(serve_in_realm, all, &list<send_channel_list>));
  add("GET", "members", std::bind_front(serve_in_realm, all, &list<send_presence>));
  add("GET", "tail", std::bind_front(serve_in_realm, all, tail));
  add_form("make-token", std::bind_front(make_token, all));
  add_form("check-token", [&services, &access, checks = std::make_shared<Scope>()](
                              const Form& form, const net::HttpReply& reply) {
    checks->spawn(check_token(services, access, form.text("token"), form.text("channel"), reply));
  });
  add_form("explain", std::bind_front(&ExplainDesk::serve, std::make_shared<ExplainDesk>(services)));
}

void share_reports(cluster::Cluster& cluster, const Reports& reports) {
  cluster.handle(reports_topic, {std::bind_front(&Reports::answer, &reports)});
}

}  // namespace fanlight::protocols::console
