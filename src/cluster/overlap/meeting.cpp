#include "cluster/overlap/meeting.h"

#include <algorithm>

namespace fanlight::cluster {
namespace {

constexpr auto time_to_enter = 5s;
constexpr auto time_to_be_answered = 2s;
constexpr auto pause_before_entering = 500ms;
constexpr auto pause_between_looks = 500ms;

constexpr std::string_view hello_note = "hello";
constexpr std::string_view seen_note = "seen ";            // and the name of the node that was seen
constexpr std::string_view published_note = "published ";  // and a sketch of the channels

}  // namespace

void Meeting::defer_to(Meeting& preferred) {
  preferred_ = &preferred;
  preferred.deferring_ = this;
}

bool Meeting::is_left_to_preferred(const channels::NodeCard& card) const {
  return preferred_ != nullptr && preferred_->state_ == State::inside &&
         std::ranges::any_of(preferred_->others_,
                             [&](const auto& other) { return other.second.id() == card.id(); });
}

void Meeting::tick(Instant now) {
  now_ = now;
  if (start_deadline_ == never) start_deadline_ = now + time_to_enter;
  is_settled_ |= now >= start_deadline_;
  if (state_ == State::inside) place_.poll();
  if (now < next_try_) return;
  if (state_ == State::outside) {
    state_ = State::entering;
    place_.enter(*this);
  } else if (state_ == State::inside && (!others_.empty() || place_.wants_looks())) {
    look();
  }
}

void Meeting::tell_published(const channels::ChannelSketch& channels) {
  if (state_ == State::inside) place_.tell(std::string{published_note} + channels.to_text());
}

void Meeting::on_entered(std::string own_name) {
  state_ = State::inside;
  own_name_ = std::move(own_name);
  has_looked_ = false;
  start_deadline_ = now_ + time_to_be_answered;
  place_.tell(std::string{hello_note});
  // A node that is already settled has been serving while the others could not see it.
  if (is_settled_) {
    // A node whose hello it could not hear may publish and go before the first look.
    heeds_anyone_until_ = now_ + time_to_be_answered;
    tell_published(channels::ChannelSketch::of_all());
  }
  look();
}

void Meeting::look() {
  if (state_ != State::inside || std::exchange(is_looking_, true)) return;
  senders_in_look_.greeters.merge(senders_.greeters);
  senders_in_look_.unknown_publishers.merge(senders_.unknown_publishers);
  senders_ = {};
  next_try_ = now_ + pause_between_looks;
  place_.look();
}

void Meeting::on_looked(MeetingPlace::Nodes seen) {
  if (!std::exchange(is_looking_, false)) return;
  const Senders senders = std::exchange(senders_in_look_, {});
  const auto is_gone = [&seen](const std::string& name) { return !seen.contains(name); };
  const bool has_one_gone =
      std::ranges::any_of(senders.greeters, is_gone) || std::ranges::any_of(others_, [&](const auto& other) {
        return is_gone(other.first) && !is_left_to_preferred(other.second);
      });
  // The gap below is for both meetings, if the node has gone from the other place too.
  if (has_one_gone && deferring_ != nullptr) deferring_->look();
  if (own_.is_in_cluster())
    std::erase_if(seen, [](const auto& other) { return other.second.is_in_cluster(); });

  const MeetingPlace::Nodes known = std::exchange(others_, std::move(seen));
  observer_.on_others_changed();
  const bool is_first_look = !std::exchange(has_looked_, true);
  const bool has_missed_some = std::ranges::any_of(others_, [&](const auto& other) {
    const bool has_served_unseen = is_first_look && is_settled_;
    return (has_served_unseen || senders.unknown_publishers.contains(other.first)) &&
           !is_left_to_preferred(other.second);
  });
  if (has_one_gone || has_missed_some) observer_.on_missed(channels::ChannelSketch::of_all());
  if (has_one_gone) observer_.on_departure();

  // Of two nodes that enter at the same time, one may have said hello before the other could hear it.
  for (const auto& [name, card] : others_) {
    if (state_ == State::inside && (senders.greeters.contains(name) || !known.contains(name)))
      place_.tell(std::string{seen_note} + name);
    if (is_first_look && !answered_.contains(name)) unanswered_.insert(name);
  }
  answered_.clear();
  std::erase_if(unanswered_, [this](const std::string& name) { return !others_.contains(name); });
  is_settled_ |= unanswered_.empty();
  if (!senders_.greeters.empty() || !senders_.unknown_publishers.empty()) look();
}

void Meeting::on_note(const std::string& sender, std::string_view note) {
  if (note == hello_note) {
    senders_.greeters.insert(sender);
    look();
  } else if (note.starts_with(published_note)) {
    take_published(sender, note.substr(published_note.size()));
  } else if (note.starts_with(seen_note) && note.substr(seen_note.size()) == own_name_) {
    take_answer(sender);
  }
}

// A note from an unknown sender causes a look. If the look does not show the sender, either it is not a node,
// or it is one that has gone, and then its hello or its departure causes the gap.
void Meeting::take_published(const std::string& sender, std::string_view sketch) {
  const auto known = others_.find(sender);
  if (known != others_.end() && is_left_to_preferred(known->second)) return;
  if (known != others_.end() || now_ < heeds_anyone_until_)
    return observer_.on_missed(channels::ChannelSketch::parse(sketch));
  senders_.unknown_publishers.insert(sender);
  look();
}

void Meeting::take_answer(const std::string& sender) {
  if (!has_looked_) answered_.insert(sender);
  if (unanswered_.erase(sender) == 0) return;
  // A node that answers late may have published before it knew of this node.
  if (is_settled_ && !is_left_to_preferred(others_.at(sender)))
    observer_.on_missed(channels::ChannelSketch::of_all());
  is_settled_ |= unanswered_.empty();
}

void Meeting::on_lost() {
  state_ = State::outside;
  is_looking_ = false;
  is_settled_ = true;
  heeds_anyone_until_ = never;
  next_try_ = now_ + pause_before_entering;
}

}  // namespace fanlight::cluster
