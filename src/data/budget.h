#pragma once

#include <algorithm>

#include "config/config.h"
#include "drivers/postgres/session.h"

namespace fanlight::data {

// How database.pool_size is divided. Each kind of work has its own sessions, so none can starve another.
struct SessionBudget {
  explicit SessionBudget(size_t pool_size)
      : live_reads{std::max<size_t>(2, pool_size / 4)},
        probes{std::max<size_t>(2, pool_size / 6)},
        requests{std::max(pool_size, live_reads + probes + 2) - live_reads - probes} {}

  size_t live_reads;
  size_t probes;
  size_t requests;
};

// Options for sessions that bypass any connection pooler. Our wait is longer than PostgreSQL's statement
// timeout, so it runs out only if the database has stopped answering.
inline postgres::SessionOptions direct_sessions(const config::DatabaseConfig& config) {
  return {.url = config.unpooled_url(), .patience = 2 * config.statement_timeout + 5s};
}

inline postgres::SessionOptions request_sessions(const config::DatabaseConfig& config) {
  postgres::SessionOptions options = direct_sessions(config);
  options.keeps_statements = options.url == config.url;
  options.url = config.url;
  return options;
}

}  // namespace fanlight::data
