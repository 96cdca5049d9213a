#include <algorithm>

#include <fmt/core.h>

#include "channels/retention/retention.h"
#include "protocols/rebase/channel_wire.h"
#include "protocols/rebase/session.h"
#include "protocols/session/admission.h"

namespace fanlight::protocols::rebase {
namespace {

constexpr std::int64_t default_history_limit = 200;
constexpr std::int64_t max_history_limit = 1000;
// The timers of a hidden browser tab may run only once a minute, and so track a state again that much later.
constexpr Duration hidden_tab_grace = 60s;

constexpr Refusal not_a_member{"CHANNEL_FORBIDDEN", "join the channel first"};

std::string_view code_for(channels::HubError error, Frame::Type type) {
  using enum Frame::Type;
  switch (error) {
    case channels::HubError::forbidden:
      return "CHANNEL_FORBIDDEN";
    case channels::HubError::too_many_subscriptions:
    case channels::HubError::too_many_channels:
    case channels::HubError::out_of_memory:
      return "TOO_MANY_CHANNELS";
    case channels::HubError::stored_too_much:
      return "RATE_LIMITED";
    case channels::HubError::message_too_large:
    case channels::HubError::states_too_large:
    case channels::HubError::roster_too_large:
      return "PAYLOAD_TOO_LARGE";
    case channels::HubError::store_is_behind:
    case channels::HubError::unavailable:
    case channels::HubError::in_doubt:
      break;
  }
  if (type == broadcast || type == publish) return "CHANNEL_HISTORY_WRITE_FAILED";
  return type == channel_history ? "CHANNEL_HISTORY_READ_FAILED" : "CHANNEL_UNAVAILABLE";
}

// One frame about a channel. A callback keeps a copy of it until the frame is answered.
struct ChannelRequest {
  void publish(Json payload) &&;
  void serve_in_turn(Json payload) const;
  void join(const channels::Start& start, Task then) const;
  void track(Json payload) const;
  void send_history(Json payload) const;
  void send_roster() const;
  void refuse(channels::HubError error) const;
  void refuse(Refusal refusal, std::string reason = {}) const;

  [[nodiscard]] bool is_publish() const {
    return type == Frame::Type::broadcast || type == Frame::Type::publish;
  }
  [[nodiscard]] bool resumes() const { return session.capabilities().resume; }
  [[nodiscard]] channels::Participant& participant() const { return session.participant(); }

