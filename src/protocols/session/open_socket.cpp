#include "protocols/session/open_socket.h"

#include <fmt/core.h>

#include "net/http/origin.h"
#include "net/websocket/websocket.h"
#include "protocols/session/admission.h"

namespace fanlight::protocols {

Result<identity::ConnectionLimit::Slot> take_slot(identity::ConnectionLimit& connection_limit, Owner asker) {
  identity::ConnectionLimit::Slot slot = connection_limit.admit(asker);
  if (slot.is_granted()) return slot;
  if (connection_limit.is_closed()) return fail("the server is stopping");
  std::string cause = fmt::format("the server is at its limit of {} connections (server.max_connections)",
                                  connection_limit.limit());
  identity::note_refusal("http", "max_connections", cause);
  return fail(std::move(cause));
}

std::string refuse_origin(const net::HttpRequest& request) {
  std::string cause = foreign_origin_cause;
  identity::note_refusal("http", "origin", cause, {}, {std::string{request.header("Origin").value_or("")}});
  return cause;
}

void open_socket(const Services& services, const net::HttpRequest& request, const net::HttpReply& reply,
                 std::string_view subprotocol, SessionMaker make_session, Origins origins) {
  auto accepted = net::accept_websocket(request, subprotocol);
  if (!accepted) return reply.send(std::move(accepted.error()));
  const bool is_own_page = origins == Origins::allowed_or_own && net::is_origin_allowed(request, {});
  if (!is_own_page && !net::is_origin_allowed(request, services.config.server.allowed_origins))
    return reply.send(net::HttpResponse::text(403, refuse_origin(request)));
  auto slot = take_slot(services.connection_limit, visitor_owner(reply.client_address()));
  if (!slot) return reply.send(net::HttpResponse::text(503, slot.error()));
  reply.upgrade(std::move(*accepted),
                [&](net::Connection& connection) { return make_session(connection, std::move(*slot)); });
}

}  // namespace fanlight::protocols
