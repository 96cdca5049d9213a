#include "protocols/sse/joint_ids.h"

#include <algorithm>

namespace fanlight::protocols::sse {
namespace {

// A shorter line is copied, which costs less than another piece in the gathered write.
constexpr size_t shortest_shared_line = 1024;

}  // namespace

void JointIds::start(Places places) {
  places_ = std::move(places);
  for (Task& task : std::exchange(waiting_, {})) task();
}

size_t JointIds::index_of(const channels::ChannelId& channel) const {
  return std::ranges::find(channels_, channel) - channels_.begin();
}

void JointIds::send(const channels::ChannelId& channel, net::ChunkRange events) {
  if (places_.empty()) {
    room_ -= std::min<size_t>(room_, events.end - events.begin);
    if (room_ == 0) connection_.loop().post(connection_.guarded([this] { connection_.interrupt(); }));
    waiting_.emplace_back([=, this, events = std::move(events)] { send(channel, events); });
    return;
  }
  std::string& place = places_[index_of(channel)];
  const std::string& log = events.chunk->bytes();
  net::ChunkRange own{.chunk = new net::Chunk};
  const auto send_own = [&] {
    own.begin = std::exchange(own.end, own.chunk->bytes().size());
    if (own.begin < own.end) connection_.send(own);
  };
  own.chunk->edit([&](std::string& out) {
    for (auto rest = std::string_view{log}.substr(events.begin, events.end - events.begin); !rest.empty();) {
      const EventParts event = take_event(rest);
      if (event.data_line.size() < shortest_shared_line) {
        out += event.data_line;
      } else {
        send_own();
        const auto begin = static_cast<std::uint32_t>(event.data_line.data() - log.data());
        connection_.send({events.chunk, begin, static_cast<std::uint32_t>(begin + event.data_line.size())});
      }
      place = event.place;
      append_id(out, places_);
    }
  });
  send_own();
}

void JointIds::send_replay(const channels::ChannelId& channel, channels::Position last, net::Pager events) {
  if (places_.empty()) {
    waiting_.emplace_back(
        [=, this, events = std::move(events)]() mutable { send_replay(channel, last, std::move(events)); });
    return;
  }
  // The pager runs later, so it needs a copy of the places as of its position in the queue. The copy is taken
  // after send_paged(), which may itself queue other channels' events ahead of the pager.
  const size_t index = index_of(channel);
  const auto places = std::make_shared<Places>();
  connection_.send_paged([index, places, events = std::move(events)](std::string& page) mutable {
    std::string shared;
    const net::PageOutcome outcome = events(shared);
    for (std::string_view rest = shared; !rest.empty();) {
      const EventParts event = take_event(rest);
      (*places)[index] = event.place;
      append_id(page += event.data_line, *places);
    }
    return outcome;
  });
  *places = places_;
  places_[index] = place_of(last);
}

}  // namespace fanlight::protocols::sse
