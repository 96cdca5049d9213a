#pragma once

#include <memory>
#include <string>
#include <vector>

#include "data/capture/install/installation.h"
#include "data/live/subscriptions/subscriber.h"
#include "data/read/reader.h"
#include "drivers/postgres/connections/connections.h"
#include "identity/access/access.h"
#include "net/service.h"

// Collections and live queries. A captured change only prompts a read: every row that a subscriber gets was
// read from PostgreSQL as that subscriber. All of this runs on the data thread, so that workers never wait
// and can share reads.
namespace fanlight::data {

// Owns the data thread, which talks to PostgreSQL. Its methods may be called from any thread. It must be
// stopped before the workers' loops are destroyed.
class DataService final : public identity::RuleQueries, Pinned {
 public:
  explicit DataService(const config::Config& config);
  ~DataService();

  void start() { thread_.start(); }
  void stop() { thread_.stop(); }

  // These parse the request on the calling thread, and answer on the caller's loop.
  void read(identity::IdentityPtr identity, QueryRequest request, net::Loop& caller,
            Callback<Result<Reading, DataError>> done);
  void write(identity::IdentityPtr identity, WriteRequest request, CommitWatch watch, net::Loop& caller,
             Callback<WriteResult> done);
  void await_commit(CommitWatch watch, std::optional<std::uint32_t> transaction);

  // Refreshes the live queries that read these tables, except for tables that capture covers. Call it after
  // the write has committed. This node's writes are reported the same way, and another node's may be too.
  void note_written(std::vector<postgres::Oid> tables);

  // Like note_written(), for every table that capture does not cover. Call it when notices of another node's
  // writes may have been lost.
  void note_unknown_writes();

  // Must be called before start(). For each of this node's writes that capture may miss, `tell` is called on
  // the data thread with the tables written, so that it can pass them to other nodes' note_written().
  void on_own_write(Callback<const std::vector<postgres::Oid>&> tell);

  void check_rule(Check check, net::Loop& caller, Callback<identity::Grant> done) override;

  // Switches to the new configuration's collections and channel rules. `done` runs on the data thread, once
  // the former ones are no longer served.
  void reload(config::Config config, Task done);

  void join(SubscriberPtr subscriber);
  void renew(SubscriberPtr subscriber, identity::IdentityPtr identity);
  void leave(SubscriberPtr subscriber, net::Loop& caller, Task done);

  // What the live queries cost, as a JSON object.
  void report_costs(Callback<std::string> done);

  // See Registry::subscribed_query_json().
  void report_subscribed_query(std::string id, std::string uid, Callback<std::string> done);

  [[nodiscard]] bool is_reachable() const;
  [[nodiscard]] Installation installation() const;

 private:
  class Parts;

  std::shared_ptr<postgres::Connections> connections_;
  net::LoopThread thread_;
  std::unique_ptr<net::Service<Parts>> parts_;
};

}  // namespace fanlight::data
