#include "net/http/http_server.h"

#include <algorithm>
#include <optional>

#include "base/monitoring/metrics.h"
#include "base/text.h"
#include "net/compression/gzip.h"
#include "net/sockets/client_address.h"
#include "net/websocket/deflate_offer.h"

namespace fanlight::net {

namespace {

// After so many requests a connection waits for the next turn, so that a long pipeline holds nobody up.
constexpr size_t requests_per_turn = 32;

const Counter shed_waiting_total{
    "fanlight_shed_http_connections_total",
    "HTTP connections closed early because too many were waiting for a request."};

}  // namespace

class HttpSession final : public Connection::Handler {
 public:
  HttpSession(Connection& connection, const Router& router, const config::ServerConfig& config,
              WaitingConnections* waiting)
      : connection_{connection}, router_{router}, config_{config}, place_{waiting, [this] { make_room(); }} {
    place_.join();
    // A connection that another handler gives back has had its first request. It is merely idle, so no
    // request deadline applies yet.
    if (!connection.lifetime().expired()) request_deadline_ = never;
  }

  size_t on_bytes(std::span<char> input) override {
    if (!parser_) begin_request();
    auto taken = parser_->take({input.data(), input.size()});
    if (!taken) return refuse(std::move(taken.error()));
    if (route_ == nullptr && parser_->has_head()) {
      if (auto accepted = accept_head(); !accepted) return refuse(std::move(accepted.error()));
      if (route_->take_over) {
        place_.leave();
        route_->take_over(connection_, std::move(*parser_));
        return *taken;
      }
    }
    if (parser_->is_complete()) {
      request_deadline_ = never;
      place_.leave();
      connection_.hold_input();
      // Keep the route alive during the call: the answer may come at once, and after a reload this session
      // may be the route's last owner.
      const auto route = std::move(route_);
      route->serve(parser_->request(), {*this, connection_.lifetime()});
    }
    return *taken;
  }

  Instant on_timer(Instant now) override {
    if (now >= request_deadline_) {
      refuse(HttpResponse::text(408, "the request did not arrive within server.read_timeout"));
      return never;
    }
    if (parser_ || request_deadline_ != never || connection_.is_writing()) idle_since_ = now;
    const Instant idle_deadline = idle_since_ + config_.keep_alive_timeout;
    if (now >= idle_deadline) connection_.finish();
    return std::min(request_deadline_, idle_deadline);
  }

  [[nodiscard]] size_t unfinished_size() const override {
    return parser_ && !is_serving() ? parser_->gathered_size() : 0;
  }

  // Send no 503 while a request is being served: the client would take it for that request's answer.
  void on_input_dropped() override {
    if (is_serving()) return;
    refuse(HttpResponse::text(503, "too many requests are arriving at once (server.max_unfinished_total)"));
  }

  void on_too_slow() override { connection_.abort(); }

  void on_shutdown() override { connection_.finish(); }

  void respond(HttpResponse response) {
    const bool keep_alive = parser_->request().keep_alive;
    if (config_.compression) compress_if_accepted(response, parser_->request());
    write(std::move(response), keep_alive);
    parser_.reset();
    place_.join();
    idle_since_ = connection_.loop().now();
    if (++answered_ % requests_per_turn == 0) connection_.loop().at_turn_end(connection_.awaiting([] {}));
    connection_.release_input();
  }

  void switch_to_websocket(HttpResponse response) {
    if (auto deflate = config_.compression ? agree_on_deflate(parser_->request()) : std::nullopt) {
      response.headers.push_back({"Sec-WebSocket-Extensions", std::move(deflate->answer)});
      connection_.agree_on_deflate(deflate->compresses_output);
    }
    connection_.send(response.head());
  }

  [[nodiscard]] Connection& connection() const { return connection_; }

  [[nodiscard]] IpAddress client_address() {
    return find_client_address(connection_.peer_address(), parser_->request(), config_.trusted_proxies);
  }

 private:
  [[nodiscard]] bool is_serving() const { return parser_ && parser_->is_complete(); }

  // An answer that is still being written has server.write_timeout.
  void make_room() {
    if (!connection_.is_open()) return;
    if (connection_.is_writing()) return place_.join();
    shed_waiting_total.add();
    connection_.abort();
  }

  void begin_request() {
    place_.join();
    parser_.emplace();
    request_deadline_ = std::min(request_deadline_, connection_.loop().now() + config_.read_timeout);
    connection_.wake_by(request_deadline_);
  }

  Result<void, HttpResponse> accept_head() {
    HttpRequest& request = parser_->request();
    request.from_loopback = connection_.is_from_loopback();
    route_ = router_.find(request);
    if (route_->guard) {
      if (const auto passed = route_->guard(request); !passed)
        return fail_with(HttpResponse::text(403, passed.error()));
    }
    if (route_->take_over) return parser_->limit_body(SIZE_MAX);
    auto accepted = parser_->limit_body(route_->max_body);
    if (accepted && !parser_->is_complete() &&
        equals_ignoring_case(request.header("Expect").value_or(""), "100-continue")) {
      connection_.send(HttpResponse{.status = 100}.head());
    }
    return accepted;
  }

