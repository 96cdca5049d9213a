#pragma once

#include <netdb.h>

#include <memory>
#include <vector>

#include "base/result.h"
#include "config/url.h"
#include "net/loop.h"

namespace fanlight::net {

// Opens TCP connections to one host, for one loop. A name is looked up on a separate thread, one look-up at a
// time, and the last good result is used for as long as look-ups fail.
class Dialler : Pinned {
 public:
  // After `address_life` the name is looked up again, and the old addresses serve meanwhile. With a life of
  // zero each connection waits for a look-up, and so follows a failover at once.
  Dialler(Loop& loop, config::Url url, Duration address_life);
  ~Dialler();

  // Tries the host's addresses in turn. It always waits at least once, and must not outlive the dialler.
  Async<Result<Descriptor>> connect(Duration time_per_address);

 private:
  struct Endpoint {
    sockaddr_storage address{};
    socklen_t size = 0;
  };
  using Endpoints = Result<std::vector<Endpoint>>;
  struct WayBack;
  class ConnectWait;

  static Endpoints look_up(const config::Url& url, int flags);
  void find(Callback<Endpoints> done);
  void refresh();
  void settle(Endpoints found);

  Loop& loop_;
  config::Url url_;
  Duration address_life_;
  std::shared_ptr<WayBack> way_back_;
  Endpoints known_ = look_up(url_, AI_NUMERICHOST);
  Instant look_up_began_;
  Instant stale_at_ = known_ ? never : Instant{};  // an IP address is never looked up
  bool is_looking_up_ = false;
  std::vector<Callback<Endpoints>> waiting_;
};

}  // namespace fanlight::net
