#pragma once

#include <string>

#include "base/descriptor.h"
#include "base/ip_address.h"
#include "base/result.h"
#include "net/loop.h"

namespace fanlight::net {

// Lifts the small limit on unsent bytes in the kernel (TCP_NOTSENT_LOWAT) with which an accepted socket
// starts.
void let_kernel_buffer_freely(const Descriptor& socket);

[[nodiscard]] IpAddress peer_address_of(const Descriptor& socket);

// Whether the text is `localhost` or a loopback address, with no brackets or port.
[[nodiscard]] bool is_loopback_host(const std::string& host);

// Accepts TCP connections. When descriptors run out it pauses, and newcomers wait in the kernel's queue.
class Listener final : Watch::Listener, Pinned {
 public:
  using OnAccept = absl::AnyInvocable<void(Descriptor socket, bool from_loopback)>;

  [[nodiscard]] static Result<Descriptor> open(const std::string& host, size_t port);

  Listener(Loop& loop, Descriptor socket, OnAccept on_accept);

  // The listening host and port as a URL has them, with the port that the kernel chose if 0 was asked for.
  [[nodiscard]] std::string address() const;

 private:
  void on_ready(Watch::Events ready) override;

  Descriptor socket_;
  OnAccept on_accept_;
  Watch watch_;
  Timer retry_;
  Instant next_warning_;
};

}  // namespace fanlight::net
