#pragma once

#include <vector>

#include "net/http/http_server.h"
#include "protocols/control/key_journal.h"
#include "protocols/control/publication.h"
#include "protocols/services.h"

namespace fanlight::protocols {

// POST /api/publish on one worker.
class PublishEndpoint : Pinned {
 public:
  PublishEndpoint(const Services& services, cluster::KeyLedger& keys);

  void serve(const net::HttpRequest& request, const net::HttpReply& reply);

 private:
  // A call with an Idempotency-Key.
  struct KeyedCall {
    std::string key;
    std::string body_digest;
    std::shared_ptr<Publication> publication;
    net::HttpReply reply;
    Instant deadline;
    bool is_journaled = false;  // one of its channels is retained
  };

  void claim_after_journal(KeyedCall call);
  void claim(KeyedCall call);
  void on_decided(KeyedCall call, const cluster::KeyLedger::Decision& decision);
  void publish_under_key(const KeyedCall& call);

  const Services& services_;
  cluster::KeyLedger& keys_;
  KeyJournal journal_{services_.hub, keys_};
  std::vector<KeyedCall> waiting_;  // calls that wait for another call with the same key to end
  net::Timer retry_timer_;
};

}  // namespace fanlight::protocols
