#include "load/client.h"

#include "base/json/json.h"
#include "base/text.h"
#include "load/compression.h"
#include "load/failure.h"
#include "load/http.h"
#include "load/messages.h"

namespace fanlight::load {
namespace {

constexpr std::string_view upgrade_headers =
    "Upgrade: websocket\r\n"
    "Connection: Upgrade\r\n"
    "Sec-WebSocket-Key: ZmFubGlnaHQtbG9hZC0wMQ==\r\n"
    "Sec-WebSocket-Version: 13\r\n";

Json expect_answer(std::string_view text, bool (*is_expected)(Json)) {
  const auto answer = Json::parse(text);
  if (!answer || !is_expected(*answer)) fail_run("did not expect {:.200}", text);
  return *answer;
}

}  // namespace

Client::Client(const Run& run, Poller& poller, std::string_view user, ChannelRange channels)
    : Connection{poller, connect_to(run.port)},
      protocol_{protocol_of(run)},
      channels_{channels},
      secret_{run.secret} {
  if (protocol_.is_event_stream) {
    if (channels.count != 1) fail_run("only event streams of one channel get the same bytes");
    send(http_request(run, "GET", fmt::format("{}?channel={}", protocol_.path, channel_name(channels.first)),
                      fmt::format("Authorization: Bearer {}\r\n", token_for(run.secret, user))));
    return;
  }
  if (protocol_.greeting != nullptr) hello_ = protocol_.greeting(token_for(run.secret, user));
  send(http_request(run, "GET", protocol_.path,
                    fmt::format("{}{}{}", upgrade_headers, protocol_.upgrade_headers,
                                run.offers_deflate ? deflate_offer : "")));
}

size_t Client::consume(std::string_view bytes) {
  if (step_ == Step::upgrading) return consume_upgrade(bytes);
  if (protocol_.is_event_stream) return consume_event(bytes);
  const auto frame = parse_frame(bytes);
  if (!frame) return 0;
  if (frame->kind == FrameKind::text) {
    if (is_ready()) return consume_text(*frame, bytes);
    if (const std::string_view answer = protocol_.unwrap(frame->payload); !answer.empty()) advance(answer);
  } else if (frame->kind == FrameKind::deflated_text && deflates_) {
    if (is_ready()) return consume_deflated(*frame, bytes);
    advance(protocol_.unwrap(inflated(frame->payload)));
  } else if (frame->kind == FrameKind::ping) {
    std::string pong;
    append_frame(pong, Sender::client, FrameKind::pong, frame->payload);
    send(pong);
  } else {
    fail_run("the server sent {}: {}", frame->kind == FrameKind::close ? "a close frame" : "a strange frame",
             escape_controls(frame->whole.substr(0, 200)));
  }
  return frame->whole.size();
}

size_t Client::consume_text(const Frame& frame, std::string_view /*bytes*/) {
  fail_run("expected nothing, got {:.200}", frame.payload);
}

size_t Client::consume_deflated(const Frame& frame, std::string_view bytes) {
  const std::string text = inflated(frame.payload);
  return consume_text({.kind = FrameKind::text, .payload = text, .whole = frame.whole}, bytes);
}

size_t Client::consume_upgrade(std::string_view bytes) {
  const auto head = parse_head(bytes);
  if (!head) return 0;
  if (!head->starts_with(protocol_.is_event_stream ? "HTTP/1.1 200 " : "HTTP/1.1 101 "))
    fail_run("the connection was refused: {:.500}", bytes);
  deflates_ = head->find("permessage-deflate") != std::string_view::npos;
  if (!hello_.empty()) send_text(hello_);
  step_ = Step::greeting;
  return head->size();
}

size_t Client::consume_event(std::string_view bytes) {
  const size_t end = bytes.find("\n\n");
  if (end == std::string_view::npos) return 0;
  const Frame event{
      .kind = FrameKind::text, .payload = bytes.substr(0, end), .whole = bytes.substr(0, end + 2)};
  if (event.payload.starts_with(':')) return event.whole.size();
  if (is_ready()) return consume_text(event, bytes);
  if (event.payload.find("event: ready") == std::string_view::npos)
    fail_run("did not expect {:.200}", event.payload);
  step_ = Step::ready;
  return event.whole.size();
}

void Client::advance(std::string_view answer) {
  if (step_ == Step::greeting) {
    expect_answer(answer, protocol_.is_welcome);
    welcome_ = answer;
  } else {
    expect_answer(answer, protocol_.is_subscribed);
    ++subscribed_;
  }
  if (subscribed_ == channels_.count) {
    step_ = Step::ready;
    return;
  }
  step_ = Step::subscribing;
  const size_t channel = channels_.first + subscribed_;
  if (protocol_.signed_subscription != nullptr)
    return send_text(protocol_.signed_subscription(channel, Json::trusted(welcome_), secret_));
  for (const std::string& frame : protocol_.subscription(channel)) send_text(frame);
}

void Client::append_text(std::string& out, std::string_view text) const {
  if (deflates_) return append_frame(out, Sender::client, FrameKind::deflated_text, deflated(text));
  append_frame(out, Sender::client, FrameKind::text, text);
}

void Client::send_text(std::string_view text) const {
  std::string frame;
  append_text(frame, text);
  send(frame);
}

Publisher::Publisher(const Run& run, Poller& poller, size_t channel_count)
    : Client{
          run, poller, publisher_user, {.count = protocol_of(run).publishes_as_member ? channel_count : 0}} {
  poller.poll_until([this] { return is_ready(); }, "the publisher's welcome");
}

void Publisher::publish(size_t channel, std::string_view data) {
  append_text(batch_, protocol().publication(++published_, channel, data));
}

void Publisher::flush() {
  send(batch_);
  batch_.clear();
}

size_t Publisher::consume_text(const Frame& frame, std::string_view /*bytes*/) {
  if (expect_answer(frame.payload, protocol().is_subscribed)["id"].as_uint() != ++acknowledged_) {
    fail_run("expected the acknowledgement of publish {}, got {:.200}", acknowledged_, frame.payload);
  }
  return frame.whole.size();
}

}  // namespace fanlight::load
