#include "protocols/console/tail.h"

#include <fmt/core.h>

#include "base/json/json_writer.h"
#include "protocols/console/realms.h"
#include "protocols/control/guard.h"
#include "protocols/session/channel_text.h"
#include "protocols/session/client_session.h"
#include "protocols/session/open_socket.h"

namespace fanlight::protocols::console {
namespace {

constexpr auto tail_heartbeat = 3s;
constexpr auto tail_request_timeout = 10s;
constexpr size_t longest_tail_request = 16 * kilobyte;
constexpr std::uint64_t longest_tail_replay = 1000;
constexpr size_t tail_idle_frames_per_second = 100;
constexpr net::CloseReason tail_refused{1008, "refused"};

void encode_tail_message(std::string& out, const channels::Message& message) {
  std::string json;
  append_message_json(json, message);
  net::append_frame(out, net::Opcode::text, json);
}

// A tail's access is not a channel rule's to end.
void encode_no_removal(std::string& /*out*/, const channels::ChannelId& /*channel*/) {}

constexpr channels::Dialect tail_dialect{encode_tail_message, encode_no_removal};

class TailSession final : public SocketSession {
 public:
  TailSession(net::Connection& connection, const Services& services, identity::ConnectionLimit::Slot slot)
      : SocketSession{connection, services, std::move(slot), tail_dialect},
        request_deadline_{now() + tail_request_timeout} {}

 private:
  [[nodiscard]] SessionPolicy policy() const override {
    return {.protocol = "console", .heartbeat = tail_heartbeat, .max_silence = 1min};
  }
  [[nodiscard]] size_t max_message_size() const override { return longest_tail_request; }

  void on_idle_frame() override {
    std::ignore = charge(idle_frames_, tail_idle_frames_per_second, tail_refused);
  }
  void on_ended(identity::TokenError /*cause*/) override { close(net::try_again); }

  Instant on_timer(Instant now) override {
    if (has_started()) return do_what_is_due(now);
    if (now >= request_deadline_) refuse("the first frame did not come in time");
    return request_deadline_;
  }

  // The token is checked again at each heartbeat, so that a tail ends soon after a reload has replaced it.
  // A page cannot see pings, so it gets a frame too.
  void send_heartbeat() override {
    if (!check_token()) return;
    send(json_object("t", "beat"));
    send_ping();
  }

  void on_text(std::string_view text) override {
    if (std::exchange(request_deadline_, never) == never) return refuse("a tail takes only one frame");
    const Json request = Json::parse(text).value_or(Json{});
    token_ = request["token"].as_string().value_or("");
    if (!check_token()) return;
    const auto realm = find_realm(config(), request["app"].as_string().value_or(""));
    if (!realm) return refuse(realm.error());
    const channels::ChannelId channel{request["channel"].as_string().value_or(""), *realm};
    if (!is_channel_name(channel.name))
      return refuse(fmt::format("a channel's name must be {}", channel_name_rule));
    const channels::LastMessages last{std::min(request["last"].as_uint().value_or(0), longest_tail_replay)};

    participant().stay_unseen();
    participant().become(std::make_shared<const identity::Principal>(
        identity::Principal{.grants = identity::Principal::Grants{.subscribe = {"*"}}}));
    participant().subscribe(channel, last, 1, std::bind_front(&TailSession::on_subscribed, this));
  }

  void on_subscribed(const Result<channels::Participant::Subscribed, channels::HubError>& subscribed) {
    if (!subscribed) return refuse(channels::describe(subscribed.error(), config().hub));
    send(json_object("t", "ready", "epoch", channels::to_text(subscribed->position.epoch), "seq",
                     subscribed->position.seq - subscribed->replayed));
    start_heartbeats(now());
    reschedule();
  }

  [[nodiscard]] bool check_token() {
    if (is_control_token(config().server, token_)) return true;
    constexpr std::string_view cause = "a tail needs server.control_token";
    note("control_token", cause);
    refuse(cause);
    return false;
  }

  void refuse(std::string_view cause) {
    send(json_object("t", "refused", "message", cause));
    close(tail_refused);
  }

  std::string token_;
  Instant request_deadline_;
  RateBucket idle_frames_;
};

}  // namespace

// server.allowed_origins names the application's pages, and need not name the console's. So a page of the
// server's own host passes in any case.
void open_tail(const Services& services, const net::HttpRequest& request, const net::HttpReply& reply) {
  open_socket(
      services, request, reply, "",
      [&](net::Connection& connection, identity::ConnectionLimit::Slot slot) {
        return std::make_shared<TailSession>(connection, services, std::move(slot));
      },
      Origins::allowed_or_own);
}

}  // namespace fanlight::protocols::console
