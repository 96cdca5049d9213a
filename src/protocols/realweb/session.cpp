#include "protocols/realweb/session.h"

#include <algorithm>

#include <fmt/core.h>

#include "protocols/session/admission.h"

namespace fanlight::protocols::realweb {
namespace {

constexpr auto hello_timeout = 10s;

constexpr net::CloseReason hello_required{4000, "hello_required"};
constexpr std::uint16_t identity_ended = 4001;
constexpr net::CloseReason token_expired{identity_ended, "token_expired"};
constexpr net::CloseReason slow_consumer{4002, "slow_consumer"};
constexpr std::uint16_t token_refused = 4003;
constexpr net::CloseReason heartbeat_timeout{4004, "heartbeat_timeout"};
constexpr net::CloseReason flooding{4008, "rate_limited"};

}  // namespace

Session::Session(net::Connection& connection, const Services& services, identity::ConnectionLimit::Slot slot)
    : net::WebSocket{connection},
      services_{services},
      slot_{std::move(slot)},
      participant_{services.hub, connection, slot_, dialect},
      next_beat_{monotonic_now() + hello_timeout} {}

Instant Session::on_timer(Instant now) {
  if (!is_welcomed_) {
    if (now >= next_beat_) close(hello_required);
    return next_beat_;
  }
  const Duration heartbeat = config().realweb.heartbeat;
  const Instant heard = connection().last_heard();
  const Instant idle_limit = heard + config().server.keep_alive_timeout;
  const Duration token_left = std::min(participant_.principal().time_left(identity::token_leeway), heartbeat);
  if (token_left <= 0ms) {
    note(token_expired.text, "the token expired, and no auth frame brought a new one");
    close(token_expired);
  } else if (now >= idle_limit || (now >= next_beat_ && now - heard > 2 * heartbeat + 5s)) {
    close(heartbeat_timeout);
  } else if (now >= next_beat_) {
    send_ping();
    next_beat_ = now + heartbeat;
  }
  return std::min({next_beat_, idle_limit, now + token_left, participant_.on_timer(now)});
}

void Session::on_too_slow() {
  identity::note_slow_reader("realweb", principal()->uid);
  close(slow_consumer);
}

void Session::on_ended(identity::TokenError cause) {
  const std::string_view code = refusal_for(cause).code;
  note(code, cause.cause);
  close({identity_ended, code});
}

void Session::on_text(std::string_view text) {
  if (!is_welcomed_) return greet(parse_request(text));
  const identity::RateBucket::Verdict verdict = charge();
  if (verdict == identity::RateBucket::Verdict::flooding) return;
  Result<Request> request = parse_request(text);
  const bool is_within_rate = verdict == identity::RateBucket::Verdict::allowed;
  if (request && is_within_rate && request->type == Request::Type::pub && !request->data.empty() &&
      is_plain_name(request->channel)) {
    return publish(std::move(*request));
  }
  participant_.after_publishes([this, is_within_rate, request = std::move(request)]() mutable {
    if (!request) return refuse("null", {"bad_request", request.error()});
    if (is_within_rate) return serve(std::move(*request));
    refuse(request->id,
           {"rate_limited",
            fmt::format("a connection may send {} messages a second (realweb.messages_per_second)",
                        config().realweb.messages_per_second)});
  });
}

void Session::on_binary(std::string_view /*bytes*/) {
  on_end(is_welcomed_ ? net::binary_not_supported : hello_required);
}

void Session::on_idle_frame() { std::ignore = charge(); }

void Session::on_end(net::CloseReason reason) {
  if (!is_welcomed_ && reason.text == net::message_too_big.text) reason = hello_required;
  if (reason.text == net::message_too_big.text)
    note(reason.text, channels::describe(channels::HubError::message_too_large, config().hub));
  participant_.after_publishes([this, reason] { close(reason); });
}

identity::RateBucket::Verdict Session::charge() {
  const Instant now = monotonic_now();
  const identity::RateBucket::Verdict verdict =
      rate_.charge(config().realweb.messages_per_second, now, now - connection().input_since());
  if (verdict == identity::RateBucket::Verdict::flooding) on_end(flooding);
  return verdict;
}

void Session::greet(Result<Request> hello) {
  if (!hello || hello->type != Request::Type::hello) return close(hello_required);
  next_beat_ = never;
  if (hello->token.empty()) return welcome(std::move(hello->id), identity::visitor());
  services_.credentials.identify(
      {hello->token, identity::token_leeway},
      connection().awaiting(
          [this, id = std::move(hello->id), token = hello->token](identity::Verdict principal) mutable {
            if (principal) return welcome(std::move(id), std::move(*principal));
            const std::string_view code = refusal_for(principal.error()).code;
            note(code, {}, identity::token_grounds(token, principal.error(), config().auth));
            close({principal.error().is_passing() ? net::try_again.code : token_refused, code});
          }));
}

void Session::welcome(std::string id, identity::PrincipalPtr principal) {
  participant_.become(std::move(principal), [this, id = std::move(id)] {
    send(welcome_frame(id, slot_.id(), participant_.principal(), config()));
    is_welcomed_ = true;
    const Instant now = monotonic_now();
    next_beat_ = now + config().realweb.heartbeat;
    connection().wake_by(on_timer(now));
  });
  services_.clients.enrol(*this);
}

void Session::serve(Request request) {
  using enum Request::Type;
  if (request.type == ping) return send(pong_frame(request.id));
  if (request.type == auth) return refresh(std::move(request));
  if (request.type == hello || request.type == unknown) {
    return refuse(request.id, {"unknown_type", "t must be sub, unsub, pub, presence, auth or ping"});
  }
  if (!is_plain_name(request.channel)) {
    return refuse(request.id, {"bad_channel", fmt::format("ch must have {}", plain_name_rule)},
                  {request.channel});
  }

  const channels::ChannelId channel{request.channel};
  if (request.type == sub) {
    participant_.subscribe(channel, request.start, config().realweb.max_channels,
                           answer_with(request, subscribed_frame));
  } else if (request.type == unsub) {
    participant_.unsubscribe(channel);
    send(unsubscribed_frame(request.id, request.channel));
  } else if (request.type == presence) {
    participant_.presence(channel, answer_with(request, presence_frame));
  } else {
    // Only a pub without data gets here. If it is also forbidden, that is the error to report.
    participant_.check(identity::Action::publish, channel,
                       [this, id = std::move(request.id)](Result<void, channels::HubError> allowed) {
                         refuse(id, allowed ? Refusal{"bad_request", "pub needs data"}
                                            : refusal_for(allowed.error(), config()));
                       });
  }
}

void Session::publish(Request request) {
  channels::Message message{
      .channel = {request.channel}, .data = std::move(request.data), .origin = slot_.id()};
  participant_.publish(std::move(message), answer_with(request, published_frame));
}

void Session::refresh(Request request) {
  if (request.token.empty()) return refuse(request.id, {"bad_request", "auth needs a token"});
  services_.credentials.identify(
      {request.token, identity::token_leeway},
      connection().awaiting(
          [this, id = std::move(request.id), token = request.token](identity::Verdict principal) {
            if (!principal)
              return refuse(id, refusal_for(principal.error()),
                            identity::token_grounds(token, principal.error(), config().auth));
            if ((*principal)->uid != participant_.principal().uid) {
              return refuse(id, {"uid_mismatch", "the new token is for another user; open a new connection"});
            }
            participant_.become(std::move(*principal), [this, id] {
              send(refreshed_frame(id, participant_.principal()));
              connection().wake_by(on_timer(monotonic_now()));
            });
          }));
}

template <class Value>
channels::HubCallback<Value> Session::answer_with(Request& request,
                                                  std::string (*frame)(std::string_view, std::string_view,
                                                                       const Value&)) {
  return [this, frame, id = std::move(request.id),
          channel = std::move(request.channel)](const Result<Value, channels::HubError>& answer) {
    if (answer) return send(frame(id, channel, *answer));
    const identity::Action action =
        std::is_same_v<Value, channels::Receipt> ? identity::Action::publish : identity::Action::subscribe;
    refuse(id, refusal_for(answer.error(), config()),
           channel_grounds(config(), *principal(), action, channel, answer.error()));
  };
}

void Session::note(std::string_view code, std::string_view message, const identity::Grounds& grounds) const {
  identity::note_refusal("realweb", code, message, principal()->uid, grounds);
}

void Session::refuse(std::string_view id, const Refusal& refusal, const identity::Grounds& grounds) {
  note(refusal.code, refusal.message, grounds);
  send(error_frame(id, refusal));
}

}  // namespace fanlight::protocols::realweb
