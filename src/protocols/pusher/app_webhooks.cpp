#include "protocols/pusher/app_webhooks.h"

#include <algorithm>
#include <array>

#include <absl/hash/hash.h>

#include "base/json/json_writer.h"
#include "protocols/pusher/names.h"
#include "protocols/pusher/signatures.h"

namespace fanlight::protocols::pusher {
namespace {

constexpr size_t events_per_batch = 100;

webhooks::WebhookReceiver receiver_of(const config::PusherApp& app) {
  const auto seal = [&app](const webhooks::WebhookBatch& batch) {
    std::string body =
        json_object("time_ms", batch.time.time_since_epoch().count(), "events", raw_json(batch.events));
    std::string signature = "X-Pusher-Signature: " + signature_of(app, body);
    return webhooks::WebhookRequest{std::move(body), {"X-Pusher-Key: " + app.key, std::move(signature)}};
  };
  return {"pusher:" + app.id, app.webhook_url, app.webhook_batching ? events_per_batch : 1, seal};
}

JsonText webhook_event(std::string_view name, std::string_view channel, std::string_view uid = {}) {
  return json_object("name", name, "channel", channel, "user_id", unless_empty(uid));
}

// Two subjects with one hash only wait for each other needlessly.
webhooks::Subject subject_of(std::string_view kind, std::string_view channel, std::string_view detail = {}) {
  return webhooks::Subject{absl::HashOf(kind, channel, detail)};
}

}  // namespace

AppWebhooks::AppWebhooks(const config::PusherApp& app, Realm realm, webhooks::Webhooks& sender)
    : app_{app}, loop_{sender.loop()}, queue_{sender.add_receiver(receiver_of(app))} {
  const auto is_wanted = [this](std::string_view channel, bool of_members) {
    return !is_internal(channel) && (of_members ? wants("member_added") || wants("member_removed")
                                                : wants("channel_occupied") || wants("channel_vacated"));
  };
  sender.listen({realm, is_wanted, std::bind_front(&AppWebhooks::on_occupancy, this)});
  sender.before_finish([this] { counts_.tell_waiting(); });
}

bool AppWebhooks::wants(std::string_view name) const {
  if (!app_.webhook_events.empty()) return std::ranges::count(app_.webhook_events, name) > 0;
  return name != "subscription_count" || app_.subscription_counts;
}

void AppWebhooks::on_occupancy(const webhooks::OccupancyEvent& event) {
  constexpr std::array names{"channel_occupied", "channel_vacated", "member_added", "member_removed"};
  const std::string_view name = names.at(static_cast<size_t>(event.kind));
  if (!wants(name)) return;
  const std::string& channel = event.channel.name;
  report({webhook_event(name, channel, event.uid), subject_of("occupancy", channel)}, event.owner());
}

void AppWebhooks::report_cache_miss(const std::string& channel, channels::Position position) {
  if (!wants("cache_miss")) return;
  const std::lock_guard lock{misses_mutex_};
  if (misses_.is_news(channel, position, loop_.now()))
    report({webhook_event("cache_miss", channel), subject_of("cache_miss", channel)});
}

void AppWebhooks::report_count(const channels::PresenceBoard::Movement& movement) {
  loop_.post([this, channel = movement.channel, count = movement.connections, is_ours = movement.is_ours] {
    is_ours ? counts_.note(channel, count) : counts_.forget(channel);
  });
}

void AppWebhooks::send_count(const channels::ChannelId& channel, size_t count) {
  JsonText event = webhook_event("subscription_count", channel.name);
  event.add("subscription_count", count);
  report({std::move(event), subject_of("subscription_count", channel.name)});
}

std::optional<AppWebhooks::Event> AppWebhooks::describe_client_event(std::string_view channel,
                                                                     const channels::Message& message,
                                                                     std::string_view uid) const {
  if (!wants("client_event")) return std::nullopt;
  const std::string socket_id = socket_id_of(message.origin);
  JsonText event = webhook_event("client_event", channel, uid);
  event.add("event", message.event, "data", raw_json(message.data), "socket_id", socket_id);
  return Event{std::move(event), subject_of(message.event, channel, socket_id)};
}

}  // namespace fanlight::protocols::pusher
