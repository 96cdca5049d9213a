#include "protocols/sse/stream.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/json.h"
#include "protocols/session/admission.h"

namespace fanlight::protocols::sse {

Stream::Stream(net::Connection& connection, const Services& services, identity::ConnectionLimit::Slot slot,
               identity::PrincipalPtr principal, const StreamRequest& request, Asker asker)
    : connection_{connection},
      services_{services},
      slot_{std::move(slot)},
      participant_{services.hub, connection, slot_, dialect_for(request.subscriptions.size()),
                   std::move(principal)} {
  const size_t count = request.subscriptions.size();
  opening_ = std::make_unique<Opening>(Opening{std::move(asker), Places(count), count});
  if (count == 1) return;
  std::vector<channels::ChannelId> channels(count);
  std::ranges::transform(request.subscriptions, channels.begin(), &StreamRequest::Subscription::channel);
  ids_ = std::make_unique<JointIds>(connection, std::move(channels), services.config.server.max_unread);
}

const channels::Dialect& Stream::dialect_for(size_t channel_count) {
  static constexpr channels::Finishing joining{
      [](net::Connection& reader, const channels::ChannelId& channel, net::ChunkRange events) {
        ids_of(reader).send(channel, std::move(events));
      },
      [](net::Connection& reader, const channels::ChannelId& channel, channels::Position last,
         net::Pager events) { ids_of(reader).send_replay(channel, last, std::move(events)); }};
  static constexpr channels::Dialect single{.message = encode_event, .removal = encode_removal};
  static constexpr channels::Dialect joint{
      .message = encode_event, .removal = encode_removal, .finishing = &joining};
  return channel_count == 1 ? single : joint;
}

JointIds& Stream::ids_of(net::Connection& reader) {
  auto* handler = static_cast<net::Connection::Handler*>(reader.lifetime().lock().get());
  return *static_cast<Stream*>(handler)->ids_;
}

void Stream::subscribe(const StreamRequest& request) {
  services_.clients.enrol(*this);
  if (request.is_unseen) participant_.stay_unseen();
  for (size_t index = 0; index < request.subscriptions.size(); ++index) {
    const auto& [channel, start] = request.subscriptions[index];
    participant_.subscribe(channel, start, SIZE_MAX,
                           std::bind_front(&Stream::on_subscribed, this, index, channel));
  }
}

void Stream::on_subscribed(size_t index, const channels::ChannelId& channel,
                           Result<channels::Participant::Subscribed, channels::HubError> subscribed) {
  if (!subscribed) {
    const bool is_forbidden = subscribed.error() == channels::HubError::forbidden;
    const std::string cause = channels::describe(subscribed.error(), services_.config.hub);
    identity::note_refusal("sse", is_forbidden ? "forbidden" : "unavailable", cause, principal()->uid,
                           channel_grounds(services_.config, *principal(), identity::Action::subscribe,
                                           channel.name, subscribed.error()));
    return end(is_forbidden ? 403 : 503, {}, fmt::format("{}: {}", json_string(channel.name), cause));
  }
  opening_->places[index] =
      place_of({subscribed->position.epoch, subscribed->position.seq - subscribed->replayed});
  if (subscribed->has_gap) opening_->gaps += gap_event(channel);
  if (--opening_->unanswered == 0) open();
}

// The gaps come before the id that moves the reader past them.
void Stream::open() {
  const std::unique_ptr<Opening> opening = std::move(opening_);
  net::HttpResponse head = opening->asker.stream_head().with("Connection", "close");
  head.ends_with_connection = true;
  connection_.send(head.head(), opening->gaps + ready_event(opening->places));
  if (ids_) ids_->start(std::move(opening->places));
  const Instant now = monotonic_now();
  next_beat_ = now + services_.config.sse.heartbeat;
  connection_.wake_by(on_timer(now));
}

void Stream::end(int status, std::string_view event, std::string_view cause) {
  if (opening_) {
    const net::HttpResponse refusal = opening_->asker.refusal(status, cause).with("Connection", "close");
    connection_.send(refusal.head(), refusal.body);
  } else {
    connection_.send(closing_event(event, cause));
  }
  connection_.finish();
}

// Input ends the stream, since a further request on this connection could never be answered.
size_t Stream::on_bytes(std::span<char> input) {
  connection_.finish();
  return input.size();
}

Instant Stream::on_timer(Instant now) {
  const Duration heartbeat = services_.config.sse.heartbeat;
  const Duration token_left = std::min(participant_.principal().time_left(), heartbeat);
  if (token_left <= 0ms) {
    constexpr std::string_view cause = "the token has expired";
    if (!participant_.is_unseen()) identity::note_refusal("sse", "TOKEN_EXPIRED", cause, principal()->uid);
    end(401, "expired", cause);
    return never;
  }
  if (opening_) return now + token_left;
  if (now >= next_beat_) {
    if (!connection_.is_writing()) connection_.send(heartbeat_comment);
    next_beat_ = now + heartbeat;
  }
  return std::min({next_beat_, now + token_left, participant_.on_timer(now)});
}

// Removal from a channel cannot be reported before the head is sent, so a stream that is still opening is
// interrupted instead.
void Stream::on_changed(identity::PrincipalPtr principal) {
  if (opening_) return on_interrupted();
  participant_.become(std::move(principal), [] {});
}

// Abort, since an event may have been cut in two. The reader drops the partial event, and resumes.
void Stream::on_too_slow() {
  identity::note_slow_reader("sse", principal()->uid);
  connection_.abort();
}

void Stream::on_ended(identity::TokenError cause) {
  identity::note_refusal("sse", "ended", cause.cause, principal()->uid);
  end(cause.kind == identity::TokenError::Kind::disconnected ? 503 : 401, "ended", cause.cause);
}

}  // namespace fanlight::protocols::sse
