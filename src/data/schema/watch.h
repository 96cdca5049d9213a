#pragma once

#include <mutex>

#include "data/catalog/catalog_reader.h"
#include "data/schema/build.h"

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

  // The schema to serve from, or null while the database cannot be reached. It waits until the first attempt
  // to reach the database has ended.
  Async<SchemaPtr> current();

  // What current() would give now. Any thread may call this.
  [[nodiscard]] SchemaPtr newest() const;

  // Polls the catalog now, because a read failed in a way that suggests a migration, and then gives
  // current(). Concurrent calls share a poll that begins after them, and polls keep a minimum pause between
  // them.
  Async<SchemaPtr> refresh();

  // Switches to this configuration's collections and channel rules. `done` runs once the former ones are no
  // longer served.
  void reload(config::Config config, Task done);

 private:
  void look_soon();
  Async<> look();
  Async<Result<void, postgres::DatabaseError>> update_schema();
  void adopt(CatalogReading reading);
  void store_hidden_but(const std::set<postgres::HiddenColumn>& stored);
  void note_failure(const postgres::DatabaseError& error);
  void report_outage(const std::string& cause);

  net::Loop& loop_;
  config::Config config_;
  std::optional<config::Config> next_config_;
  Callbacks callbacks_;
  postgres::DatabaseSession session_;
  net::Timer timer_{loop_, [this] { looking_.spawn(look()); }};

  Instant last_look_end_;
  int failed_looks_ = 0;
  std::vector<Task> before_first_try_;
  std::vector<Task> refreshing_;  // they wait for the next poll
  std::vector<Task> reloading_;
  std::optional<postgres::Statement> probe_;
  std::string fingerprint_;
  std::set<postgres::HiddenColumn> ever_hidden_;

  // What was last reported.
  BuiltSchema reported_;
  std::optional<std::string> outage_;
  mutable std::mutex served_mutex_;
  SchemaPtr served_;

  Scope looking_;
};

}  // namespace fanlight::data
