#pragma once

#include "channels/hub/participant.h"
#include "identity/clients/rate_bucket.h"
#include "net/websocket/websocket.h"
#include "protocols/pusher/apps.h"
#include "protocols/pusher/passes.h"
#include "protocols/services.h"

namespace fanlight::protocols::pusher {

// One app as one worker serves it. It outlives the worker's connections.
struct Venue {
  const Services& services;
  App& app;
  std::shared_ptr<Announcer> announcer;
};

// One client's socket, from the upgrade on. It takes over the connection's count in App::connections.
class Session final : identity::Client, Announcer::Watcher, public net::WebSocket {
 public:
  Session(net::Connection& connection, const Venue& venue, identity::ConnectionLimit::Slot slot);
  ~Session() override;

  Instant on_timer(Instant now) override;
  void on_collect() override { participant_.collect(); }
  void on_too_slow() override;
  void on_interrupted() override;
  void on_shutdown() override;

 private:
  struct SignedIn {
    User user;
    identity::PrincipalPtr principal;
  };

  [[nodiscard]] size_t max_message_size() const override;
  void on_text(std::string_view text) override;
  void on_binary(std::string_view /*bytes*/) override { on_end(net::binary_not_supported); }
  void on_idle_frame() override { std::ignore = is_within_rate(); }
  void on_end(net::CloseReason reason) override;

  [[nodiscard]] const identity::PrincipalPtr& principal() const override { return signed_in_->principal; }
  [[nodiscard]] Realm realm() const override { return venue_.app.realm; }
  void on_changed(identity::PrincipalPtr /*principal*/) override {}
  void on_ended(identity::TokenError cause) override;
  void on_watched(const std::string& uid, bool is_online) override;

  void subscribe(Json request);
  void on_subscribed(const channels::ChannelId& channel, const channels::Participant::Subscribed& subscribed);
  void on_not_subscribed(const channels::ChannelId& channel, channels::HubError error);
  void unsubscribe(const std::string& name);
  void sign_in(Json request);
  void start_watching();
  void relay(std::string event, Json frame);
  [[nodiscard]] Result<void> check_client_event(std::string_view event, const std::string& channel,
                                                Json data);

  [[nodiscard]] identity::RateBucket::Verdict charge(identity::RateBucket& bucket, size_t per_second);
  [[nodiscard]] bool try_charge(identity::RateBucket& bucket, size_t per_second);
  [[nodiscard]] bool is_within_rate();
  void send(std::string_view frame) { send_frame(net::Opcode::text, frame); }
  void refuse(std::string_view kind, std::uint16_t code, std::string_view message);
  void deny(const std::string& channel, const Denial& denial);

  [[nodiscard]] std::string_view uid() const { return signed_in_ ? signed_in_->user.id : std::string_view{}; }
  [[nodiscard]] const config::PusherApp& app() const { return venue_.app.config; }
  [[nodiscard]] const config::Config& config() const { return venue_.services.config; }
  [[nodiscard]] channels::ChannelId in_realm(std::string_view name) const {
    return {std::string{name}, realm()};
  }

  const Venue& venue_;
  identity::ConnectionLimit::Slot slot_;
  channels::Participant participant_;
  std::unique_ptr<SignedIn> signed_in_;
  identity::RateBucket frames_;
  identity::RateBucket subscriptions_;
  identity::RateBucket client_events_;
  Instant pinged_at_;
};

}  // namespace fanlight::protocols::pusher
