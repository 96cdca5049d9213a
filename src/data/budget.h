#pragma once

#include <algorithm>

#include "base/fairness/fair_share.h"
#include "config/config.h"
#include "drivers/postgres/session.h"

namespace fanlight::data {

// How database.pool_size is divided. Each kind of work has its own sessions, so none can starve another.
// Where the database has fewer connections, postgres::Connections shares those out.
struct SessionBudget {
  explicit SessionBudget(size_t pool_size)
      : live_reads{std::max<size_t>(2, pool_size / 4)},
        probes{std::max<size_t>(2, pool_size / 6)},
        requests{std::max(pool_size, live_reads + probes + 2) - live_reads - probes} {}

  size_t live_reads;
  size_t probes;
  size_t requests;
};

// A pool limits how many requests may wait. This limits the total size of the unusually long ones among them.
class LongRequests {
 public:
  // Fails if the owner has no room for a request of this size.
  [[nodiscard]] bool take(FairShare<>::Claim& claim, Owner owner, size_t size) {
    if (size <= 16 * kilobyte) return true;
    if (!bytes_.admits(owner, std::min(size, bytes_.limit() / 2))) return false;
    bytes_.grant(claim, owner, size);
    return true;
  }

 private:
  FairShare<> bytes_{96 * megabyte};
};

// Options for sessions that bypass any connection pooler. Our wait is longer than PostgreSQL's statement
// timeout, so it runs out only if the database has stopped answering.
inline postgres::SessionOptions direct_sessions(const config::DatabaseConfig& config,
                                                postgres::Purpose purpose = postgres::Purpose::requests) {
  return {.url = config.unpooled_url(), .patience = 2 * config.statement_timeout + 5s, .purpose = purpose};
}

inline postgres::SessionOptions request_sessions(const config::DatabaseConfig& config) {
  postgres::SessionOptions options = direct_sessions(config);
  options.keeps_statements = options.url == config.url;
  options.url = config.url;
  return options;
}

}  // namespace fanlight::data
