#pragma once

#include <deque>

#include "channels/channel_backends.h"
#include "cluster/overlap/database_meeting_place.h"
#include "cluster/overlap/folder_meeting_place.h"
#include "cluster/overlap/meeting.h"

namespace fanlight::cluster {

// Keeps the promise of no silent loss among nodes that share a database or a data folder but not their
// channels, as in a rolling deploy. It meets them in both places, lets the brokers
// know who is there, and gives this node's subscribers a gap where they have missed something. It belongs to
// one loop, which it blocks while it uses the data folder.
class SplitGuard final : Meeting::Observer, Pinned {
 public:
  // `on_departure` runs when another node has gone.
  SplitGuard(net::Loop& loop, const config::Config& config, channels::ChannelBackends& channels,
             Task on_departure);

  // `on_settled` runs when the others know of this node, or after a few seconds. Serve nobody before that.
  void start(Task on_settled) { scope_.spawn(run(std::move(on_settled))); }
  void stop() { scope_.cancel(); }

  // Whether another node has had the database for longer than a rolling deploy takes. Any thread may call it.
  [[nodiscard]] bool is_split() const { return database_ && database_->is_split(); }

 private:
  void on_others_changed() override;
  void on_missed(const channels::ChannelSketch& channels) override {
    channels_.note_missed_messages(channels);
  }
  void on_departure() override { on_departure_(); }

  Async<> run(Task on_settled);
  bool tick_meetings();
  void tell_published();

  net::Loop& loop_;
  channels::ChannelBackends& channels_;
  Task on_departure_;
  std::optional<DatabaseMeetingPlace> database_;
  std::optional<FolderMeetingPlace> folder_;
  std::deque<Meeting> meetings_;                       // the database's comes first
  std::set<channels::NodeCard::Key> met_in_database_;  // the ids of those that still show in either place
  Instant next_telling_;
  Scope scope_;
};

}  // namespace fanlight::cluster
