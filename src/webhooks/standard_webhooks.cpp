#include "webhooks/standard_webhooks.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/crypto.h"
#include "base/json/json_writer.h"
#include "config/webhook_terms.h"

namespace fanlight::webhooks {
namespace {

constexpr size_t max_events_per_request = 500;

// webhook_event_names begins with the names of OccupancyEvent's kinds, in the same order.
std::string_view type_of(OccupancyEvent::Kind kind) {
  return config::webhook_event_names.at(static_cast<size_t>(kind));
}

bool asks_for(const config::WebhookConfig& config, std::string_view type) {
  return config.events.empty() || std::ranges::count(config.events, type) > 0;
}

bool asks_for_channel(const config::WebhookConfig& config, std::string_view channel, bool of_members) {
  using enum OccupancyEvent::Kind;
  return (config.channels.empty() || matches_any(config.channels, channel)) &&
         (asks_for(config, type_of(of_members ? joined : occupied)) ||
          asks_for(config, type_of(of_members ? left : vacated)));
}

WebhookRequest signed_request(const std::string& key, const WebhookBatch& batch) {
  std::string body = json_object("dropped", batch.dropped, "may_have_missed",
                                 batch.dropped > 0 || batch.is_doubted, "events", raw_json(batch.events));
  const auto timestamp = wall_now().time_since_epoch() / 1s;
  const std::string signature = hmac_sha256(key, fmt::format("{}.{}.{}", batch.id, timestamp, body));
  return {std::move(body),
          {"webhook-id: " + batch.id, fmt::format("webhook-timestamp: {}", timestamp),
           "webhook-signature: v1," + to_base64(signature)}};
}

}  // namespace

StandardWebhooks::StandardWebhooks(const std::vector<config::WebhookConfig>& receivers, Webhooks& webhooks,
                                   identity::ConnectionLimit& connection_limit)
    : node_{connection_limit.node()} {
  for (size_t index = 0; index < receivers.size(); ++index)
    add_receiver(receivers[index], fmt::format("webhooks[{}]", index), webhooks);
  if (!to_connections_.empty())
    connection_limit.observe(std::bind_front(&StandardWebhooks::on_released, this));
}

void StandardWebhooks::follow(identity::Clients& clients) {
  if (!to_connections_.empty()) clients.observe(std::bind_front(&StandardWebhooks::on_enrolled, this));
}

void StandardWebhooks::add_receiver(const config::WebhookConfig& config, std::string name,
                                    Webhooks& webhooks) {
  WebhookQueue& queue = webhooks.add_receiver(
      {.name = std::move(name),
       .url = config.url,
       .max_batch = max_events_per_request,
       .seal = std::bind_front(signed_request, config::webhook_key(config.secret).value()),
       .is_told_of_drops = true});
  for (const std::string_view type : {"connect", "disconnect"}) {
    if (asks_for(config, type)) to_connections_.push_back({&queue, type});
  }
  const auto on_event = [this, config, &queue](const OccupancyEvent& event) {
    if (!asks_for(config, type_of(event.kind))) return;
    const JsonText fields = json_object("channel", event.channel.name, "user", unless_empty(event.uid));
    queue.send(make_event(type_of(event.kind), event.time, fields), event.owner());
  };
  webhooks.listen({Realm::shared, std::bind_front(asks_for_channel, config), on_event});
}

// A client enrols again with each new token. If that is another user's, the connection has changed hands.
void StandardWebhooks::on_enrolled(const identity::Client& client) {
  const identity::Client::Summary summary = client.summary();
  if (summary.id == identity::ConnectionId{}) return;
  const identity::Principal& bearer = client.principal()->bearer();
  if (!identity::has_account(bearer)) return on_released(summary.id);
  std::string fields = json_object("user", bearer.uid, "connection", identity::to_text(summary.id),
                                   "protocol", summary.protocol);
  const std::lock_guard lock{mutex_};
  std::string& told = connected_[summary.id.number];
  if (told == fields) return;
  if (!told.empty()) tell_all("disconnect", told);
  told = std::move(fields);
  tell_all("connect", told);
}

void StandardWebhooks::on_released(identity::ConnectionId connection) {
  const std::lock_guard lock{mutex_};
  if (const auto told = connected_.extract(connection.number)) tell_all("disconnect", told.mapped());
}

void StandardWebhooks::tell_all(std::string_view type, std::string_view fields) {
  const std::string event = make_event(type, wall_now(), fields);
  const Owner owner = user_owner(Json::trusted(fields)["user"].as_string().value_or(""));
  for (const Subscription& subscription : to_connections_) {
    if (subscription.type == type) subscription.queue->send(event, owner);
  }
}

std::string StandardWebhooks::make_event(std::string_view type, WallTime time, std::string_view fields) {
  std::string event = json_object("id", fmt::format("{:016x}-{}", node_, ++last_event_), "type", type, "time",
                                  time.time_since_epoch().count());
  event.back() = ',';
  return event += fields.substr(1);
}

}  // namespace fanlight::webhooks
