#pragma once

#include <memory>

#include "data/budget.h"
#include "data/read/lock_waits.h"
#include "data/read/shared_reads.h"
#include "data/schema/watch.h"
#include "drivers/postgres/pool.h"

namespace fanlight::data {

// Runs one-off reads, as opposed to live queries.
class ReadExecutor : Pinned {
 public:
  using Outcome = Result<Reading, DataError>;

  struct Job {
    identity::IdentityPtr identity;
    QueryRequest request;
    std::shared_ptr<void> counted;
    std::unique_ptr<QueryRead> prepared;  // may be null, and is used only if its schema is still current
  };

  ReadExecutor(net::Loop& loop, const config::DatabaseConfig& config, SchemaWatch& schemas);

  // Parses the request and writes its SQL, unless it is long or many wait. Workers call this, to spare the
  // data thread.
  [[nodiscard]] Job prepare(identity::IdentityPtr identity, QueryRequest request) const;

  Async<Outcome> read(Job job);

  // Writes share these sessions.
  [[nodiscard]] postgres::Pool& pool() { return pool_; }

 private:
  [[nodiscard]] static Result<void, DataError> prepare(Job& job, const SchemaPtr& schema, bool counts);

  net::Loop& loop_;
  const config::DatabaseConfig& config_;
  SchemaWatch& schemas_;
  postgres::Pool pool_;
  SharedReads shared_{loop_, config_, schemas_, pool_};
  LockWaits locks_{loop_};
  LongRequests long_reads_;
  const std::shared_ptr<void> jobs_ = std::make_shared<char>();  // counts the jobs that were parsed ahead
};

}  // namespace fanlight::data
