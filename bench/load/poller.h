#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/pinned.h"
#include "base/time.h"
#include "load/socket.h"
#include "net/tls/tls.h"

namespace fanlight::load {

class Poller;

// A socket that a poller reads. It must not be destroyed during a poll.
class Connection : Pinned {
 public:
  // Set before a load starts, if its server has TLS.
  static inline std::optional<net::TlsContext> default_tls_;

  // With TLS it waits for the handshake.
  Connection(Poller& poller, Descriptor socket,
             const net::TlsContext* tls = default_tls_ ? &*default_tls_ : nullptr);
  virtual ~Connection() = default;

  void send(std::string_view bytes) const;

 protected:
  // Takes one or more whole units from the front and returns their size. At 0 it is called again when
  // there is more.
  virtual size_t consume(std::string_view bytes) = 0;

  virtual void on_closed();

 private:
  friend class Poller;

  Descriptor socket_;
  std::unique_ptr<net::TlsStream> tls_;
  std::string unconsumed_;
};

// Reads all its connections through one buffer, which so stays in the core's cache.
class Poller {
 public:
  // Waking a reader on another core is work for the server, so a load spins unless a database needs its core.
  enum class Idling : char { spin, sleep };

  explicit Poller(Idling idling = Idling::spin);

  // Serves the connections that have input, and says whether any had.
  bool poll();

  // Fails the run, naming what was awaited, if the server falls silent first.
  void poll_until(const std::function<bool()>& done, std::string_view awaited);

  // The time spent so far, up to the last poll, in polls that found nothing.
  [[nodiscard]] Instant::duration idle_time() const { return idle_time_; }

 private:
  friend class Connection;

  void read(Connection& connection);

  Descriptor epoll_;
  int wait_ms_;
  std::vector<char> buffer_;
  Instant::duration idle_time_{};
  Instant idle_since_ = never;
};

}  // namespace fanlight::load
