#pragma once

#include <memory>
#include <vector>

#include "config/url.h"
#include "net/proxy/upstream_link.h"
#include "net/sockets/connection_set.h"
#include "net/sockets/dialler.h"

namespace fanlight::net {

// One worker's view of one upstream server: its addresses, and the idle links to it.
class Upstream : Pinned {
 public:
  Upstream(ConnectionSet& connections, config::Url url);

  [[nodiscard]] const config::Url& url() const { return url_; }

  // Takes the most recently used idle link. Returns null if there is none.
  [[nodiscard]] UpstreamLink* take_idle();
  void keep(const std::shared_ptr<UpstreamLink>& link);

  // Opens a new link, which its connection owns.
  Async<Result<UpstreamLink*>> open();

  // Counts a failure and logs it, but logs at most once in a few seconds.
  void report(std::string_view problem);

 private:
  Result<UpstreamLink*> adopt(Descriptor socket, std::unique_ptr<TlsStream> stream);

  ConnectionSet& connections_;
  config::Url url_;
  const TlsContext* tls_;  // null for http
  Dialler dialler_;
  std::vector<std::weak_ptr<UpstreamLink>> idle_;
  Instant next_report_;
};

}  // namespace fanlight::net
