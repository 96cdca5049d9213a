#pragma once

#include "base/crypto.h"
#include "channels/stores/chunks.h"

namespace fanlight::channels {

// Other nodes have this long to read a message, however few the channel keeps for a resume.
inline constexpr Duration reading_grace = 5s;

// The store of a cluster's unretained channels. To add a backend, implement this with the help of chunks.h,
// open it in channel_backends.cpp, and name it in tests/brokers/stage.js, which runs the contract on it.
//
// Beyond ChannelStore's promises:
//  - It may lose anything at any time. Each channel has an epoch of its own, which is drawn when an append or
//    a read finds no channel, or one that may have been set back.
//  - A channel is remembered for channel_life() after each append or read, and then forgotten.
//  - It frees by itself what is beyond history_bounds() and older than reading_grace, and the history of the
//    channels that have been quiet for longest while all hold more than hub.max_history_total.
//  - While it has more than hub.max_channels for each node, those that were unused for longest are remembered
//    for only one more lease. A read within that time renews one as usual, so members keep theirs.
//  - A batch that may repeat is not added to an epoch that may have had its messages.
class ClusterStore : public ChannelStore {
 public:
  void append(const AppendBatch& batch, StoreCallback<std::vector<Position>> done) final {
    append_as(own_writer_, batch, std::move(done));
  }

  // Appends a batch under a writer id. Several nodes may use the same id, if a batch number means the same
  // batch to all of them. Unless the id is this node's own, the messages reach this node as news. The answer
  // is empty if a later batch of that writer is already stored. This call may overlap other calls.
  virtual void append_as(std::int64_t writer, const AppendBatch& batch,
                         StoreCallback<std::vector<Position>> done) = 0;

  // The first chunk and the last may hold little that is wanted.
  [[nodiscard]] size_t page_surplus(size_t largest_message) const final {
    return 2 * full_chunk_bytes + largest_message;
  }

 protected:
  // Sweeps take turns with other calls. To keep up, the next sweep must cover more channels when a call has
  // named many.
  void note_call(size_t channels) { sweep_size_ = std::max(sweep_size_, 4 * channels); }
  [[nodiscard]] size_t take_sweep_size() { return std::exchange(sweep_size_, least_sweep_size); }

  [[nodiscard]] std::int64_t own_writer() const { return own_writer_; }

  // A random positive id, small enough that counting up from it does not overflow.
  [[nodiscard]] static std::int64_t fresh_id() { return static_cast<std::int64_t>(random_number() / 4) + 1; }

  // How long a channel is remembered after an append or a read. A node reads the channels that it has members
  // in several times per lease, so those are not forgotten.
  [[nodiscard]] static Duration channel_life(const config::Config& config, const Retention& bounds) {
    return bounds.age + config.cluster.lease;
  }

 private:
  static constexpr size_t least_sweep_size = 500;

  const std::int64_t own_writer_ = fresh_id();
  size_t sweep_size_ = least_sweep_size;
};

}  // namespace fanlight::channels
