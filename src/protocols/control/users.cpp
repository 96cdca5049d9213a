#include "protocols/control/users.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/json/json_writer.h"
#include "base/saved_text.h"
#include "base/text.h"
#include "protocols/control/connections.h"
#include "protocols/control/guard.h"

namespace fanlight::protocols {
namespace {

constexpr size_t max_revoked_id_size = 256;
constexpr size_t max_revocations = 5'000'000;

// Every other path below /api/users may be the application's own.
bool is_user_order(const net::HttpRequest& request) {
  const auto segments = split(request.path, '/');
  return segments.size() == 5 && (segments[4] == "disconnect" || segments[4] == "revoke");
}

bool asks_for_connections(const net::HttpRequest& request) {
  const auto segments = split(request.path, '/');
  return segments.size() == 5 && segments[4] == "connections";
}

Result<std::string> read_user(const net::HttpRequest& request) {
  std::string uid = percent_decode(split(request.path, '/')[3]).value_or("");
  if (!identity::is_uid(uid)) return fail("the user's id must be 1 to 128 bytes of percent-encoded UTF-8");
  if (!request.query.empty()) return fail("this call takes no query string");
  return uid;
}

// How long a revocation is kept. A token that outlived its revocation would be valid again.
std::chrono::seconds revocation_time(const Services& services) {
  return std::clamp(services.identity_service.revocations().longest_life(),
                    std::chrono::ceil<std::chrono::seconds>(services.config.auth.revocation_ttl),
                    config::century);
}

// An unknown key is refused: a misspelt sid would otherwise revoke all of the user's tokens.
Result<identity::Revocation> read_revocation(const std::string& uid, Json body,
                                             std::chrono::seconds kept_for) {
  // A token's time of issue is in whole seconds, so every token issued in the current second is revoked.
  const auto next_second = std::chrono::floor<std::chrono::seconds>(wall_now()) + 1s;
  identity::Revocation revocation{.uid = uid, .issued_before = next_second, .until = next_second + kept_for};
  for (const auto& [key, value] : body.children()) {
    if (key.equals("until")) {
      revocation.until = std::chrono::sys_seconds{std::chrono::seconds{value.as_int().value_or(0)}};
      if (revocation.until < next_second - identity::token_leeway ||
          revocation.until > next_second + config::century)
        return fail("until must be a time to come, in whole Unix seconds");
    } else if (key.equals("sid") || key.equals("jti")) {
      if (!revocation.claim.empty()) return fail("give either sid or jti");
      revocation.claim = key.as_string().value_or("");
      revocation.value = value.as_id().value_or("");
      revocation.issued_before = {};
      if (revocation.value.empty() || revocation.value.size() > max_revoked_id_size ||
          revocation.value.find('\0') != std::string::npos)
        return fail(
            fmt::format("{} must be a string of 1 to {} bytes", revocation.claim, max_revoked_id_size));
    } else {
      return fail("the body's keys are sid, jti and until");
    }
  }
  revocation.until += identity::token_leeway;
  return revocation;
}

Result<identity::UserOrder> read_user_order(const net::HttpRequest& request, std::chrono::seconds kept_for) {
  const auto user = read_user(request);
  if (!user) return fail(user.error());
  const std::string& uid = *user;
  const auto body = parse_optional_json(request.body);
  if (!body) return fail("the body is not JSON: " + body.error());
  if (!body->is(Json::Type::object)) return fail("the body must be a JSON object");
  if (request.path.ends_with("/revoke"))
    return read_revocation(uid, *body, kept_for).map([&uid](identity::Revocation read) {
      return identity::UserOrder{uid, std::move(read)};
    });
  if (body->children() != std::default_sentinel)
    return fail("disconnect ends all of the user's connections, and takes no options");
  return identity::UserOrder{uid};
}

void serve_user_order(const Services& services, const net::HttpRequest& request,
                      const net::HttpReply& reply) {
  const auto order = read_user_order(request, revocation_time(services));
  if (!order) return reply.send(net::HttpResponse::text(400, order.error()));
  if (order->revocation && services.identity_service.revocations().size() >= max_revocations) {
    return reply.send(net::HttpResponse::text(
        507,
        fmt::format(
            "{} revocations are in force; stop all servers, delete old ones, and set auth.revocation_ttl",
            max_revocations)));
  }
  auto answer = [reply,
                 revokes = order->revocation.has_value()](const identity::Directory::Outcome& outcome) {
    // A node that a revocation did not reach finds it in the store.
    if (!revokes && !outcome.has_reached_all)
      return reply.send(net::HttpResponse::text(503, node_did_not_answer));
    if (outcome.stored)
      return reply.send(net::HttpResponse::json(200, json_object("disconnected", outcome.ended)));
    reply.send(
        net::HttpResponse::text(503,
                                "the revocation holds on this server until it stops, but was not stored; "
                                "repeat the call. The cause: " +
                                    escape_controls(outcome.stored.error())));
  };
  services.directory.issue(*order, services.loop(), answer);
}

void serve_connections(const Services& services, const net::HttpRequest& request,
                       const net::HttpReply& reply) {
  const auto uid = read_user(request);
  uid ? send_user_connections(services, *uid, reply) : reply.send(net::HttpResponse::text(400, uid.error()));
}

}  // namespace

void add_user_routes(net::Router& router, const Services& services) {
  router.add({.method = "GET",
              .path = "/api/users",
              .serve = std::bind_front(serve_connections, std::cref(services)),
              .reach = net::Route::Reach::subtree,
              .guard = backend_guard(services.config),
              .claims = asks_for_connections});
  router.add({.method = "POST",
              .path = "/api/users",
              .serve = std::bind_front(serve_user_order, std::cref(services)),
              .reach = net::Route::Reach::subtree,
              .max_body = 4 * kilobyte,
              .guard = backend_guard(services.config),
              .claims = is_user_order});
}

}  // namespace fanlight::protocols
