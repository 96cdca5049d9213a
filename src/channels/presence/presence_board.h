#pragma once

#include <mutex>
#include <string>

#include <absl/container/flat_hash_set.h>
#include <absl/container/inlined_vector.h>
#include <absl/container/node_hash_map.h>
#include <absl/functional/function_ref.h>

#include "base/fairness/fair_share.h"
#include "channels/broker.h"
#include "channels/presence/roster.h"
#include "net/loop.h"

namespace fanlight::channels {

// Who is in each channel, and with what state, on all nodes. All workers share one, and any thread may call
// it. What happens on this node shows at once; a cluster brings the rest.
class PresenceBoard : Pinned {
 public:
  // A roster is sent whole to each member who asks, so one user may not make it too large to read.
  static constexpr size_t max_roster_bytes = 8 * megabyte;

  // A watcher is called on any thread, in the order of the board's changes and under the board's lock, so it
  // should only post a task.
  class Watcher {
   public:
    virtual void on_roster(const ChannelId& channel, Roster roster) = 0;
    virtual void on_state(const ChannelId& channel, identity::ConnectionId who, StatePtr state) = 0;

   protected:
    ~Watcher() = default;
  };

  // A subscription came or went. All nodes see these in one order, and just one of them sees `is_ours`.
  struct Movement {
    const ChannelId& channel;
    const std::string& uid;
    size_t connections_before;
    size_t connections;
    size_t user_connections_before;
    size_t user_connections;
    bool is_ours;
  };

  struct Tally {
    size_t connections = 0;
    size_t users = 0;
  };

  // Call it before any worker runs. Like a Watcher, the observer is called under the board's lock.
  void observe(Callback<const Movement&> observer) { observers_.push_back(std::move(observer)); }

  // One call for each subscription. The uid is empty if there is no user. A profile is listed in the roster
  // once per user, from their first subscription on any node to the end of their last.
  void enter(const ChannelId& channel, const std::string& uid, const StatePtr& profile = nullptr);
  void exit(const ChannelId& channel, const std::string& uid);
  void count(const ChannelId& channel, size_t max_users, net::Loop& loop, HubCallback<Presence> done,
             const std::string& after_user = {});

  [[nodiscard]] Tally tally(const ChannelId& channel);
  [[nodiscard]] bool has_user(const ChannelId& channel, const std::string& uid);

  // Calls `visit`, in order of name, for the occupied channels that start with `prefix` and sort after
  // `after`, until it returns false. It runs at once, under the board's lock.
  void list(Realm realm, std::string_view prefix, std::string_view after,
            absl::FunctionRef<bool(std::string_view name, Tally tally)> visit);

  // `read` runs at once, under the board's lock.
  void read_roster(const ChannelId& channel, absl::FunctionRef<void(const Roster&)> read);

  // Fails if the roster would grow too large. Its second half is only for owners who hold little of it.
  [[nodiscard]] bool set_state(const ChannelId& channel, identity::ConnectionId who, StatePtr state,
                               Owner owner = Owner::backend);
  void drop_state(const ChannelId& channel, identity::ConnectionId who);

  // The watcher gets the roster, and then each change; a null state means that the state was removed.
  void watch(const ChannelId& channel, Watcher& watcher);
  void unwatch(const ChannelId& channel, Watcher& watcher);

  // The rest is for a cluster. `on_change` is called under the board's lock, whenever take_changes() goes
  // from having nothing to having something.
  void share(std::uint64_t own_node, Task on_change);
  [[nodiscard]] std::vector<PresenceKey> take_changes(bool all);
  [[nodiscard]] PresenceFact look_up(const PresenceKey& key);
  void apply(std::uint64_t node, const PresenceKey& key, const PresenceFact& before, const PresenceFact& now,
             bool is_ours = false);

  // Call confirm() when one of this node's own facts has come back over the cluster's bus, and
  // forget_confirmed() when the cluster has forgotten all of them.
  void confirm(const PresenceKey& key, std::uint32_t connections);
  void forget_confirmed();

  [[nodiscard]] size_t connections_elsewhere(const ChannelId& channel);

 private:
  struct Count {
    std::uint32_t here = 0;
    std::uint32_t confirmed = 0;  // the value of `here` that has come back over the cluster's bus
    std::uint32_t elsewhere = 0;
    bool has_profile = false;

    [[nodiscard]] size_t total() const { return size_t{here} + elsewhere; }
    [[nodiscard]] size_t agreed() const { return size_t{confirmed} + elsewhere; }
  };

  // Who holds the states that were set while a roster was more than half full.
  struct SecondHalf {
    FairShare<> bytes{max_roster_bytes};
    FairShare<>::Claim first_half;
    absl::node_hash_map<identity::ConnectionId, FairShare<>::Claim> states;
  };

  struct Channel {
    Count connections;
    size_t users = 0;
    absl::btree_map<std::string, Count> by_user;  // connections without a user are under ""
    Roster roster;
    size_t roster_bytes = 0;
    std::unique_ptr<SecondHalf> second_half;
    absl::InlinedVector<Watcher*, 2> watchers;
  };
  using Channels = absl::node_hash_map<ChannelId, Channel>;

  struct Recount {
    int here = 0;
    int confirmed = 0;
    int elsewhere = 0;
    bool is_ours = true;
    StatePtr profile;
  };

  [[nodiscard]] static StatePtr state_in(const Roster& roster, identity::ConnectionId who);
  [[nodiscard]] static identity::ConnectionId profile_key(std::string_view uid);
  [[nodiscard]] Count count_of(const ChannelId& channel, const std::string& uid) const;
  void recount(const ChannelId& channel, const std::string& uid, const Recount& change);
  void note_occupancy(const Channels::value_type& entry, bool was_occupied);
  void restate(const ChannelId& channel, identity::ConnectionId who, StatePtr state);
  void note_change(const ChannelId& channel, const std::string& uid, std::uint64_t connection);
  void forget_if_empty(Channels::iterator entry);

  std::mutex mutex_;
  Channels channels_;
  std::vector<Callback<const Movement&>> observers_;
  std::uint64_t own_node_ = 0;
  Task on_change_;  // only in a cluster
  absl::flat_hash_set<PresenceKey> changes_;
  absl::btree_map<std::pair<Realm, std::string_view>, const Channel*> occupied_;  // points into `channels_`
};

}  // namespace fanlight::channels
