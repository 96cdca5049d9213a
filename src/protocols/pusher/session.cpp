#include "protocols/pusher/session.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/json/json_writer.h"
#include "config/pusher_apps.h"
#include "protocols/pusher/names.h"

namespace fanlight::protocols::pusher {
namespace {

// Proxies cut a quiet connection long before a client's own ping is due.
constexpr Duration longest_silence = 25s;

constexpr std::uint16_t watchlist_too_long = 4302;

}  // namespace

Session::Session(net::Connection& connection, const Venue& venue, identity::ConnectionLimit::Slot slot,
                 Library library)
    : SocketSession{connection, venue.services, std::move(slot), dialect_for(library)},
      venue_{venue},
      library_{library} {
  start_heartbeats(connection.last_heard());
  const auto timeout = std::chrono::ceil<std::chrono::seconds>(config().pusher.activity_timeout);
  send(event_frame("pusher:connection_established", "",
                   json_object("socket_id", socket_id_of(id()), "activity_timeout", timeout.count())));
}

Session::~Session() {
  --venue_.app.connections;
  if (!signed_in_ || !app().watchlists) return;
  for (const std::string& uid : signed_in_->user.watchlist) venue_.announcer->unwatch({realm(), uid}, *this);
  services().hub.board().exit(in_realm(online_channel), signed_in_->user.id);
}

SessionPolicy Session::policy() const {
  return {.protocol = "pusher",
          .heartbeat = std::min(config().pusher.activity_timeout, longest_silence),
          .beats_only_in_silence = true,
          .answer_timeout = config().pusher.pong_timeout};
}

void Session::on_ended(identity::TokenError cause) {
  send(error_frame(unauthorized, cause.cause));
  close({unauthorized, "terminated"});
}

// Leaves room above the event limit, so that a slightly oversized event gets an error frame and does not end
// the connection.
size_t Session::max_message_size() const {
  return std::max(config().hub.max_message_size, app().max_event_size + 4 * kilobyte);
}

// Subscriptions and client events have their own rate buckets. They count against the general frame rate only
// when those are used up.
void Session::on_text(std::string_view text) {
  const auto parsed = Json::parse(text);
  const Json frame = parsed.value_or(Json{});
  std::string event = frame["event"].as_string().value_or("");
  if (event.starts_with("client-")) {
    if (try_charge(client_events_, app().client_events_per_second)) return relay(std::move(event), frame);
    if (!is_within_rate()) return;
    return refuse("rate_limited", too_fast,
                  fmt::format("a connection may send {} client events a second (client_events_per_second)",
                              app().client_events_per_second));
  }

  const bool is_subscribe = event == "pusher:subscribe";
  const bool is_unsubscribe = event == "pusher:unsubscribe";
  const bool is_paid = (is_subscribe || is_unsubscribe) && try_charge(subscriptions_, app().max_channels);
  if (!is_paid && !is_within_rate()) return;

  // Some clients send `data` as a string of JSON, as the server does.
  const auto encoded = frame["data"].as_string();
  const Json data = encoded ? Json::parse(*encoded).value_or(Json{}) : frame["data"];
  if (is_subscribe) return subscribe(data);
  if (is_unsubscribe) return unsubscribe(data["channel"].as_string().value_or(""));
  if (event == "pusher:ping") return send(event_frame("pusher:pong", ""));
  if (event == "pusher:signin") return sign_in(data);
  if (event == "pusher:pong") return;
  refuse("bad_request", 0,
         !parsed ? "the frame is not JSON: " + parsed.error()
                 : "event must be pusher:subscribe, pusher:unsubscribe, pusher:signin, pusher:ping or "
                   "pusher:pong, or start with client-");
}

void Session::subscribe(Json request) {
  const channels::ChannelId channel = in_realm(request["channel"].as_string().value_or(""));
  if (channel.name.empty()) return refuse("bad_request", 0, "pusher:subscribe needs a channel in its data");
  auto member =
      check_subscription(app(), id(), signed_in_ ? &signed_in_->user : nullptr, channel.name, request);
  if (!member) return deny(channel.name, member.error());
  participant().subscribe(
      channel, channels::LastMessages{config::is_cache_channel(channel.name) ? 1U : 0U}, app().max_channels,
      [this, channel](const Result<channels::Participant::Subscribed, channels::HubError>& subscribed) {
        subscribed ? on_subscribed(channel, *subscribed) : on_not_subscribed(channel, subscribed.error());
      },
      std::move(*member));
}

void Session::on_subscribed(const channels::ChannelId& channel,
                            const channels::Participant::Subscribed& subscribed) {
  if (is_presence(channel.name)) {
    participant().send_roster_now(channel);
  } else {
    send(event_frame("pusher_internal:subscription_succeeded", channel.name));
  }
  if (!config::is_cache_channel(channel.name)) return;
  if (subscribed.replayed == 0) {
    send(event_frame("pusher:cache_miss", channel.name));
    if (venue_.app.webhooks) venue_.app.webhooks->report_cache_miss(channel.name, subscribed.position);
  }
  if (!app().client_events || !takes_client_events(channel.name)) return;
  participant().subscribe(
      in_realm(client_lane_of(channel.name)), channels::LastMessages{}, SIZE_MAX,
      [this](const Result<channels::Participant::Subscribed, channels::HubError>& lane) {
        if (!lane) on_interrupted();
      },
      channels::Member{participant().uid_in(channel)});
}

// Clients do not retry a failed subscription, but they subscribe again after reconnecting. So a temporary
// failure closes the connection.
void Session::on_not_subscribed(const channels::ChannelId& channel, channels::HubError error) {
  if (error == channels::HubError::unavailable) return on_interrupted();
  deny(channel.name,
       {429, error == channels::HubError::too_many_subscriptions
                 ? fmt::format("a connection may be in {} channels (max_channels)", app().max_channels)
             : error == channels::HubError::roster_too_large
                 ? fmt::format("a presence channel may have {} members (max_members)", app().max_members)
                 : channels::describe(error, config().hub)});
}

void Session::unsubscribe(const std::string& name) {
  if (name.starts_with(client_lane_prefix)) return;
  participant().after_publishes([this, name] {
    participant().unsubscribe(in_realm(name));
    if (config::is_cache_channel(name)) participant().unsubscribe(in_realm(client_lane_of(name)));
  });
}

void Session::sign_in(Json request) {
  auto user = read_sign_in(app(), id(), request);
  if (!user) return refuse("forbidden", unauthorized, user.error());
  if (signed_in_ && signed_in_->user.id != user->id)
    return refuse("uid_mismatch", unauthorized, "this connection has signed in as another user");
  send(event_frame("pusher:signin_success", "", json_object("user_data", std::exchange(user->data, {}))));
  if (signed_in_) return;
  auto identity = std::make_shared<const identity::Principal>(identity::Principal{.uid = user->id});
  signed_in_ = std::make_unique<SignedIn>(std::move(*user), std::move(identity));
  participant().belong_to(user_owner(signed_in_->user.id, realm()));
  services().clients.enrol(*this);
  if (app().watchlists) start_watching();
}

void Session::start_watching() {
  std::vector<std::string>& watchlist = signed_in_->user.watchlist;
  if (watchlist.size() > app().max_watchlist) {
    watchlist.resize(app().max_watchlist);
    refuse(
        "limit", watchlist_too_long,
        fmt::format("only the first {} users of a watchlist are watched (max_watchlist)", watchlist.size()));
  }
  std::vector<std::string> online;
  std::vector<std::string> offline;
  for (const std::string& uid : watchlist)
    (venue_.announcer->watch({realm(), uid}, *this) ? online : offline).push_back(uid);
  if (!online.empty()) send(watchlist_frame(true, online));
  if (!offline.empty()) send(watchlist_frame(false, offline));
  services().hub.board().enter(in_realm(online_channel), signed_in_->user.id);
}

void Session::on_watched(const std::string& uid, bool is_online) {
  send(watchlist_frame(is_online, {&uid, 1}));
}

Result<void> Session::check_client_event(std::string_view event, const std::string& channel, Json data) {
  if (!app().client_events) return fail("client events are off for this app (client_events)");
  if (!takes_client_events(channel))
    return fail("client events need a private or presence channel that is not encrypted");
  if (!participant().is_subscribed(in_realm(channel)))
    return fail("client events need a channel that this connection has joined");
  if (data.raw().size() > app().max_event_size)
    return fail(fmt::format("an event's data may have {} bytes (max_event_size)", app().max_event_size));
  return check_event_name(app(), event);
}

void Session::relay(std::string event, Json frame) {
  std::string channel = frame["channel"].as_string().value_or("");
  const Json data = frame["data"];
  if (const auto allowed = check_client_event(event, channel, data); !allowed)
    return refuse("forbidden", 0, allowed.error(), {channel});
  channels::Message message{.channel = in_realm(client_lane_of(channel)),
                            .data = client_event_data(data),
                            .event = std::move(event),
                            .origin = id()};
  std::optional<AppWebhooks::Event> report;
  if (venue_.app.webhooks)
    report =
        venue_.app.webhooks->describe_client_event(channel, message, participant().uid_in(message.channel));
  participant().publish(
      std::move(message), [this, channel = std::move(channel), report = std::move(report)](
                              Result<channels::Receipt, channels::HubError> receipt) mutable {
        if (!receipt)
          return refuse("limit", 0,
                        "a client event was dropped: " + channels::describe(receipt.error(), config().hub),
                        {channel});
        if (report) venue_.app.webhooks->report(std::move(*report), connection().owner());
      });
}

bool Session::is_within_rate() {
  const size_t rate = config().pusher.messages_per_second;
  const RateVerdict verdict = charge(frames_, rate, {over_capacity, "rate_limited"});
  if (verdict == RateVerdict::refused) {
    refuse("rate_limited", too_fast,
           fmt::format("a connection may send {} frames a second (pusher.messages_per_second)", rate));
  }
  return verdict == RateVerdict::allowed;
}

void Session::refuse(std::string_view kind, std::uint16_t code, std::string_view message,
                     const identity::Grounds& grounds) {
  note(kind, message, grounds);
  send(error_frame(code, message));
}

void Session::deny(const std::string& channel, const Denial& denial) {
  const std::string_view kind = denial.status == 400   ? "bad_request"
                                : denial.status == 429 ? "limit"
                                                       : "forbidden";
  note(kind, denial.message, {channel});
  for (const std::string& frame : subscription_error_frames(library_, channel, denial.status, denial.message))
    send(frame);
}

}  // namespace fanlight::protocols::pusher
