#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "channels/stores/channel_store.h"

// A cluster's unretained messages are stored in chunks: consecutive messages of one channel, joined into one
// text. The backend's work then grows with the number of batches and channels, and hardly with the number of
// messages.
//
// No chunk contains this character, so it can separate chunks.
namespace fanlight::channels {

// No chunk holds this character, so it can stand between them.
inline constexpr char chunk_separator = '\x1d';

// A chunk ends with the message that takes it to this size.
inline constexpr size_t full_chunk_bytes = 64 * kilobyte;

struct MessageChunk {
  size_t count = 0;
  std::string text;
};

// A batch, sorted by channel.
class ChunkedBatch {
 public:
  struct Part {
    std::string key;
    Retention bounds;
    std::vector<MessageChunk> chunks;
    size_t count = 0;
    size_t bytes = 0;
    Position newest;  // for the store to fill in
  };

  ChunkedBatch(const config::Config& config, const AppendBatch& batch);

  [[nodiscard]] std::vector<Part>& parts() { return parts_; }

  // The positions of the batch's messages. Call it after the store has filled in each part's `newest`.
  [[nodiscard]] std::vector<Position> positions() const;

 private:
  struct Place {
    size_t part;
    size_t number;  // in the part, from 1
  };

  std::vector<Part> parts_;
  std::vector<Place> places_;
};

[[nodiscard]] std::vector<MessagePtr> unpack_chunk(const ChannelId& channel, Position first,
                                                   std::string_view text);

// Adds those of the chunk's messages that the query asks for, to a page that has its newest position.
// `later_bytes` is the size of all the channel's chunks after this one.
void add_chunk_to_page(StoredPage& page, const PageQuery& query, std::uint64_t first_seq, size_t later_bytes,
                       std::string_view text);

}  // namespace fanlight::channels
