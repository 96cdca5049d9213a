#pragma once

#include <memory>
#include <string>
#include <vector>

#include "auth/access.h"
#include "capture/installation.h"
#include "live/subscriber.h"

// Live queries. A change is only a reason to look: every row that a subscriber gets was read from PostgreSQL
// as that subscriber. All of it runs on one thread, so that workers never wait and can share reads.
namespace fanlight {

// That thread. Any thread may call it. It must be stopped before the workers' loops are destroyed.
class Database final : public RuleQueries, Pinned {
 public:
  explicit Database(const Config& config);
  ~Database();

  void start();
  void stop();

  // Each `done` runs on the database's thread.
  void read(IdentityPtr identity, QueryRequest request, Callback<PageResult> done);
  void write(IdentityPtr identity, WriteRequest request, Callback<WriteResult> done);

  // Refreshes the live queries on those of these tables that capture does not cover. Call it after the
  // commit. Our own writes come this way, and so may another node's.
  void note_written(std::vector<Oid> tables);

  // The same for all of them, when word of another node's writes may have been lost.
  void note_unknown_writes();

  // Before start(). `tell` gets the tables of each of our own writes that capture may miss, on the database's
  // thread, to pass them to other nodes' note_written().
  void on_own_write(Callback<const std::vector<Oid>&> tell);

  void check_rule(Check check, Loop& caller, Callback<Grant> done) override;

  // Takes the configuration's collections and channel rules. `done` runs on the database's thread, once the
  // catalog has been read for them or that has failed.
  void reload(Config config, Task done);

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

}  // namespace fanlight
