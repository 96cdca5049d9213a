#pragma once

#include <memory>
#include <string>
#include <vector>

#include "config/upstream_url.h"
#include "net/proxy/host_lookup.h"
#include "net/proxy/upstream_link.h"
#include "net/sockets/connection_set.h"

namespace fanlight::net {

// One server behind a route, as one worker knows it: its addresses, and the links that wait for a request.
class Upstream : Pinned {
 public:
  // The link may have closed by the time it is handed over.
  using Opened = Callback<Result<std::weak_ptr<UpstreamLink>>>;

  Upstream(ConnectionSet& connections, config::UpstreamUrl url);

  [[nodiscard]] const config::UpstreamUrl& url() const { return url_; }

  // The one that was used last, or null.
  [[nodiscard]] UpstreamLink* take_idle();
  void keep(const std::shared_ptr<UpstreamLink>& link);

  // Opens a new link, for as long as the result is held.
  [[nodiscard]] std::shared_ptr<void> open(Opened done);

  // Logs it, but not more than once in a few seconds.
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
