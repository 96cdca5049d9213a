#pragma once

#include <deque>
#include <functional>
#include <mutex>

#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_map.h>

#include "channels/presence/presence_board.h"

namespace fanlight::webhooks {

struct OccupancyEvent {
  enum class Kind : char { occupied, vacated, joined, left };

  Kind kind;
  const channels::ChannelId& channel;
  const std::string& uid;  // only for joined and left
  WallTime time;           // when it happened, which for vacated and left was a while ago
};

struct OccupancyListener {
  Realm realm = Realm::shared;

  // Whether it wants the channel's joined and left, or else its occupied and vacated.
  std::function<bool(std::string_view channel, bool of_members)> wants;

  // Is called in order, on any thread and under a lock, so it only queues.
  std::function<void(const OccupancyEvent&)> on_event;
};

// Turns the board's movements into the first arrival and the last departure, of anyone and of each user. A
// departure waits, and is forgotten with the return if that comes in time. In a cluster each event is heard
// on one node.
class Occupancy : Pinned {
 public:
  // A user in a channel, or without a uid the channel itself.
  using Place = std::pair<channels::ChannelId, std::string>;

  Occupancy(net::Loop& loop, channels::PresenceBoard& board, Duration delay);

  // Before any worker runs.
  void listen(OccupancyListener listener);

  // Ends every wait. Any thread may call it.
  void settle_all();

  // The rest is for a cluster, whose nodes must agree on whether a return came in time. A wait that is over
  // only makes a proposal, and the first that the cluster's order puts before the return settles it.
  void share(Task on_proposal) { on_proposal_ = std::move(on_proposal); }
  [[nodiscard]] bool has_proposals();
  [[nodiscard]] std::optional<Place> take_proposal();
  void settle(const Place& place, bool is_ours);
  [[nodiscard]] Duration longest_own_wait();  // above 0 while a departure that began here is unsettled

 private:
  using Turn = std::pair<Instant, std::uint64_t>;

  struct Departure {
    WallTime time;
    Turn turn;
    bool is_ours = false;
    bool is_proposed = false;
  };

  void on_movement(const channels::PresenceBoard::Movement& movement);
  void note(const channels::ChannelId& channel, const std::string& uid, bool has_arrived, bool is_ours);
  [[nodiscard]] Turn schedule(const Place& place, Duration delay);
  [[nodiscard]] std::optional<WallTime> forget(const Place& place);
  void end_waits(Instant until, bool may_propose);
  void announce(const Place& place, bool has_arrived, WallTime time) const;

  net::Loop& loop_;
  channels::PresenceBoard& board_;
  const Duration delay_;
  absl::flat_hash_map<Realm, std::vector<OccupancyListener>> listeners_;
  Task on_proposal_;  // only in a cluster

  std::mutex mutex_;
  absl::flat_hash_map<Place, Departure> departures_;
  absl::btree_map<Turn, Place> timetable_;
  std::deque<Place> proposals_;
  std::uint64_t last_turn_ = 0;
  Instant next_wake_ = never;
  net::Timer timer_{loop_, [this] { end_waits(monotonic_now(), on_proposal_ != nullptr); }};
};

}  // namespace fanlight::webhooks
