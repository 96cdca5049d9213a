#pragma once

#include "net/websocket/websocket.h"
#include "protocols/rebase/wire.h"
#include "protocols/services.h"

namespace fanlight::protocols::rebase {

// A client's socket as a carrier of frames: the greeting, heartbeats, budgets and output. The parts of a
// Session answer through it.
class Peer : public net::WebSocket {
 public:
  using net::WebSocket::close;
  using net::WebSocket::connection;

  Instant on_timer(Instant now) override;
  void on_too_slow() override;
  [[nodiscard]] size_t max_unread(size_t usual) const override {
    return std::min(usual, config().rebase.max_unread);
  }

  void send(std::string_view frame) { send_frame(net::Opcode::text, frame); }
  void send(std::string_view head, net::ChunkRef shared_tail);
  void refuse(const Frame& frame, Refusal refusal, const identity::Grounds& grounds = {});

  // Records a refusal without sending it, for callers that send it in another form.
  void note(Refusal refusal, const identity::Grounds& grounds = {}) const;

  [[nodiscard]] Capabilities capabilities() const { return capabilities_; }
  [[nodiscard]] const identity::ConnectionLimit::Slot& slot() const { return slot_; }
  [[nodiscard]] const Services& services() const { return services_; }
  [[nodiscard]] const config::Config& config() const { return services_.config; }
  [[nodiscard]] virtual std::vector<std::string> channel_names() const = 0;

 protected:
  Peer(net::Connection& connection, const Services& services, identity::ConnectionLimit::Slot slot,
       std::optional<Capabilities> capabilities);

  [[nodiscard]] virtual std::string_view uid() const = 0;

  // A frame that is well formed and within its budget.
  virtual void on_frame(const Frame& frame) = 0;

 private:
  // What was spent in the current minute.
  struct Budget {
    Instant ends;
    std::uint32_t requests = 0;
    std::uint32_t channel_frames = 0;
  };

  void on_text(std::string_view text) override;
  void on_binary(std::string_view /*bytes*/) override { close(net::binary_not_supported); }
  void on_idle_frame() override { std::ignore = charge(false, 0); }
  void on_end(net::CloseReason reason) override { close(reason); }

  // The failure says which budget is used up.
  [[nodiscard]] Result<void> charge(bool is_for_channel, size_t size);

  Capabilities capabilities_;
  const Services& services_;
  identity::ConnectionLimit::Slot slot_;
  Budget budget_;
  Instant last_beat_ = monotonic_now();
  Instant answer_due_since_;  // when the last ping was sent
};

}  // namespace fanlight::protocols::rebase
