#pragma once

#include <set>

#include "base/time.h"
#include "channels/overlap/channel_sketch.h"
#include "cluster/overlap/meeting_place.h"

namespace fanlight::cluster {

// What this node says and does in one MeetingPlace. It does no I/O, and asks nothing of the place while the
// node is alone there.
//
// A node that enters says hello, and waits until each of the others has answered that it has seen it. From
// then on they tell each other on which channels they have published. A node that is killed may not have
// reported its last publishes, so whenever a node goes, the others count all channels as missed. They also do
// so if a node said hello and had gone before they could look.
//
// Whoever can reach the place can leave a note, so news of channels counts only if a node sent it.
class Meeting final : MeetingPlace::Listener, Pinned {
 public:
  class Observer {
   public:
    virtual void on_others_changed() = 0;
    virtual void on_missed(const channels::ChannelSketch& channels) = 0;
    virtual void on_departure() = 0;

   protected:
    ~Observer() = default;
  };

  Meeting(MeetingPlace& place, channels::NodeCard own, Observer& observer)
      : place_{place}, own_{std::move(own)}, observer_{observer} {}

  // A node that shows in both places would cause each gap twice. So this meeting leaves the gaps to
  // `preferred` for as long as that one sees the node. This one's place must answer a look inside the call.
  void defer_to(Meeting& preferred);

  // Call it a few times a second. The first call enters the place.
  void tick(Instant now);

  void tell_published(const channels::ChannelSketch& channels);

  // The other nodes, as they were last seen. Nodes that both have a cluster leave each other out.
  [[nodiscard]] const MeetingPlace::Nodes& others() const { return others_; }

  // Whether the node may start to serve: the others know of it, or cannot be reached or waited for.
  [[nodiscard]] bool is_settled() const { return is_settled_; }

 private:
  void on_entered(std::string own_name) override;
  void on_looked(MeetingPlace::Nodes seen) override;
  void on_note(const std::string& sender, std::string_view note) override;
  void on_lost() override;

  void look();
  void take_published(const std::string& sender, std::string_view sketch);
  void take_answer(const std::string& sender);
  [[nodiscard]] bool is_left_to_preferred(const channels::NodeCard& card) const;

  MeetingPlace& place_;
  const channels::NodeCard own_;
  Observer& observer_;
  Meeting* preferred_ = nullptr;
  Meeting* deferring_ = nullptr;
  Instant now_;

  enum class State : char { outside, entering, inside } state_ = State::outside;
  std::string own_name_;
  MeetingPlace::Nodes others_;
  Instant next_try_;  // to enter, or to look
  bool is_looking_ = false;
  bool has_looked_ = false;  // since it last entered

  // The senders of notes that only a look can judge.
  struct Senders {
    std::set<std::string> greeters;
    std::set<std::string> unknown_publishers;
  };
  Senders senders_;          // since the last look began
  Senders senders_in_look_;  // before it began
  Instant heeds_anyone_until_;

  bool is_settled_ = false;
  std::set<std::string> answered_;    // nodes that answered during the first look after entering
  std::set<std::string> unanswered_;  // nodes that the first look showed, and that have yet to answer
  Instant start_deadline_ = never;
};

}  // namespace fanlight::cluster
