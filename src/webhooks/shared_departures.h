#pragma once

#include "cluster/bus.h"
#include "webhooks/occupancy.h"

namespace fanlight::webhooks {

// Carries Occupancy's proposals on the bus, in the same order as the movements that they race with.
class SharedDepartures final : cluster::Bus::Part, Pinned {
 public:
  // `on_crash` runs on the bus's thread, on the one node that declares another's lease run out.
  SharedDepartures(cluster::Bus& bus, Occupancy& occupancy, Task on_crash);

  // Whether another node is left to settle the departures that still wait. Call it after the cluster has
  // stopped.
  [[nodiscard]] bool has_heir() const;

  // Whether this node gave up waiting for the backend, so that its departures may never be announced. Call it
  // after the cluster has stopped.
  [[nodiscard]] bool was_cut_off() const { return !bus_.has_left() && !bus_.nodes().empty(); }

 private:
  [[nodiscard]] bool has_news() const override { return occupancy_.has_proposals(); }
  void write(std::string& message, size_t room) override;
  void read(cluster::NodeId node, Json value) override;
  void on_gone(cluster::NodeId node, cluster::NodeId said_by) override;
  [[nodiscard]] Duration goodbye_delay() const override;

  cluster::Bus& bus_;
  Occupancy& occupancy_;
  Task on_crash_;
};

}  // namespace fanlight::webhooks
