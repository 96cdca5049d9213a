#pragma once

#include <memory>
#include <optional>

#include "drivers/postgres/connections/wire.h"
#include "drivers/postgres/prepared_statements.h"
#include "drivers/postgres/repertoire.h"

namespace fanlight::postgres {

// What lies between us and PostgreSQL.
enum class Pooling : char {
  unknown,
  none,          // or a proxy that gives each connection a backend of its own
  transactions,  // each transaction may meet another backend, which others use too
};

// The time for which a connection is known to have worked.
struct SignsOfLife {
  Instant first;
  Instant last;
};

// An open connection, with all that must go with it from one user to the next.
struct Connection {
  Wire::Native native;
  Pooling pooling = Pooling::none;
  std::string backend;  // names it in end_backends(); empty behind a pooler
  PreparedStatements statements;
  std::shared_ptr<const Repertoire> repertoire;  // null if parameters are sent as they are
  size_t settings_version = 0;                   // see Connections
  SignsOfLife signs;  // kept by its seat, and up to date only while it changes hands
};

struct DialFailure {
  std::string message;
  bool is_full = false;  // the server takes no more connections
};

// Connects, and finds out what has answered before sending anything that outlives a transaction. A standby
// is refused. `known` is what an earlier connection to the address found.
Async<Result<std::unique_ptr<Connection>, DialFailure>> dial(net::Loop& loop, const Address& address,
                                                             Wire::Mode mode, Pooling known);

// Ends the backends of connections that we have given up, if they are still there.
[[nodiscard]] Statement end_backends(const std::vector<Parameter>& backends);

inline constexpr std::string_view pooler_advice =
    "the database's URL leads through a transaction pooler; set database.direct_url to PostgreSQL's own host "
    "and port, or to a pooler in session mode";

}  // namespace fanlight::postgres
