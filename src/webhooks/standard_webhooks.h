#pragma once

#include <atomic>
#include <mutex>

#include <absl/container/flat_hash_map.h>

#include "identity/clients/clients.h"
#include "webhooks/webhooks.h"

namespace fanlight::webhooks {

// The receivers of [[webhooks]]: their events, and requests that are signed as Standard Webhooks says.
class StandardWebhooks : Pinned {
 public:
  StandardWebhooks(const std::vector<config::WebhookConfig>& receivers, Webhooks& webhooks,
                   identity::ConnectionLimit& connection_limit);

  // Reports the connects of one worker's clients. Call it before that worker runs.
  void follow(identity::Clients& clients);

 private:
  struct Subscription {
    WebhookQueue* queue;
    std::string_view type;
  };

  void add_receiver(const config::WebhookConfig& config, std::string name, Webhooks& webhooks);
  void on_enrolled(const identity::Client& client);
  void on_released(identity::ConnectionId connection);
  void tell_all(std::string_view type, std::string_view fields);

  // `fields` is a JSON object, not empty, whose members end the event.
  [[nodiscard]] std::string make_event(std::string_view type, WallTime time, std::string_view fields);

  const std::uint64_t node_;
  std::atomic<std::uint64_t> last_event_ = 0;
  std::vector<Subscription> to_connections_;

  // Who is connected is kept here and not in each connection, so that it costs memory only if a receiver
  // wants connect or disconnect events.
  std::mutex mutex_;
  absl::flat_hash_map<std::uint64_t, std::string> connected_;  // event fields, by connection number
};

}  // namespace fanlight::webhooks
