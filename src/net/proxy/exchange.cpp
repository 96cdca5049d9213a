#include "net/proxy/exchange.h"

#include <algorithm>
#include <atomic>

#include <fmt/core.h>

#include "net/proxy/forwarding.h"
#include "net/websocket/websocket.h"

namespace fanlight::net {
namespace {

constexpr std::string_view last_chunk = "0\r\n\r\n";

// The proxied WebSockets of all workers, including those that are still being opened.
std::atomic<size_t> open_tunnels = 0;
const Gauge tunnels_gauge{"fanlight_proxy_tunnels", "WebSockets that are being passed on to an upstream."};
const Counter proxy_requests_total{"fanlight_proxy_requests_total", "Requests that a proxy route took."};

void send_body(Connection& connection, std::string_view bytes, bool is_chunked) {
  if (bytes.empty()) return;
  if (!is_chunked) return connection.send(bytes);
  connection.send(fmt::format("{:x}\r\n", bytes.size()), bytes);
  connection.send("\r\n");
}

// Whether too much output waits on the connection. If so, its handler gets on_drained() once that is written.
bool is_congested(Connection& connection) {
  if (connection.unwritten() < relay_piece) return false;
  connection.await_drain();
  return true;
}

bool is_safe_method(std::string_view method) {
  return method == "GET" || method == "HEAD" || method == "OPTIONS";
}

}  // namespace

ProxyExchange::ProxyExchange(Connection& client, HttpParser parser, std::shared_ptr<UpstreamRing> upstreams,
                             const config::ServerConfig& config)
    : client_{client},
      valve_{client},
      parser_{std::move(parser)},
      request_{parser_.request()},
      upstreams_{std::move(upstreams)},
      config_{config},
      turn_{upstreams_->turns++},
      is_upgrade_{asks_for_websocket(request_)},
      is_request_chunked_{request_.header("Transfer-Encoding").has_value()},
      awaits_continue_{request_.header("Expect").has_value()} {}

// NOLINTNEXTLINE(bugprone-exception-escape): closing a connection fails only for want of memory
ProxyExchange::~ProxyExchange() {
  drop_link();
  if (!is_upgrade_) return;
  --open_tunnels;
  tunnels_gauge.add(-1);
}

void ProxyExchange::start() {
  proxy_requests_total.add();
  if (is_upgrade_) {
    tunnels_gauge.add(1);
    if (++open_tunnels > config_.max_tunnels) {
      return refuse(HttpResponse::text(
          503, fmt::format("the server is at its limit of {} proxied WebSockets", config_.max_tunnels)));
    }
  }
  auto checked = check_forwardable(request_, !parser_.is_complete());
  checked ? find_link() : refuse(std::move(checked.error()));
}

void ProxyExchange::find_link() {
  // An upgrade is never repeated, so it must not meet a link that the upstream is just closing.
  UpstreamLink* idle = is_upgrade_ ? nullptr : upstream().take_idle();
  if (idle == nullptr) return dialling_.spawn(dial());
  may_repeat_ = parser_.is_complete() && is_safe_method(request_.method);
  send_request(*idle);
}

Async<> ProxyExchange::dial() {
  may_repeat_ = false;
  const Result<UpstreamLink*> link = co_await upstream().open();
  if (!client_.is_open()) co_return;
  if (link) co_return send_request(**link);
  if (is_upgrade_ || upstreams_tried_ == upstreams_->all.size()) co_return give_up(502, link.error());
  // Nothing was sent yet, so it is safe to try the next upstream, whatever the method.
  upstream().report(link.error());
  ++upstreams_tried_;
  ++turn_;
  find_link();
}

void ProxyExchange::send_request(UpstreamLink& link) {
  link_ = &link;
  link.attach(*this);
  reader_.emplace(request_.method == "HEAD");
  const Arrival arrival{client_.peer_address(), client_.is_secure(), parser_.content_length()};
  link.connection().send(forwarded_request_head(request_, arrival, upstream().url(), config_));
  valve_.open();
}

// The client's input is held only when some of it has to wait. Until then the socket is still read, so that
// we notice a client that leaves a quiet stream.
size_t ProxyExchange::on_bytes(std::span<char> input) {
  const bool is_tunnel = stage_ == Stage::tunnel;
  if (link_ == nullptr || (parser_.is_complete() && !is_tunnel) || is_congested(link_->connection()))
    return valve_.close();
  const std::string_view piece{input.data(), std::min(input.size(), relay_piece)};
  last_progress_ = client_.loop().now();
  awaits_continue_ = false;
  if (is_tunnel) {
    link_->connection().send(piece);
    return piece.size();
  }
  auto taken = parser_.take(piece);
  if (!taken) {
    refuse(std::move(taken.error()));
    return 0;
  }
  send_body(link_->connection(), request_.body, is_request_chunked_);
  request_.body.clear();
  if (parser_.is_complete() && is_request_chunked_) link_->connection().send(last_chunk);
  return *taken;
}

size_t ProxyExchange::on_upstream_bytes(std::string_view input) {
  if (!client_.is_open() || is_congested(client_)) return link_->valve().close();
  const std::string_view piece = input.substr(0, relay_piece);
  may_repeat_ = false;
  if (stage_ != Stage::asking) last_progress_ = client_.loop().now();
  if (stage_ == Stage::tunnel) {
    client_.send(piece);
    return piece.size();
  }
  const auto read = reader_->take(piece);
  if (!read) {
    give_up(502, "its answer is malformed: " + read.error());
    return 0;
  }
  if (stage_ == Stage::asking && reader_->head() != nullptr) pass_head(*reader_->head());
  if (stage_ == Stage::answering) {
    send_body(client_, read->body, is_answer_chunked_);
    // Do not reuse a link with bytes left after the answer: they would be read as the next answer.
    if (reader_->is_complete()) complete(read->taken == input.size() && reader_->head()->keeps_alive);
  }
  return read->taken;
}

void ProxyExchange::pass_head(const ResponseHead& head) {
  last_progress_ = client_.loop().now();
  awaits_continue_ = false;
  if (head.status < 100 || (head.status == 101 && !is_upgrade_))
    return give_up(502, fmt::format("it answered {} to a plain request", head.status));
  if (head.status < 200 && head.status != 101) {
    if (!request_.is_http_1_0) client_.send(forwarded_response_head(head, {}));
    reader_.emplace(request_.method == "HEAD");
    return;
  }
  client_.wake_by(last_progress_ + config_.keep_alive_timeout);
  if (head.status == 101) {
    stage_ = Stage::tunnel;
    client_.send(forwarded_response_head(head, "Connection: Upgrade\r\nUpgrade: websocket\r\n"));
    return valve_.open();
  }
  stage_ = Stage::answering;
  const bool is_open_ended = !reader_->is_complete() && !head.content_length;
  is_answer_chunked_ = is_open_ended && !request_.is_http_1_0;
  if (!parser_.is_complete() || (is_open_ended && !is_answer_chunked_)) request_.keep_alive = false;
  std::string own = is_answer_chunked_ ? "Transfer-Encoding: chunked\r\n" : "";
  if (!request_.keep_alive || request_.is_http_1_0)
    own += request_.keep_alive ? "Connection: keep-alive\r\n" : "Connection: close\r\n";
  client_.send(forwarded_response_head(head, own));
}

void ProxyExchange::complete(bool is_link_clean) {
  if (is_answer_chunked_) client_.send(last_chunk);
  // An upstream that refused an upgrade may no longer be reading HTTP.
  if (is_link_clean && !is_upgrade_ && parser_.is_complete() && !link_->connection().is_writing()) {
    link_->detach();
    upstream().keep(std::static_pointer_cast<UpstreamLink>(link_->connection().lifetime().lock()));
    link_ = nullptr;
  }
  drop_link();
  request_.keep_alive ? client_.hand_back() : client_.finish();
  valve_.open();
}

void ProxyExchange::on_drained() {
  last_progress_ = client_.loop().now();
  if (link_ != nullptr) link_->valve().open();
}

void ProxyExchange::on_upstream_drained() {
  last_progress_ = client_.loop().now();
  valve_.open();
}

void ProxyExchange::on_upstream_end(bool is_orderly) {
  link_ = nullptr;
  if (!client_.is_open()) return;
  if (stage_ == Stage::tunnel) return client_.finish();
  if (may_repeat_) return dialling_.spawn(dial());
  if (is_orderly && stage_ == Stage::answering && reader_->lasts_until_close()) return complete(false);
  give_up(502, "it closed the connection before its answer was complete");
}

Instant ProxyExchange::on_timer(Instant now) {
  // A client that does not read is timed by server.write_timeout instead.
  if (client_.is_writing()) last_progress_ = now;
  const Instant deadline =
      last_progress_ + (stage_ == Stage::asking ? config_.read_timeout : config_.keep_alive_timeout);
  if (now < deadline) return deadline;
  if (stage_ != Stage::asking) {
    client_.finish();
  } else if (link_ != nullptr && !parser_.is_complete() && !awaits_continue_ &&
             !link_->connection().is_writing()) {
    refuse(HttpResponse::text(408, "the request's body paused for longer than server.read_timeout"));
  } else {
    give_up(504, "it did not answer within server.read_timeout");
  }
  return never;
}

bool ProxyExchange::is_lasting() const {
  return stage_ == Stage::tunnel || (stage_ == Stage::answering && !reader_->head()->content_length);
}

// `problem` may name internal hosts, so it goes to the log and not to the client.
void ProxyExchange::give_up(int status, std::string_view problem) {
  upstream().report(problem);
  refuse(HttpResponse::text(status, status == 504
                                        ? "the application did not answer in time"
                                        : "the application cannot be reached, or its answer was unusable"));
}

// An answer that has begun is left without its end, which is how the client learns that it is incomplete.
void ProxyExchange::refuse(HttpResponse response) {
  if (stage_ == Stage::asking) {
    response.headers.push_back({"Connection", "close"});
    client_.send(response.head(), request_.method == "HEAD" ? std::string_view{} : response.body);
  }
  drop_link();
  client_.finish();
}

void ProxyExchange::drop_link() {
  if (link_ == nullptr) return;
  link_->detach();
  Connection& connection = std::exchange(link_, nullptr)->connection();
  // Let a tunnel write what is queued, since its last bytes are the Close frame.
  stage_ == Stage::tunnel ? connection.finish() : connection.abort();
}

}  // namespace fanlight::net
