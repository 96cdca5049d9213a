#pragma once

#include <deque>
#include <functional>
#include <memory>

#include <absl/container/flat_hash_set.h>

#include "base/descriptor.h"
#include "net/loop.h"
#include "net/tls/tls.h"

namespace fanlight::net {

// One worker's TLS handshakes. A step of one costs as much as hundreds of deliveries, so the steps queue
// up: a worker with nothing to deliver takes one in each turn, and a busy one gives them a quarter of its
// time.
class TlsHandshakes : Pinned {
 public:
  // The stream is null if a client turned out not to speak TLS.
  using Done = Callback<Descriptor, Result<std::unique_ptr<TlsStream>>>;

  TlsHandshakes(Loop& loop, std::function<bool()> is_busy);
  ~TlsHandshakes();

  void start(Descriptor socket, std::unique_ptr<TlsStream> stream, Duration timeout, Done done);

 private:
  class Attempt;

  void enqueue(Attempt& attempt, bool is_urgent);
  void take_turn();

  Loop& loop_;
  std::function<bool()> is_busy_;
  absl::flat_hash_set<std::unique_ptr<Attempt>> attempts_;
  std::deque<Attempt*> ready_;
  Instant::duration credit_{};
  Instant waiting_since_;
};

}  // namespace fanlight::net
