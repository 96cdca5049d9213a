#pragma once

#include <memory>
#include <string>
#include <vector>

#include "data/capture/install/installation.h"
#include "data/live/subscriptions/subscriber.h"
#include "identity/access/access.h"

// Live queries. A change is only a reason to look: every row that a subscriber gets was read from PostgreSQL
// as that subscriber. All of it runs on one thread, so that workers never wait and can share reads.
namespace fanlight::data {

// That thread. Any thread may call it. It must be stopped before the workers' loops are destroyed.
class DataService final : public identity::RuleQueries, Pinned {
 public:
  explicit DataService(const config::Config& config);
  ~DataService();

  void start();
  void stop();

  // Each `done` runs on the database's thread.
  void read(identity::IdentityPtr identity, QueryRequest request, Callback<PageResult> done);
  void write(identity::IdentityPtr identity, WriteRequest request, Callback<WriteResult> done);

  // Refreshes the live queries on those of these tables that capture does not cover. Call it after the
  // commit. Our own writes come this way, and so may another node's.
  void note_written(std::vector<postgres::Oid> tables);

  // The same for all of them, when word of another node's writes may have been lost.
  void note_unknown_writes();

  // Before start(). `tell` gets the tables of each of our own writes that capture may miss, on the database's
  // thread, to pass them to other nodes' note_written().
  void on_own_write(Callback<const std::vector<postgres::Oid>&> tell);

  void check_rule(Check check, net::Loop& caller, Callback<identity::Grant> done) override;

  // Takes the configuration's collections and channel rules. `done` runs on the database's thread, once the
  // former ones are no longer served.
  void reload(config::Config config, Task done);

  void join(SubscriberPtr subscriber);
  void leave(SubscriberPtr subscriber, Task done);

  // What the live queries cost, as a JSON object.
  void report_costs(Callback<std::string> done);

  [[nodiscard]] bool is_reachable() const;
  [[nodiscard]] Installation installation() const;

 private:
  class Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace fanlight::data
