#pragma once

#include <optional>

#include "cluster/overlap/meeting_place.h"
#include "drivers/sqlite/held_folder.h"

namespace fanlight::cluster {

// Nodes show in a data folder by holding one folder each, with their card as its label. A note is a file that
// its sender puts into each other node's folder. Nodes that both have a database meet there, if at all, since
// neither keeps anything in the data folder.
class FolderMeetingPlace final : public MeetingPlace {
 public:
  FolderMeetingPlace(std::filesystem::path data_dir, channels::NodeCard own)
      : data_dir_{std::move(data_dir)}, own_{std::move(own)} {}
  ~FolderMeetingPlace() override;

  void enter(Listener& listener) override;
  void look() override;
  void tell(std::string note) override;
  void poll() override;

 private:
  [[nodiscard]] Nodes others() const;

  const std::filesystem::path data_dir_;
  const channels::NodeCard own_;
  Listener* listener_ = nullptr;
  std::optional<sqlite::HeldFolder> held_;
  size_t notes_told_ = 0;
  bool has_warned_ = false;
};

}  // namespace fanlight::cluster