  Session& session;
  Frame::Type type;
  channels::ChannelId channel;
  std::string request_id;
};

// A broadcast is for the other members. A publish is for all, and is answered.
void ChannelRequest::publish(Json payload) && {
  auto message = parse_broadcast(payload, channel);
  if (!message) return refuse({"INVALID_INPUT", message.error()});
  channels::Participant& sender = participant();
  if (type == Frame::Type::broadcast) {
    if (!sender.is_subscribed(channel)) return refuse(not_a_member);
    message->origin = sender.id();
  }
  auto answer = [self = std::move(*this)](const Result<channels::Receipt, channels::HubError>& receipt) {
    if (!receipt) return self.refuse(receipt.error());
    if (self.type == Frame::Type::publish) self.session.send(published_frame(self.request_id, *receipt));
  };
  sender.publish(std::move(*message), std::move(answer));
}

void ChannelRequest::serve_in_turn(Json payload) const {
  using enum Frame::Type;
  if (type == join_channel) {
    const Result<channels::Start> start = resumes() ? parse_start(payload) : channels::Start{};
    return start ? join(*start, [] {}) : refuse({"INVALID_INPUT", start.error()});
  }
  if (type == leave_channel) return participant().unsubscribe(channel);
  if (type == presence_track) return track(payload);
  if (type == presence_untrack) return participant().untrack(channel);
  if (!participant().is_subscribed(channel)) return refuse(not_a_member);
  type == channel_history ? send_history(payload) : send_roster();
}

void ChannelRequest::join(const channels::Start& start, Task then) const {
  auto on_answer = [*this, then = std::move(then)](
                       const Result<channels::Participant::Subscribed, channels::HubError>& joined) mutable {
    if (!joined) return refuse(joined.error());
    if (resumes()) {
      session.send(joined_frame(request_id, channel, *joined,
                                channels::policy_of(session.config(), channel).is_retained));
    }
    then();
  };
  participant().subscribe(channel, start, session.config().rebase.max_channels, std::move(on_answer));
}

void ChannelRequest::track(Json payload) const {
  const Json state = payload["state"];
  auto set_state = [*this, text = std::string{state.has_value() ? state.raw() : "{}"}]() mutable {
    const Duration grace = resumes() ? hidden_tab_grace : Duration::zero();
    participant().track(channel, std::move(text), session.config().rebase.presence_timeout + grace,
                        [*this](Result<void, channels::HubError> tracked) {
                          if (!tracked) refuse(tracked.error());
                        });
  };
  participant().is_subscribed(channel) ? set_state() : join({}, std::move(set_state));
}

void ChannelRequest::send_history(Json payload) const {
  const bool is_kept = channels::policy_of(session.config(), channel).is_retained;
  if (!is_kept && !resumes()) return session.send(history_frame(channel, nullptr, false, false));
  const Json since = payload["sinceSeq"];
  const Json limit = payload["limit"];
  if ((since.has_value() && !since.as_int()) || (limit.has_value() && !limit.as_int()))
    return refuse({"INVALID_INPUT", "payload.sinceSeq and payload.limit must be whole numbers"});
  participant().history(
      channel, since.as_uint().value_or(0),
      std::clamp<std::int64_t>(limit.as_int().value_or(default_history_limit), 1, max_history_limit),
      [*this, is_kept](const Result<channels::HistoryPage, channels::HubError>& page) {
        page ? session.send(history_frame(channel, &*page, is_kept, resumes())) : refuse(page.error());
      });
}

void ChannelRequest::send_roster() const {
  if (participant().reads_rosters()) return participant().send_roster(channel);
  participant().presence(channel, [*this](const Result<channels::Presence, channels::HubError>& presence) {
    presence ? session.send(head_count_frame(channel, presence->connections)) : refuse(presence.error());
  });
}

void ChannelRequest::refuse(channels::HubError error) const {
  const config::Config& config = session.config();
  const bool is_tracking = type == Frame::Type::presence_track && participant().is_subscribed(channel);
  const identity::Action action = is_publish()  ? identity::Action::publish
                                  : is_tracking ? identity::Action::track_presence
                                                : identity::Action::subscribe;
  refuse({code_for(error, type),
          error == channels::HubError::too_many_subscriptions
              ? fmt::format("a socket may join {} channels (rebase.max_channels)", config.rebase.max_channels)
              : channels::describe(error, config.hub),
          error == channels::HubError::in_doubt ? R"({"inDoubt":true})" : ""},
         channel_grounds(config, *session.principal(), action, channel.name, error).reason);
}

// A client that resumes is told which of its frames failed.
void ChannelRequest::refuse(Refusal refusal, std::string reason) const {
  session.note(refusal.code, refusal.message, {channel.name, std::move(reason)});
  session.send(resumes() ? error_frame(request_id, refusal, channel.name)
                         : channel_error_frame(channel.name, refusal));
}

}  // namespace

void serve_channel_frame(Session& session, const Frame& frame) {
  auto channel = parse_channel(frame.payload);
  ChannelRequest request{session, frame.type, channel.value_or(channels::ChannelId{}),
                         std::string{frame.request_id}};
  if (!channel) return request.refuse({"INVALID_CHANNEL", channel.error()});
  if (request.is_publish()) return std::move(request).publish(frame.payload);
  session.participant().after_publishes(
      [request = std::move(request), payload = std::string{frame.payload.raw()}] {
        request.serve_in_turn(Json::trusted(payload));
      });
}

}  // namespace fanlight::protocols::rebase
