#pragma once

#include "protocols/rebase/allowance.h"
#include "protocols/rebase/channels.h"
#include "protocols/rebase/reads.h"
#include "protocols/rebase/writes.h"

namespace fanlight::protocols::rebase {

// One client's socket, from the upgrade on. It checks who is asking and hands each frame to the part whose
// job it is.
class Session final : public Peer {
 public:
  Session(net::Connection& connection, const Services& services, UpdateTails& tails,
          identity::ConnectionLimit::Slot slot, std::optional<Capabilities> capabilities, IpAddress address);

  Instant on_timer(Instant now) override;
  // Nothing is lost by leaving messages out here: the timer is about to close the socket.
  void on_collect() override {
    if (!sign_in_.has_expired()) channels_->collect();
  }
  void on_new_channel_rules() override {
    if (channels_) channels_->become(sign_in_.principal());
  }

 private:
  [[nodiscard]] size_t max_message_size() const override;
  [[nodiscard]] std::vector<std::string> channel_names() const override {
    return channels_ ? channels_->names() : std::vector<std::string>{};
  }
  [[nodiscard]] std::string_view uid() const override { return sign_in_.principal()->uid; }
  void on_frame(const Frame& frame) override;
  void serve(const Frame& frame);
  void on_signed_in();

  [[nodiscard]] Reads& reads();

  UpdateTails& tails_;
  SignIn sign_in_{*this, [this] { on_signed_in(); }};
  Allowance allowance_;
  // Each is created when the first frame that needs it arrives.
  std::unique_ptr<Reads> reads_;
  std::unique_ptr<Writes> writes_;
  std::unique_ptr<Channels> channels_;
};

}  // namespace fanlight::protocols::rebase
