#pragma once

#include <sys/socket.h>

#include <memory>
#include <string>
#include <vector>

#include "base/result.h"
#include "net/loop.h"

namespace fanlight::net {

struct Endpoint {
  sockaddr_storage address{};
  socklen_t size = 0;
};

// Resolves one host's addresses for one loop. A name is looked up on a separate thread, one look-up at a
// time. The last good result is used during a look-up, and for as long as look-ups fail.
class HostLookup : Pinned {
 public:
  using Endpoints = Result<std::vector<Endpoint>>;

  HostLookup(Loop& loop, std::string host, std::string port);

  // Callbacks that are still waiting are never called.
  ~HostLookup();

  void find(Callback<Endpoints> done);

 private:
  struct WayBack;

  void refresh();
  void settle(Endpoints found);

  Loop& loop_;
  std::string host_;
  std::string port_;
  std::shared_ptr<WayBack> way_back_;
  Endpoints known_;
  Instant stale_at_ = never;  // `never` for an IP address, and while a look-up is under way
  std::vector<Callback<Endpoints>> waiting_;
};

}  // namespace fanlight::net
