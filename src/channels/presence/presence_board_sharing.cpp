#include "channels/presence/presence_board.h"

// What the board does for a cluster.
namespace fanlight::channels {

void PresenceBoard::share(std::uint64_t own_node, Task on_change) {
  const std::lock_guard lock{mutex_};
  own_node_ = own_node;
  on_change_ = std::move(on_change);
}

std::vector<PresenceKey> PresenceBoard::take_changes(bool all) {
  const std::lock_guard lock{mutex_};
  const auto changes = std::exchange(changes_, {});
  if (!all) return {changes.begin(), changes.end()};
  std::vector<PresenceKey> keys;
  for (const auto& [channel, present] : channels_) {
    for (const auto& [uid, connections] : present.by_user) {
      if (connections.here > 0 || connections.confirmed > 0) keys.push_back({channel, uid});
    }
    for (const auto& [who, state] : present.roster) {
      if (who.node == own_node_) keys.push_back({channel, "", who.number});
    }
  }
  return keys;
}

PresenceFact PresenceBoard::look_up(const PresenceKey& key) {
  const std::lock_guard lock{mutex_};
  const auto entry = channels_.find(key.channel);
  if (entry == channels_.end()) return {};
  const Roster& roster = entry->second.roster;
  if (key.connection != 0) return {.state = state_in(roster, {own_node_, key.connection})};
  const Count user = count_of(key.channel, key.uid);
  return {user.here, user.here > 0 && user.has_profile ? state_in(roster, profile_key(key.uid)) : nullptr};
}

void PresenceBoard::apply(std::uint64_t node, const PresenceKey& key, const PresenceFact& before,
                          const PresenceFact& now, bool is_ours) {
  const std::lock_guard lock{mutex_};
  if (key.connection != 0) return restate(key.channel, {node, key.connection}, now.state);
  recount(key.channel, key.uid,
          {.elsewhere = static_cast<int>(now.connections - before.connections),
           .is_ours = is_ours,
           .profile = now.state});
}

void PresenceBoard::confirm(const PresenceKey& key, std::uint32_t connections) {
  const std::lock_guard lock{mutex_};
  recount(key.channel, key.uid,
          {.confirmed = static_cast<int>(connections - count_of(key.channel, key.uid).confirmed)});
}

void PresenceBoard::forget_confirmed() {
  const std::lock_guard lock{mutex_};
  std::vector<std::pair<PresenceKey, int>> confirmed;
  for (const auto& [channel, present] : channels_) {
    for (const auto& [uid, count] : present.by_user)
      confirmed.emplace_back(PresenceKey{channel, uid}, count.confirmed);
  }
  for (const auto& [key, count] : confirmed)
    recount(key.channel, key.uid, {.confirmed = -count, .is_ours = false});
}

size_t PresenceBoard::connections_elsewhere(const ChannelId& channel) {
  const std::lock_guard lock{mutex_};
  const auto entry = channels_.find(channel);
  return entry == channels_.end() ? 0 : entry->second.connections.elsewhere;
}

}  // namespace fanlight::channels
