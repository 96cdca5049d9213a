#pragma once

#include <string>
#include <vector>

#include "channels/hub/hub.h"
#include "cluster/key_ledger.h"

namespace fanlight::protocols {

// Keeps the KeyLedger's entries in the store of retained channels, so that an idempotency key survives a
// restart as its messages do. Belongs to one worker.
class KeyJournal : Pinned {
 public:
  KeyJournal(channels::Hub& hub, cluster::KeyLedger& ledger) : hub_{hub}, ledger_{ledger} {}

  // Loads into the ledger every entry that was stored before this call. Answers false if the store cannot be
  // read. Calls that wait at the same time share one read.
  void catch_up(Callback<bool> done);

  // Stores the entry no later than whatever this worker publishes next. `done` runs even if storing fails.
  void append(std::string entry, Task done);

 private:
  Async<> serve_waiting();
  Async<bool> read_new_entries();

  channels::Hub& hub_;
  cluster::KeyLedger& ledger_;
  std::vector<Callback<bool>> waiting_;  // callers that wait for the next read
  Scope reading_;
};

}  // namespace fanlight::protocols
