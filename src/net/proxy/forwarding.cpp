#include "net/proxy/forwarding.h"

#include <arpa/inet.h>

#include <algorithm>
#include <array>

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include "base/text.h"
#include "net/sockets/client_address.h"
#include "net/websocket/websocket.h"

namespace fanlight::net {
namespace {

constexpr std::ptrdiff_t max_proxy_passes = 8;

constexpr auto hop_headers = std::to_array<std::string_view>(
    {"Connection", "Content-Length", "Keep-Alive", "Proxy-Authenticate", "Proxy-Authorization",
     "Proxy-Connection", "TE", "Trailer", "Transfer-Encoding", "Upgrade"});

// Whether only the proxy may set this header. Applications trust these headers, so a client's are dropped.
// Proxy is among them because CGI turns it into the variable HTTP_PROXY.
bool is_proxys_own(std::string_view name) {
  std::string plain{name};
  // CGI, WSGI and PHP do not tell _ from -.
  for (char& byte : plain) byte = byte == '_' ? '-' : absl::ascii_tolower(byte);
  return plain == "host" || plain == "forwarded" || plain == "x-real-ip" || plain == "proxy" ||
         plain == "content-length" || plain == "transfer-encoding" || plain.starts_with("x-forwarded-");
}

void append_end_to_end(std::string& head, const std::vector<HttpHeader>& headers,
                       bool (*is_dropped)(std::string_view)) {
  std::vector<std::string_view> of_this_hop{hop_headers.begin(), hop_headers.end()};
  for (const HttpHeader& header : headers) {
    if (equals_ignoring_case(header.name, "Connection"))
      std::ranges::transform(split(header.value, ','), std::back_inserter(of_this_hop), trim);
  }
  for (const HttpHeader& header : headers) {
    const auto names_it = [&header](std::string_view name) {
      return equals_ignoring_case(name, header.name);
    };
    if (std::ranges::none_of(of_this_hop, names_it) && !is_dropped(header.name))
      append_header(head, header.name, header.value);
  }
}

std::string address_text(const IpAddress& address) {
  constexpr size_t ipv4_offset = 12;
  static const IpRange ipv4 = *IpRange::parse("0.0.0.0/0");
  std::array<char, INET6_ADDRSTRLEN> text{};
  return ipv4.holds(address) ? ::inet_ntop(AF_INET, &address.bytes[ipv4_offset], text.data(), text.size())
                             : ::inet_ntop(AF_INET6, address.bytes.data(), text.data(), text.size());
}

}  // namespace

Result<void, HttpResponse> check_forwardable(const HttpRequest& request, bool has_body) {
  const auto refuse = [](int status, std::string_view why) {
    return fail_with(HttpResponse::text(status, why));
  };
  const auto path = lenient_path(request.path);
  if (!path) return refuse(400, "the path has a malformed % escape");
  // A `..` segment could lead out of the route's prefix.
  if (path->find("/../") != std::string::npos) return refuse(400, "the path has a .. segment");
  if (request.header_items("Host").size() > 1) return refuse(400, "the request names more than one Host");
  if (request.method == "CONNECT") return refuse(501, "CONNECT is not passed on");
  if (asks_for_websocket(request) && (has_body || request.method != "GET" || request.is_http_1_0))
    return refuse(400, "a WebSocket opens with an HTTP/1.1 GET that has no body");
  if (std::ranges::count(request.header_items("CDN-Loop"), "fanlight") >= max_proxy_passes)
    return refuse(508, "the request goes round in a circle; a proxy_pass leads back to this server");
  return {};
}

std::string forwarded_request_head(const HttpRequest& request, const Arrival& arrival,
                                   const config::Url& upstream, const config::ServerConfig& config) {
  std::string head =
      fmt::format("{} {}{}{}{} HTTP/1.1\r\nHost: {}\r\n", request.method, upstream.path, request.path,
                  request.query.empty() ? "" : "?", request.query, upstream.authority);
  append_end_to_end(head, request.headers, is_proxys_own);

  const bool is_trusted = is_trusted_proxy(arrival.peer, config.trusted_proxies);
  const auto pass_on = [&](std::string_view name, std::string_view seen_here) {
    const std::string_view value = is_trusted ? request.header(name).value_or(seen_here) : seen_here;
    if (!value.empty()) append_header(head, name, value);
  };
  // Always sent: it is also how a Fanlight upstream knows that the call is not a local one.
  append_header(head, "X-Forwarded-For",
                address_text(find_client_address(arrival.peer, request, config.trusted_proxies)));
  pass_on("X-Forwarded-Host", request.header("Host").value_or(""));
  pass_on("X-Forwarded-Proto", arrival.is_secure ? "https" : "http");
  append_header(head, "CDN-Loop", "fanlight");

  if (asks_for_websocket(request)) head += "Connection: Upgrade\r\nUpgrade: websocket\r\n";
  if (arrival.content_length) append_header(head, "Content-Length", std::to_string(*arrival.content_length));
  if (request.header("Transfer-Encoding")) append_header(head, "Transfer-Encoding", "chunked");
  return head += "\r\n";
}

std::string forwarded_response_head(const ResponseHead& head, std::string_view own_headers) {
  std::string text = fmt::format("HTTP/1.1 {} {}\r\n", head.status, head.reason);
  append_end_to_end(text, head.headers, [](std::string_view) { return false; });
  if (head.content_length && head.status >= 200 && head.status != 204)
    append_header(text, "Content-Length", std::to_string(*head.content_length));
  return text.append(own_headers).append("\r\n");
}

}  // namespace fanlight::net
