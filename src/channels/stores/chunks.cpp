#include "channels/stores/chunks.h"

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

#include "channels/stores/envelope.h"

namespace fanlight::channels {
namespace {

// A chunk's text is envelope, data, envelope, data…, each followed by this, which JSON cannot hold. An empty
// envelope repeats the one before.
constexpr char field_end = '\x1f';

constexpr size_t max_chunk_messages = 256;

bool share_envelope(const Message& one, const Message& other) {
  return one.time == other.time && one.origin.number == other.origin.number &&
         one.origin.node == other.origin.node && one.event == other.event && one.user == other.user;
}

std::string_view take_field(std::string_view& text) {
  const std::string_view field = text.substr(0, text.find(field_end));
  text.remove_prefix(std::min(text.size(), field.size() + 1));
  return field;
}

// `take` gets each message with the size of the text from its start on.
void for_each_in_chunk(const ChannelId& channel, Position position, std::string_view text,
                       absl::FunctionRef<void(std::shared_ptr<Message>, size_t)> take) {
  Message pattern{.channel = channel};
  for (; !text.empty(); ++position.seq) {
    const size_t rest = text.size();
    if (const std::string_view envelope = take_field(text); !envelope.empty())
      pattern = std::move(*stored_message(channel, position, envelope, {}));
    auto message = std::make_shared<Message>(pattern);
    message->position = position;
    message->data = take_field(text);
    take(std::move(message), rest);
  }
}

}  // namespace

ChunkedBatch::ChunkedBatch(const config::Config& config, const AppendBatch& batch) {
  struct Progress {
    size_t part;
    const Message* previous = nullptr;
  };
  absl::flat_hash_map<ChannelId, Progress> channels;
  places_.reserve(batch.messages.size());
  for (const auto& message : batch.messages) {
    const auto [entry, is_new] = channels.try_emplace(message->channel, Progress{parts_.size()});
    if (is_new) parts_.push_back({store_key(message->channel), history_bounds(config, message->channel)});
    Part& part = parts_[entry->second.part];
    if (is_new || part.chunks.back().count == max_chunk_messages ||
        part.chunks.back().text.size() >= full_chunk_bytes)
      part.chunks.emplace_back();
    MessageChunk& chunk = part.chunks.back();
    const size_t size_before = chunk.text.size();
    if (chunk.count++ == 0 || !share_envelope(*entry->second.previous, *message))
      chunk.text += envelope_of(*message);
    ((chunk.text += field_end) += message->data) += field_end;
    entry->second.previous = message.get();
    part.bytes += chunk.text.size() - size_before;
    places_.push_back({entry->second.part, ++part.count});
  }
}

std::vector<Position> ChunkedBatch::positions() const {
  std::vector<Position> positions;
  positions.reserve(places_.size());
  for (const Place& place : places_) {
    const Part& part = parts_[place.part];
    positions.push_back({part.newest.epoch, part.newest.seq - part.count + place.number});
  }
  return positions;
}

std::vector<MessagePtr> unpack_chunk(const ChannelId& channel, Position first, std::string_view text) {
  std::vector<MessagePtr> messages;
  for_each_in_chunk(channel, first, text, [&](std::shared_ptr<Message> message, size_t /*rest*/) {
    messages.push_back(std::move(message));
  });
  return messages;
}

void add_chunk_to_page(StoredPage& page, const PageQuery& query, std::uint64_t first_seq, size_t later_bytes,
                       std::string_view text) {
  for_each_in_chunk(query.channel, {page.newest.epoch, first_seq}, text,
                    [&](std::shared_ptr<Message> message, size_t rest) {
                      const std::uint64_t seq = message->position.seq;
                      if (seq > query.after && page.newest.seq - seq < query.bounds.count &&
                          later_bytes + rest <= query.bounds.bytes && page.messages.size() < query.max_count)
                        page.messages.push_back(std::move(message));
                    });
}

}  // namespace fanlight::channels
