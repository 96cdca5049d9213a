#include "protocols/rebase/channels.h"

#include <algorithm>

#include <fmt/core.h>

#include "config/channel_rules.h"
#include "protocols/rebase/channel_wire.h"
#include "protocols/session/admission.h"

namespace fanlight::protocols::rebase {
namespace {

constexpr std::int64_t default_history_limit = 200;
constexpr std::int64_t max_history_limit = 1000;

constexpr Refusal not_a_member{"CHANNEL_FORBIDDEN", "join the channel first"};

std::string_view code_for(channels::HubError error, Frame::Type type) {
  using enum Frame::Type;
  switch (error) {
    case channels::HubError::forbidden:
      return "CHANNEL_FORBIDDEN";
    case channels::HubError::too_many_subscriptions:
    case channels::HubError::too_many_channels:
      return "TOO_MANY_CHANNELS";
    case channels::HubError::message_too_large:
    case channels::HubError::states_too_large:
    case channels::HubError::roster_too_large:
      return "PAYLOAD_TOO_LARGE";
    case channels::HubError::unavailable:
    case channels::HubError::in_doubt:
      break;
  }
  if (type == broadcast || type == publish) return "CHANNEL_HISTORY_WRITE_FAILED";
  return type == channel_history ? "CHANNEL_HISTORY_READ_FAILED" : "CHANNEL_UNAVAILABLE";
}

}  // namespace

Channels::Channels(Peer& peer, identity::PrincipalPtr principal)
    : peer_{peer},
      participant_{peer.services().hub, peer.connection(), peer.slot(), dialect_for(peer.capabilities()),
                   std::move(principal)} {}

void Channels::serve(const Frame& frame) {
  auto channel = parse_channel(frame.payload);
  Asked asked{frame.type, channel.value_or(channels::ChannelId{}), std::string{frame.request_id}};
  if (!channel) return refuse(asked, {"INVALID_CHANNEL", channel.error()});
  if (frame.type == Frame::Type::broadcast || frame.type == Frame::Type::publish)
    return publish(std::move(asked), frame.payload);
  participant_.after_publishes([this, asked = std::move(asked), payload = std::string{frame.payload.raw()}] {
    serve_in_turn(asked, Json::trusted(payload));
  });
}

// A broadcast is for the other members. A publish is for all, and is answered.
void Channels::publish(Asked asked, Json payload) {
  auto message = parse_broadcast(payload, asked.channel);
  if (!message) return refuse(asked, {"INVALID_INPUT", message.error()});
  if (asked.type == Frame::Type::broadcast) {
    if (!participant_.is_subscribed(asked.channel)) return refuse(asked, not_a_member);
    message->origin = peer_.slot().id();
  }
  participant_.publish(
      std::move(*message),
      [this, asked = std::move(asked)](const Result<channels::Receipt, channels::HubError>& receipt) {
        if (!receipt) return refuse(asked, receipt.error());
        if (asked.type == Frame::Type::publish) peer_.send(published_frame(asked.request_id, *receipt));
      });
}

void Channels::serve_in_turn(const Asked& asked, Json payload) {
  using enum Frame::Type;
  if (asked.type == join_channel) {
    const Result<channels::Start> start = resumes() ? parse_start(payload) : channels::Start{};
    return start ? join(asked, *start, [] {}) : refuse(asked, {"INVALID_INPUT", start.error()});
  }
  if (asked.type == leave_channel) return participant_.unsubscribe(asked.channel);
  if (asked.type == presence_track) return track(asked, payload);
  if (asked.type == presence_untrack) return participant_.untrack(asked.channel);
  if (!participant_.is_subscribed(asked.channel)) return refuse(asked, not_a_member);
  asked.type == channel_history ? send_history(asked, payload) : send_roster(asked);
}

void Channels::join(const Asked& asked, const channels::Start& start, Task then) {
  auto on_answer = [this, asked, then = std::move(then)](
                       const Result<channels::Participant::Subscribed, channels::HubError>& joined) mutable {
    if (!joined) return refuse(asked, joined.error());
    if (resumes()) {
      peer_.send(joined_frame(asked.request_id, asked.channel, *joined,
                              config::is_retained(peer_.config().channels, asked.channel.name)));
    }
    then();
  };
  participant_.subscribe(asked.channel, start, peer_.config().rebase.max_channels, std::move(on_answer));
}

void Channels::track(const Asked& asked, Json payload) {
  const Json state = payload["state"];
  auto set_state = [this, asked, text = std::string{state.has_value() ? state.raw() : "{}"}]() mutable {
    participant_.track(asked.channel, std::move(text), peer_.config().rebase.presence_timeout,
                       [this, asked](Result<void, channels::HubError> tracked) {
                         if (!tracked) refuse(asked, tracked.error());
                       });
  };
  participant_.is_subscribed(asked.channel) ? set_state() : join(asked, {}, std::move(set_state));
}

void Channels::send_history(const Asked& asked, Json payload) {
  const bool is_kept = config::is_retained(peer_.config().channels, asked.channel.name);
  if (!is_kept && !resumes()) return peer_.send(history_frame(asked.channel, nullptr, false, false));
  const Json since = payload["sinceSeq"];
  const Json limit = payload["limit"];
  if ((since.has_value() && !since.as_int()) || (limit.has_value() && !limit.as_int()))
    return refuse(asked, {"INVALID_INPUT", "payload.sinceSeq and payload.limit must be whole numbers"});
  participant_.history(
      asked.channel, since.as_uint().value_or(0),
      std::clamp<std::int64_t>(limit.as_int().value_or(default_history_limit), 1, max_history_limit),
      [this, asked, is_kept](const Result<channels::HistoryPage, channels::HubError>& page) {
        page ? peer_.send(history_frame(asked.channel, &*page, is_kept, resumes()))
             : refuse(asked, page.error());
      });
}

void Channels::send_roster(const Asked& asked) {
  if (participant_.reads_rosters()) return participant_.send_roster(asked.channel);
  participant_.presence(asked.channel,
                        [this, asked](const Result<channels::Presence, channels::HubError>& presence) {
                          presence ? peer_.send(head_count_frame(asked.channel, presence->connections))
                                   : refuse(asked, presence.error());
                        });
}

void Channels::refuse(const Asked& asked, channels::HubError error) {
  using enum Frame::Type;
  const config::Config& config = peer_.config();
  const bool is_tracking = asked.type == presence_track && participant_.is_subscribed(asked.channel);
  const identity::Action action = asked.type == broadcast || asked.type == Frame::Type::publish
                                      ? identity::Action::publish
                                  : is_tracking ? identity::Action::track_presence
                                                : identity::Action::subscribe;
  refuse(asked,
         {code_for(error, asked.type),
          error == channels::HubError::too_many_subscriptions
              ? fmt::format("a socket may join {} channels (rebase.max_channels)", config.rebase.max_channels)
              : channels::describe(error, config.hub),
          error == channels::HubError::in_doubt ? R"({"inDoubt":true})" : ""},
         channel_grounds(config, participant_.principal(), action, asked.channel.name, error).reason);
}

// A client that resumes is told which of its frames failed.
void Channels::refuse(const Asked& asked, Refusal refusal, std::string reason) {
  peer_.note(refusal, {asked.channel.name, std::move(reason)});
  peer_.send(resumes() ? error_frame(asked.request_id, refusal, asked.channel.name)
                       : channel_error_frame(asked.channel.name, refusal));
}

}  // namespace fanlight::protocols::rebase
