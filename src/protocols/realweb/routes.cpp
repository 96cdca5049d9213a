#include "protocols/realweb/routes.h"

#include <fmt/core.h>

#include "base/embedded.h"
#include "base/json/json_writer.h"
#include "base/saved_text.h"
#include "net/http/static_files.h"
#include "net/sockets/connection_set.h"
#include "protocols/control/guard.h"
#include "protocols/control/refused_publish.h"
#include "protocols/realweb/session.h"
#include "protocols/session/open_socket.h"

namespace fanlight::protocols::realweb {
namespace {

void open_session(const Services& services, const net::HttpRequest& request, const net::HttpReply& reply) {
  open_socket(services, request, reply, "realweb.v1",
              [&](net::Connection& connection, identity::ConnectionLimit::Slot slot) {
                return std::make_shared<Session>(connection, services, std::move(slot));
              });
}

Result<channels::Message> read_publish_body(std::string_view body) {
  const auto json = parse_saved_json(body);
  if (!json) return fail(json.error());
  auto channel = (*json)["ch"].as_string();
  const Json data = (*json)["data"];
  const Json from = (*json)["from"];
  if (!channel || !data.exists()) return fail(R"(the body must be {"ch":"NAME","data":…})");
  if (!is_plain_name(*channel)) return fail(fmt::format("ch must have {}", plain_name_rule));
  if (from.has_value() && !from.is(Json::Type::string)) return fail("from must be a string");
  return channels::Message{.channel = {std::move(*channel)},
                           .data = std::string{data.raw()},
                           .user = from.as_string().value_or("")};
}

void publish_for_backend(const Services& services, const net::HttpRequest& request,
                         const net::HttpReply& reply) {
  auto message = read_publish_body(request.body);
  if (!message)
    return refuse_publish(request.path, channels_named_in(request.body), reply, {400, message.error()});
  const size_t elsewhere = services.hub.board().connections_elsewhere(message->channel);
  auto answer = [&services, reply, elsewhere,
                 channel = message->channel.name](Result<channels::Receipt, channels::HubError> receipt) {
    if (!receipt)
      return refuse_publish("publish", {channel}, reply,
                            {503, refusal_for(receipt.error(), services.config).message});
    const size_t delivered = receipt->subscribers + elsewhere;
    reply.send(
        net::HttpResponse::json(200, json_object("seq", receipt->position.seq, "delivered", delivered)));
  };
  services.hub.publish(std::move(*message), std::move(answer));
}

net::HttpResponse report_status(const net::HttpRequest& /*request*/) {
  return net::HttpResponse::json(
      200, json_object("connections", identity::connections_gauge.value(), "channels",
                       channels::channels_gauge.value(), "published", channels::published_total.value(),
                       "delivered", channels::delivered_total.value(), "slow_disconnects",
                       net::slow_disconnects_total.value()));
}

net::HttpResponse client_script(const net::HttpRequest& /*request*/) {
  constexpr std::string_view name = "realweb/client.js";
  return net::HttpResponse::of(200, net::content_type_of(name), std::string{embedded_files().at(name)})
      .with("Cache-Control", "public, max-age=3600");
}

}  // namespace

void add_routes(net::Router& router, const Services& services) {
  const config::Config& config = services.config;
  if (!config.realweb.enabled) return;
  router.add({.path = config.realweb.path, .serve = std::bind_front(open_session, std::cref(services))});
  router.get(config.realweb.path + "/client.js", client_script);
  const auto guard = std::bind_front(check_local_control, std::cref(config.server));
  router.get("/flashlin/realweb", report_status, guard);
  router.add({.method = "POST",
              .path = "/flashlin/realweb/publish",
              .serve = std::bind_front(publish_for_backend, std::cref(services)),
              .max_body = config.hub.max_message_size,
              .guard = guard,
              .on_too_large = note_unread_publish});
}

}  // namespace fanlight::protocols::realweb
