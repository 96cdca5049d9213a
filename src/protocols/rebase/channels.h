#pragma once

#include "channels/hub/participant.h"
#include "protocols/rebase/peer.h"

namespace fanlight::protocols::rebase {

// One socket's channels and presence. It lives as long as the socket's session.
class Channels : Pinned {
 public:
  Channels(Peer& peer, identity::PrincipalPtr principal);

  void serve(const Frame& frame);

  // Switches to the socket's new principal, and stays in the channels that it is still allowed.
  void become(identity::PrincipalPtr principal) {
    participant_.become(std::move(principal), [] {});
  }

  [[nodiscard]] std::vector<std::string> names() const { return participant_.channel_names(); }
  void collect() { participant_.collect(); }
  Instant on_timer(Instant now) { return participant_.on_timer(now); }

 private:
  // What is kept of a frame until it is answered.
  struct Asked {
    Frame::Type type;
    channels::ChannelId channel;
    std::string request_id;
  };

  void publish(Asked asked, Json payload);
  void serve_in_turn(const Asked& asked, Json payload);
  void join(const Asked& asked, const channels::Start& start, Task then);
  void track(const Asked& asked, Json payload);
  void send_history(const Asked& asked, Json payload);
  void send_roster(const Asked& asked);

  void refuse(const Asked& asked, channels::HubError error);
  void refuse(const Asked& asked, Refusal refusal, std::string reason = {});
  [[nodiscard]] bool resumes() const { return peer_.capabilities().resume; }

  Peer& peer_;
  channels::Participant participant_;
};

}  // namespace fanlight::protocols::rebase
