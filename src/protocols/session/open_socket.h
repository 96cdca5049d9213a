#pragma once

#include "net/http/http_server.h"
#include "protocols/services.h"

namespace fanlight::protocols {

// Takes a slot in the ConnectionLimit. A failure is the text for a 503.
[[nodiscard]] Result<identity::ConnectionLimit::Slot> take_slot(identity::ConnectionLimit& connection_limit,
                                                                Owner asker);

using SessionMaker = absl::FunctionRef<std::shared_ptr<net::Connection::Handler>(
    net::Connection&, identity::ConnectionLimit::Slot)>;

// Whose pages may open a socket: those that server.allowed_origins admits, or also the server's own.
enum class Origins : char { allowed, allowed_or_own };

// Upgrades the request to a WebSocket, or refuses it for its form, its origin or a full server.
void open_socket(const Services& services, const net::HttpRequest& request, const net::HttpReply& reply,
                 std::string_view subprotocol, SessionMaker make_session, Origins origins = Origins::allowed);

// Notes the refusal, and returns its cause.
[[nodiscard]] std::string refuse_origin(const net::HttpRequest& request);

}  // namespace fanlight::protocols
