#pragma once

#include <deque>
#include <optional>

#include "drivers/sqlite/held_folder.h"
#include "net/service.h"
#include "webhooks/shared_departures.h"
#include "webhooks/webhook_queue.h"

// Events out to the application. Whoever adds a receiver decides what its requests look like.
namespace fanlight::webhooks {

// All receivers' queues, on a thread of their own.
//
// The queues die with the process. So a server whose receivers are told of losses holds a folder in its
// data_dir, and removes it only when it stops with nothing left to send. A server that finds such a folder
// abandoned tells the receivers that events were lost.
class Webhooks : Pinned {
 public:
  // `cluster` is null for a lone node.
  Webhooks(const config::Config& config, channels::PresenceBoard& board, cluster::Cluster* cluster);

  // Call these two before any worker runs. The returned queue lives as long as this object.
  [[nodiscard]] WebhookQueue& add_receiver(WebhookReceiver receiver);
  void listen(OccupancyListener listener) { occupancy_.listen(std::move(listener)); }

  void start();

  // From any thread, after start(). A node that was not of this one's cluster has gone, perhaps by a crash.
  void note_departure();

  // Call it after the workers and the cluster have stopped. Gives the receivers a moment to take what is
  // left.
  void stop();

 private:
  // Returns whether other servers still hold their folders.
  bool look_for_crashes();
  void watch_for_crashes();

  net::LoopThread thread_;
  const config::WebhookDeliveryConfig config_;
  const std::filesystem::path data_dir_;
  bool tells_of_losses_ = false;
  std::optional<sqlite::HeldFolder> running_;  // only if it tells of losses, and can write there
  std::optional<net::HttpClient> client_;      // created with the first receiver
  std::deque<WebhookQueue> queues_;
  Occupancy occupancy_;
  std::optional<SharedDepartures> departures_;  // only in a cluster
  net::Timer next_look_{thread_.loop(), [this] { watch_for_crashes(); }};
};

}  // namespace fanlight::webhooks
