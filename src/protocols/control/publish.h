#pragma once

#include "net/http/http_server.h"
#include "protocols/control/key_journal.h"
#include "protocols/control/publication.h"
#include "protocols/services.h"

namespace fanlight::protocols {

// POST /api/publish on one worker.
class PublishEndpoint : Pinned {
 public:
  PublishEndpoint(const Services& services, cluster::KeyLedger& keys) : services_{services}, keys_{keys} {}

  void serve(const net::HttpRequest& request, const net::HttpReply& reply);

 private:
  // A call with an Idempotency-Key.
  struct KeyedCall {
    std::string key;
    std::string body_digest;
    std::shared_ptr<Publication> publication;
    net::HttpReply reply;
    bool is_journaled = false;  // one of its channels is retained

    void refuse(int status, const char* cause) const;
  };

  Async<> serve_once(KeyedCall call);
  Async<cluster::KeyLedger::Decision> claim_key(const KeyedCall& call, Instant deadline);
  void publish_under_key(const KeyedCall& call);

  const Services& services_;
  cluster::KeyLedger& keys_;
  KeyJournal journal_{services_.hub, keys_};
  Scope keyed_calls_;
};

}  // namespace fanlight::protocols
