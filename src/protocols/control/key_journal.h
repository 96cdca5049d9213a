#pragma once

#include <string>
#include <vector>

#include "channels/hub/hub.h"
#include "cluster/key_ledger.h"

namespace fanlight::protocols {

// Keeps the ledger's entries in the store of retained channels, so that a key lasts through a restart as its
// messages do. Belongs to one worker.
class KeyJournal : Pinned {
 public:
  KeyJournal(channels::Hub& hub, cluster::KeyLedger& ledger) : hub_{hub}, ledger_{ledger} {}

  // Gives the ledger all that was stored before this call, or answers false. Calls share reads.
  void catch_up(Callback<bool> done);

  // The entry is stored no later than what this worker publishes next. `done` runs even if it could not be.
  void append(std::string entry, Task done);

 private:
  void begin_reading();
  void read_page();
  void take(const Result<channels::HistoryPage, channels::HubError>& page);

  channels::Hub& hub_;
  cluster::KeyLedger& ledger_;
  std::vector<Callback<bool>> served_;   // by the read that is running
  std::vector<Callback<bool>> waiting_;  // for the next
};

}  // namespace fanlight::protocols
