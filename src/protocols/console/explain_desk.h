#pragma once

#include <thread>

#include "net/http/http_server.h"
#include "protocols/console/form.h"
#include "protocols/services.h"

namespace fanlight::protocols::console {

// Explains live queries for one worker, one at a time. Each explanation runs on its own short-lived thread,
// so that neither the worker nor the live queries wait while the catalog is read.
class ExplainDesk : Pinned {
 public:
  explicit ExplainDesk(const Services& services) : services_{services} {}

  void serve(const Form& form, const net::HttpReply& reply);

 private:
  const Services& services_;
  bool is_busy_ = false;
  std::jthread thread_;
};

}  // namespace fanlight::protocols::console
