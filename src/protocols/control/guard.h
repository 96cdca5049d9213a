#pragma once

#include "config/config.h"
#include "net/http/http_server.h"

// Who may use the endpoints that are for the application's backend and its operators.
// Each check fails with the reason, for a 403.
namespace fanlight::protocols {

// Only a program on this host, not through a proxy, and with the control token. If there is no token,
// server.trust_loopback lets it do without.
[[nodiscard]] Result<void> check_local_control(const config::ServerConfig& config,
                                               const net::HttpRequest& request);

// Anyone who has the control token, and nobody if there is none.
[[nodiscard]] Result<void> check_backend(const config::ServerConfig& config, const net::HttpRequest& request);

// Anyone who has the control token and, with server.trust_loopback, a program on this host.
[[nodiscard]] Result<void> check_monitoring(const config::ServerConfig& config,
                                            const net::HttpRequest& request);

// Sends the failure of a backend's call, and notes it for the console.
void refuse_call(std::string_view subject, const net::HttpReply& reply, net::HttpResponse response);

}  // namespace fanlight::protocols
