#pragma once

#include <memory>
#include <string>
#include <vector>

#include "config/upstream_url.h"
#include "net/proxy/host_lookup.h"
#include "net/proxy/upstream_link.h"
#include "net/sockets/connection_set.h"

namespace fanlight::net {

// One worker's view of one upstream server: its addresses, and the idle links to it.
class Upstream : Pinned {
 public:
  // The link may have closed by the time it is handed over.
  using Opened = Callback<Result<std::weak_ptr<UpstreamLink>>>;

  Upstream(ConnectionSet& connections, config::UpstreamUrl url);

  [[nodiscard]] const config::UpstreamUrl& url() const { return url_; }

  // Takes the most recently used idle link. Returns null if there is none.
  [[nodiscard]] UpstreamLink* take_idle();
  void keep(const std::shared_ptr<UpstreamLink>& link);

  // Starts to open a new link. Dropping the returned handle cancels the attempt.
  [[nodiscard]] std::shared_ptr<void> open(Opened done);

  // Counts a failure and logs it, but logs at most once in a few seconds.
  void report(std::string_view problem);

 private:
  class Dial;

  ConnectionSet& connections_;
  config::UpstreamUrl url_;
  const TlsContext* tls_;  // null for http
  HostLookup lookup_;
  std::vector<std::weak_ptr<UpstreamLink>> idle_;
  Instant next_report_;
};

}  // namespace fanlight::net
