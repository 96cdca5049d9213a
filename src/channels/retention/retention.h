#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <string_view>

#include "channels/message.h"
#include "config/config.h"

namespace fanlight::channels {

// The largest count or number that every store can hold.
inline constexpr std::uint64_t max_stored_number = std::numeric_limits<std::int64_t>::max();

// Which of a channel's messages are kept: the newest `count`, while they are younger than `age`. Only
// unretained channels have a bound in bytes.
struct Retention {
  std::uint64_t count = max_stored_number;
  Duration age = std::chrono::years{1000};
  std::uint64_t bytes = max_stored_number;
};

// The three channels of the system realm. The bus carries what the nodes of a cluster tell each other.
[[nodiscard]] inline ChannelId bus_channel() { return {"nodes", Realm::system}; }

// Carries what SQL has published on unretained channels to every node.
[[nodiscard]] inline ChannelId relay_channel() { return {"relay", Realm::system}; }

// Holds what was done under the idempotency keys of publishes to retained channels.
[[nodiscard]] inline ChannelId key_journal_channel() { return {"keys", Realm::system}; }
inline constexpr auto key_lifetime = 1h;

[[nodiscard]] inline bool is_internal(const ChannelId& channel) { return channel.realm == Realm::system; }

// The key under which a store keeps the channel: `name` in the shared realm, `*name` for a retained channel
// of the system realm, and otherwise `*realm*name`. Stored data depends on these forms.
[[nodiscard]] std::string store_key(const ChannelId& channel);
[[nodiscard]] ChannelId channel_of_key(std::string_view key);

// Where a channel's messages are kept, and how many.
struct ChannelPolicy {
  bool is_retained = false;  // in the retaining store; otherwise in memory, or in a cluster's store
  Retention limits;
};

// It reads the rules, so a path that every message takes keeps the answer. A reload can change the limits,
// but not the store.
[[nodiscard]] ChannelPolicy policy_of(const config::Config& config, const ChannelId& channel);

// The limits that the channel has if it is not retained. Memory and a cluster's store go by these for every
// channel, since a node with other rules may have relayed a message of one that this node retains.
[[nodiscard]] Retention history_bounds(const config::Config& config, const ChannelId& channel);

[[nodiscard]] bool retains_channels(const config::Config& config);

}  // namespace fanlight::channels