  size_t refuse(HttpResponse response) {
    if (response.status == 413 && route_ != nullptr && route_->on_too_large != nullptr)
      route_->on_too_large(parser_->request(), response.body);
    write(std::move(response), false);
    return 0;
  }

  void write(HttpResponse response, bool keep_alive) {
    if (!keep_alive || parser_->request().is_http_1_0) {
      response.headers.push_back({"Connection", keep_alive ? "keep-alive" : "close"});
    }
    const bool wants_body = !parser_ || parser_->request().method != "HEAD";
    connection_.send(response.head(), wants_body ? response.body : std::string_view{});
    if (wants_body && response.pager) connection_.send_paged(std::move(response.pager));
    if (!keep_alive) connection_.finish();
  }

  Connection& connection_;
  const Router& router_;
  const config::ServerConfig& config_;
  WaitingConnections::Place place_;
  std::optional<HttpParser> parser_;
  std::shared_ptr<const Route> route_;  // from the head until the body is there
  size_t answered_ = 0;
  Instant idle_since_ = connection_.loop().now();
  Instant request_deadline_ = idle_since_ + config_.read_timeout;
};

void HttpReply::send(HttpResponse response) const {
  if (const auto session = alive_.lock()) session_->respond(std::move(response));
}

IpAddress HttpReply::client_address() const {
  const auto session = alive_.lock();
  return session ? session_->client_address() : IpAddress{};
}

void HttpReply::set_owner(Owner owner) const {
  if (const auto session = alive_.lock()) session_->connection().set_owner(owner);
}

void HttpReply::upgrade(
    HttpResponse response,
    absl::FunctionRef<std::shared_ptr<Connection::Handler>(Connection&)> make_handler) const {
  hand_over([&](Connection& connection) {
    session_->switch_to_websocket(std::move(response));
    return make_handler(connection);
  });
}

void HttpReply::hand_over(
    absl::FunctionRef<std::shared_ptr<Connection::Handler>(Connection&)> make_handler) const {
  const auto session = alive_.lock();
  if (!session || !session_->connection().is_open()) return;
  Connection& connection = session_->connection();
  connection.set_owner(visitor_owner(session_->client_address()));
  connection.hand_to(make_handler(connection));
  connection.release_input();
}

bool Route::reaches(std::string_view asked) const {
  if (asked == path) return true;
  if (reach == Reach::exact) return false;
  if (asked.starts_with(path) && (path == "/" || asked[path.size()] == '/')) return true;
  return lenient_root && lenient_path(asked).value_or("").starts_with(*lenient_root);
}

void Router::add(Route route) { insert(routes_, std::move(route)); }

void Router::set_fallbacks(std::vector<Route> routes) {
  fallbacks_.clear();
  for (Route& route : routes) insert(fallbacks_, std::move(route));
}

void Router::insert(Routes& routes, Route route) {
  const auto rank = [](const std::shared_ptr<const Route>& each) {
    return std::pair{each->reach == Route::Reach::exact ? SIZE_MAX : each->path.size(),
                     each->claims != nullptr};
  };
  auto added = std::make_shared<const Route>(std::move(route));
  const auto place = std::ranges::upper_bound(routes, rank(added), std::greater{}, rank);
  routes.insert(place, std::move(added));
}

void Router::get(std::string path, std::function<HttpResponse(const HttpRequest&)> respond,
                 Route::Guard guard) {
  add({.method = "GET",
       .path = std::move(path),
       .serve = [respond = std::move(respond)](const HttpRequest& request,
                                               const HttpReply& reply) { reply.send(respond(request)); },
       .guard = std::move(guard)});
}

std::shared_ptr<const Route> Router::find(const HttpRequest& request) const {
  static const auto not_found =
      std::make_shared<const Route>(Route{.serve = [](const HttpRequest&, const HttpReply& reply) {
        reply.send(HttpResponse::text(404, "not found"));
      }});
  const auto fits = [&request](const Route& route) {
    return route.reaches(request.path) && (route.claims == nullptr || route.claims(request)) &&
           (route.method.empty() || route.method == request.method ||
            (route.method == "GET" && request.method == "HEAD"));
  };
  for (const Routes* routes : {&routes_, &fallbacks_}) {
    for (const auto& route : *routes) {
      if (fits(*route)) return route;
    }
  }
  return not_found;
}

std::shared_ptr<Connection::Handler> make_http_session(Connection& connection, const Router& router,
                                                       const config::ServerConfig& config,
                                                       WaitingConnections* waiting) {
  return std::make_shared<HttpSession>(connection, router, config, waiting);
}

}  // namespace fanlight::net
