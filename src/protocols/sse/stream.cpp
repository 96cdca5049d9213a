#include "protocols/sse/stream.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/json/json.h"
#include "protocols/session/admission.h"

namespace fanlight::protocols::sse {

Stream::Stream(net::Connection& connection, const Services& services, identity::ConnectionLimit::Slot slot,
               identity::PrincipalPtr principal, const StreamRequest& request, Asker asker)
    : EventSession{connection, services, std::move(slot), std::move(principal),
                   dialect_for(request.subscriptions.size())} {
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
  static constexpr channels::Dialect joint{
      .message = encode_event, .removal = encode_removal, .finishing = &joining};
  return channel_count == 1 ? event_dialect : joint;
}

JointIds& Stream::ids_of(net::Connection& reader) {
  auto* handler = static_cast<net::Connection::Handler*>(reader.lifetime().lock().get());
  return *static_cast<Stream*>(handler)->ids_;
}

void Stream::subscribe(const StreamRequest& request) {
  services().clients.enrol(*this);
  for (size_t index = 0; index < request.subscriptions.size(); ++index) {
    const auto& [channel, start] = request.subscriptions[index];
    participant().subscribe(channel, start, SIZE_MAX,
                            std::bind_front(&Stream::on_subscribed, this, index, channel));
  }
}

void Stream::on_subscribed(size_t index, const channels::ChannelId& channel,
                           Result<channels::Participant::Subscribed, channels::HubError> subscribed) {
  if (!subscribed) {
    const bool is_forbidden = subscribed.error() == channels::HubError::forbidden;
    const std::string cause = channels::describe(subscribed.error(), config().hub);
    note(is_forbidden ? "forbidden" : "unavailable", cause,
         channel_grounds(config(), *principal(), identity::Action::subscribe, channel.name,
                         subscribed.error()));
    return end({}, {.fault = is_forbidden ? data::Fault::forbidden : data::Fault::unavailable,
                    .message = fmt::format("{}: {}", json_string(channel.name), cause)});
  }
  opening_->places[index] =
      place_of({subscribed->position.epoch, subscribed->position.seq - subscribed->replayed});
  if (subscribed->has_gap) opening_->gaps += gap_event(channel);
  if (--opening_->unanswered == 0) announce_ready();
}

// The gaps come before the id that moves the reader past them.
void Stream::announce_ready() {
  const std::unique_ptr<Opening> opening = std::move(opening_);
  open(opening->asker.stream_head(), opening->gaps + ready_event(opening->places));
  if (ids_) ids_->start(std::move(opening->places));
  reschedule();
}

net::HttpResponse Stream::refusal(const data::DataError& error) const {
  return opening_->asker.refusal(http_status(error), error.message);
}

// Removal from a channel cannot be reported before the head is sent, so a stream that is still opening is
// interrupted instead.
void Stream::on_changed(identity::PrincipalPtr principal) {
  if (opening_) return on_interrupted();
  participant().become(std::move(principal));
}

}  // namespace fanlight::protocols::sse
