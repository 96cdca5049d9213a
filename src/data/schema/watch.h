#pragma once

#include <memory>

#include "config/config.h"
#include "data/schema/schema.h"
#include "net/loop.h"

namespace fanlight::data {

// Keeps the Schema current, on a connection of its own. DDL is not captured, so it polls a fingerprint of the
// catalog a few times a second. That also tells whether the database is there. It logs why a collection
// closes, with the SQL that mends it, and when it opens again.
class SchemaWatch : Pinned {
 public:
  struct Callbacks {
    Callback<SchemaPtr> on_schema;  // the first, and each that differs
    // Why the database cannot be reached, or empty once it can. After the first attempt, then on each change.
    // On success it follows on_schema.
    Callback<std::string> on_outage;
  };

  SchemaWatch(net::Loop& loop, const config::Config& config, Callbacks callbacks);
  ~SchemaWatch();

  // Looks now, because a read failed as if after a migration. `done` runs when a look that began after this
  // call has ended, well or not. Calls share looks, and looks are paced.
  void refresh(Task done);

  // Goes on with these collections and channel rules. `done` runs once the former ones are no longer served.
  void reload(config::Config config, Task done);

 private:
  class Poller;
  std::unique_ptr<Poller> poller_;
};

}  // namespace fanlight::data
