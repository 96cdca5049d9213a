#include "load/subscribers.h"

#include <algorithm>

#include "base/json/json.h"
#include "load/failure.h"
#include "load/messages.h"

namespace fanlight::load {
namespace {

// Few enough for any listen queue, and for each hello to come in time.
constexpr size_t joining_at_once = 64;

}  // namespace

Subscribers::Subscribers(const Run& run, Poller& poller, const Audience& audience, ExpectedData expected_data)
    : protocol_{protocol_of(run)},
      poller_{poller},
      expected_data_{std::move(expected_data)},
      transcripts_(audience.rooms * audience.channels, Transcript{audience.subscribers}) {
  const size_t total = audience.rooms * audience.subscribers;
  for (size_t joined = 0; joined < total; ++joined) {
    while (members_.size() < std::min(total, joined + joining_at_once)) {
      const size_t room = members_.size() / audience.subscribers;
      members_.emplace_back(*this, run, audience.first_user + members_.size(),
                            ChannelRange{.first = room * audience.channels, .count = audience.channels});
    }
    poller.poll_until([&] { return members_[joined].is_ready(); }, "a subscription");
  }
}

void Subscribers::finish(std::uint64_t published) {
  poller_.poll_until([&] { return completed_ == published; }, "a delivery");
}

size_t Subscribers::receive(size_t channel, std::uint64_t& position, const Frame& frame,
                            std::string_view bytes) {
  Transcript& transcript = transcripts_[channel];
  const std::uint64_t from = position;
  const std::uint64_t completed_before = transcript.completed();
  if (from == transcript.recorded() &&
      protocol_.is_delivery(frame.payload, channel, from + 1, expected_data_(from + 1)))
    transcript.record(frame.whole);
  const size_t used = transcript.advance(position, bytes);
  if (used == 0) {
    fail_run("lost, reordered or changed: expected message {} of {}, got {:.200}", from + 1,
             channel_name(channel), frame.payload);
  }
  deliveries_ += position - from;
  bytes_ += used;
  completed_ += transcript.completed() - completed_before;
  if (observer_) observer_(channel, from, position);
  return used;
}

Subscribers::Member::Member(Subscribers& owner, const Run& run, size_t number, ChannelRange channels)
    : Client{run, owner.poller_, fmt::format("u{}", number), channels},
      owner_{owner},
      positions_(channels.count) {}

size_t Subscribers::Member::consume_text(const Frame& frame, std::string_view bytes) {
  const auto channel = delivery_channel(frame.payload, protocol().delivery_start);
  if (!channel || *channel - channels().first >= channels().count) {
    fail_run("expected a message of a subscribed channel, got {:.200}", frame.payload);
  }
  return owner_.receive(*channel, positions_[*channel - channels().first], frame, bytes);
}

// Only a message's first reader inflates it. The others' bytes are compared with that reader's.
size_t Subscribers::Member::consume_deflated(const Frame& frame, std::string_view bytes) {
  const size_t channel = channels().first;
  if (channels().count > 1 || positions_[0] == owner_.transcripts_[channel].recorded())
    return Client::consume_deflated(frame, bytes);
  return owner_.receive(channel, positions_[0], frame, bytes);
}

}  // namespace fanlight::load
