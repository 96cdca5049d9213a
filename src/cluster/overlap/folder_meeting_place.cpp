#include "cluster/overlap/folder_meeting_place.h"

#include <fstream>

#include "base/log.h"

namespace fanlight::cluster {

FolderMeetingPlace::~FolderMeetingPlace() {
  if (held_) held_->remove();
}

void FolderMeetingPlace::enter(Listener& listener) {
  listener_ = &listener;
  auto folder = sqlite::HeldFolder::create(data_dir_, "nodes", own_.to_text());
  if (!folder) {
    if (!own_.has_database() && !std::exchange(has_warned_, true))
      log::warning("{}; another server with this folder would not be noticed", folder.error());
    return listener.on_lost();
  }
  if (held_) held_->remove();
  held_ = std::move(*folder);
  listener.on_entered(held_->path().filename().string());
}

void FolderMeetingPlace::look() { listener_->on_looked(others()); }

// A note's file is named SENDER.NUMBER, and is hidden until it is whole. If it cannot be written, as on a
// full disk, this node leaves the place, which the others take for news of all channels.
void FolderMeetingPlace::tell(std::string note) {
  const std::string file_name = fmt::format("{}.{}", held_->path().filename().string(), ++notes_told_);
  for (const auto& [name, card] : others()) {
    const std::filesystem::path folder = held_->path().parent_path() / name;
    const std::filesystem::path draft = folder / ("." + file_name);
    std::error_code error;
    const bool is_written = (std::ofstream{draft} << note).flush().good();
    if (is_written) std::filesystem::rename(draft, folder / file_name, error);
    if ((is_written && !error) || !std::filesystem::exists(folder, error)) continue;
    held_->remove();
    return listener_->on_lost();
  }
}

void FolderMeetingPlace::poll() {
  std::error_code error;
  if (!std::filesystem::exists(held_->path(), error)) return listener_->on_lost();
  for (const std::filesystem::path& file : sqlite::visible_entries(held_->path())) {
    const std::string note = sqlite::text_of_file(file);
    if (std::filesystem::remove(file, error)) listener_->on_note(file.stem().string(), note);
  }
}

MeetingPlace::Nodes FolderMeetingPlace::others() const {
  Nodes nodes;
  for (const auto& [name, label] : held_->survey().running) {
    channels::NodeCard card = channels::NodeCard::parse(label);
    if (!own_.has_database() || !card.has_database()) nodes[name] = std::move(card);
  }
  return nodes;
}

}  // namespace fanlight::cluster
