#include "cluster/overlap/folder_meeting_place.h"

#include "base/monitoring/log.h"

namespace fanlight::cluster {

FolderMeetingPlace::~FolderMeetingPlace() {
  if (held_) held_->remove();
}

void FolderMeetingPlace::enter(Listener& listener) {
  listener_ = &listener;
  auto folder = sqlite::HeldFolder::create(data_dir_, "nodes", own_.to_text());
  if (!folder) {
    // Other nodes need no data folder, and often run where nothing can be written.
    if (!own_.has_database() && !own_.is_in_cluster() && !std::exchange(has_warned_, true))
      log::warning("{}; another server with this folder would not be noticed", folder.error());
    return listener.on_lost();
  }
  if (held_) held_->remove();
  held_ = std::move(*folder);
  listener.on_entered(held_->name());
}

void FolderMeetingPlace::look() {
  Nodes others;
  for (const auto& [name, label] : held_->survey().running) others[name] = channels::NodeCard::parse(label);
  listener_->on_looked(std::move(others));
}

// If a note cannot be written, this node leaves the place, and the others then assume that they have missed
// messages on all channels.
void FolderMeetingPlace::tell(std::string note) {
  for (const auto& [name, label] : held_->survey().running) {
    if (held_->send(name, note)) continue;
    held_->remove();
    return listener_->on_lost();
  }
}

void FolderMeetingPlace::poll() {
  if (!held_->exists()) return listener_->on_lost();
  for (const auto& [sender, note] : held_->take_letters()) listener_->on_note(sender, note);
}

}  // namespace fanlight::cluster
