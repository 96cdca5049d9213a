#pragma once

#include <memory>

#include "config/config.h"
#include "data/schema/schema.h"
#include "net/loop.h"

namespace fanlight::data {

// Keeps the Schema current, on a connection of its own. DDL is not captured, so it polls a fingerprint of the
// catalog a few times a second, which also shows whether the database is reachable. It logs why a collection
// closes, with the SQL that fixes it, and when it opens again.
class SchemaWatch : Pinned {
 public:
  struct Callbacks {
    Callback<SchemaPtr> on_schema;  // gets the first schema, and each later one that differs
    // Gets the reason why the database cannot be reached, or an empty string once it can. Called after the
    // first attempt, then on each change. On success it is called after on_schema.
    Callback<std::string> on_outage;
  };

  SchemaWatch(net::Loop& loop, const config::Config& config, Callbacks callbacks);
  ~SchemaWatch();

  // Polls the catalog now, because a read failed in a way that suggests a migration. `done` runs when a poll
  // that began after this call has ended, successfully or not. Concurrent calls share a poll, and polls keep
  // a minimum pause between them.
  void refresh(Task done);

  // Switches to this configuration's collections and channel rules. `done` runs once the former ones are no
  // longer served.
  void reload(config::Config config, Task done);

 private:
  class Poller;
  std::unique_ptr<Poller> poller_;
};

}  // namespace fanlight::data
