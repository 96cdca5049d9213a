#pragma once

#include "protocols/realweb/wire.h"
#include "protocols/session/client_session.h"

namespace fanlight::protocols::realweb {

// One client's socket, from the upgrade on. Its heartbeats start with the welcome.
class Session final : public SocketSession {
 public:
  Session(net::Connection& connection, const Services& services, identity::ConnectionLimit::Slot slot);

 private:
  [[nodiscard]] SessionPolicy policy() const override;
  [[nodiscard]] size_t max_waiting_messages() const override { return config().realweb.send_queue; }
  [[nodiscard]] size_t max_message_size() const override { return config().hub.max_message_size; }

  Instant on_timer(Instant now) override;
  void on_text(std::string_view text) override;
  void on_binary(std::string_view bytes) override;
  void on_idle_frame() override { std::ignore = charge_frame(); }
  void on_end(net::CloseReason reason) override;
  void on_ended(identity::TokenError cause) override;
  void on_token_expired() override;
  void on_peer_silent() override { close({4004, "heartbeat_timeout"}); }
  void drop_slow_reader() override { close({4002, "slow_consumer"}); }

  void greet(Result<Request> hello);
  void welcome(std::string request_id, identity::PrincipalPtr user);
  void serve(Request request);
  void publish(Request request);
  void refresh(Request request);

  // The callback that answers a request about a channel with `frame`, or with the hub's refusal.
  template <class Value>
  channels::HubCallback<Value> answer_with(Request& request,
                                           std::string (*frame)(std::string_view, std::string_view,
                                                                const Value&));

  void refuse(std::string_view id, const Refusal& refusal, const identity::Grounds& grounds = {});
  [[nodiscard]] RateVerdict charge_frame() {
    return charge(frames_, config().realweb.messages_per_second, {4008, "rate_limited"});
  }

  RateBucket frames_;
  Instant hello_deadline_;
};

}  // namespace fanlight::protocols::realweb
