#pragma once

#include <deque>
#include <future>

#include "channels/channel_backends.h"
#include "cluster/overlap/database_meeting_place.h"
#include "cluster/overlap/folder_meeting_place.h"
#include "cluster/overlap/meeting.h"
#include "net/service.h"

namespace fanlight::cluster {

// Keeps the promise of no silent loss among nodes that share a database or a data folder but not their
// channels, as in a rolling deploy. It meets them in both places, on a thread of its own, lets the brokers
// know who is there, and gives this node's subscribers a gap where they have missed something.
class SplitGuard final : Meeting::Observer, Pinned {
 public:
  // `on_departure` runs on the guard's thread when another node has gone.
  SplitGuard(const config::Config& config, channels::ChannelBackends& channels, Task on_departure);

  // Returns when the others know of this node, or after a few seconds. Serve nobody before that.
  void start();
  void stop() { thread_.stop(); }

  // Whether another node has had the database for longer than a rolling deploy takes. Any thread may call it.
  [[nodiscard]] bool is_split() const { return database_ && database_->is_split(); }

 private:
  void on_others_changed() override;
  void on_missed(const channels::ChannelSketch& channels) override {
    channels_.note_missed_messages(channels);
  }
  void on_departure() override { on_departure_(); }

  void tick();
  void tell_published(Instant now);

  channels::ChannelBackends& channels_;
  Task on_departure_;
  net::LoopThread thread_;
  std::optional<DatabaseMeetingPlace> database_;
  std::optional<FolderMeetingPlace> folder_;
  std::deque<Meeting> meetings_;                       // the database's comes first
  std::set<channels::NodeCard::Key> met_in_database_;  // the ids of those that still show in either place
  std::promise<void> settled_;
  Instant next_telling_;
  net::Timer timer_{thread_.loop(), [this] { tick(); }};
};

}  // namespace fanlight::cluster
