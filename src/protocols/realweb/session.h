#pragma once

#include "channels/hub/participant.h"
#include "identity/clients/rate_bucket.h"
#include "net/websocket/websocket.h"
#include "protocols/realweb/wire.h"
#include "protocols/services.h"

namespace fanlight::protocols::realweb {

// One client's socket, from the upgrade on. WebSocket stands last so that is_welcomed_ fits in its padding.
class Session final : identity::Client, public net::WebSocket {
 public:
  Session(net::Connection& connection, const Services& services, identity::ConnectionLimit::Slot slot);

  Instant on_timer(Instant now) override;
  void on_collect() override { participant_.collect(); }
  void on_new_channel_rules() override { participant_.recheck_access(); }
  void on_too_slow() override;
  [[nodiscard]] size_t max_waiting_messages() const override { return config().realweb.send_queue; }

 private:
  [[nodiscard]] size_t max_message_size() const override { return config().hub.max_message_size; }
  void on_text(std::string_view text) override;
  void on_binary(std::string_view bytes) override;
  void on_idle_frame() override;
  void on_end(net::CloseReason reason) override;

  [[nodiscard]] const identity::PrincipalPtr& principal() const override {
    return participant_.shared_principal();
  }
  [[nodiscard]] Summary summary() const override {
    return {slot_.id(), "realweb", participant_.channel_names()};
  }
  void on_changed(identity::PrincipalPtr principal) override {
    participant_.become(std::move(principal), [] {});
  }
  void on_ended(identity::TokenError cause) override;

  void greet(Result<Request> hello);
  void welcome(std::string id, identity::PrincipalPtr principal);
  void serve(Request request);
  void publish(Request request);
  void refresh(Request request);

  // The callback that answers a request about a channel with `frame`, or with the hub's refusal.
  template <class Value>
  channels::HubCallback<Value> answer_with(Request& request,
                                           std::string (*frame)(std::string_view, std::string_view,
                                                                const Value&));

  void send(std::string_view frame) { send_frame(net::Opcode::text, frame); }
  void note(std::string_view code, std::string_view message, const identity::Grounds& grounds = {}) const;
  void refuse(std::string_view id, const Refusal& refusal, const identity::Grounds& grounds = {});

  [[nodiscard]] identity::RateBucket::Verdict charge();
  [[nodiscard]] const config::Config& config() const { return services_.config; }

  bool is_welcomed_ = false;
  const Services& services_;
  identity::ConnectionLimit::Slot slot_;
  channels::Participant participant_;
  identity::RateBucket rate_;
  Instant next_beat_;  // before the welcome, the deadline for the hello
};

}  // namespace fanlight::protocols::realweb
