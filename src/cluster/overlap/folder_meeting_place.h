#pragma once

#include <optional>

#include "cluster/overlap/meeting_place.h"
#include "drivers/sqlite/held_folder.h"

namespace fanlight::cluster {

// Each node makes itself visible in the data folder by holding a subfolder (see sqlite::HeldFolder), with its
// card as the label. It sends a note by writing it into each other node's subfolder.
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
  const std::filesystem::path data_dir_;
  const channels::NodeCard own_;
  Listener* listener_ = nullptr;
  std::optional<sqlite::HeldFolder> held_;
  bool has_warned_ = false;
};

}  // namespace fanlight::cluster
