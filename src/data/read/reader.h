#pragma once

#include <optional>

#include "data/query/page.h"
#include "data/read/read_transaction.h"
#include "net/loop.h"

namespace fanlight::data {

struct ReadFailure {
  enum class Remedy : char {
    none,
    new_schema,    // a migration may be the cause: refresh the schema
    new_snapshot,  // the same read may succeed in a newer snapshot
    unlocking,     // a migration has locked a table: retry before telling the client
    patience,      // the database is unreachable or busy
    rest,          // the statement timeout ran out
    no_count,      // only the count failed: read the page without it
    no_anchors,    // only the statement for the identity's anchors failed: read without it
  };

  DataError error;
  Remedy remedy = Remedy::none;
};

// What a read has returned, not yet decoded.
struct Reading {
  [[nodiscard]] size_t row_count() const;

  // A large result is decoded on a helper thread, so that it holds up nothing else on the loop.
  Async<std::vector<RowPtr>> decode(net::Loop& loop);

  QueryPtr query;
  std::optional<postgres::Rows> rows;  // absent if the query wants none
  std::optional<std::uint64_t> total;
  std::optional<postgres::Rows> identity_values;
};

// One full read of a query as one identity. Both one-off requests and live queries use it.
class QueryRead {
 public:
  struct Extent {
    bool counts = true;
    size_t first_rows = 0;          // if not 0, read this many rows from the start instead of the page
    std::string_view identity_sql;  // see QueryRoutes; empty if it is not to be run
  };

  QueryRead(QueryPtr query, identity::IdentityPtr identity, Extent extent);

  [[nodiscard]] const QueryPtr& query() const { return query_; }
  [[nodiscard]] const identity::SqlIdentity& identity() const { return *identity_; }
  [[nodiscard]] size_t sql_hash() const { return sql_hash_; }  // the parameters play no part

  // The other three are about the last transaction to which the read was added. interpret() moves the read's
  // own rows out of the result.
  void add_to(ReadTransaction& transaction);
  [[nodiscard]] bool has_run_in(const postgres::BatchResult& result) const;
  [[nodiscard]] bool has_failed_in(const postgres::BatchResult& result) const;
  [[nodiscard]] Result<Reading, ReadFailure> interpret(const ReadTransaction& transaction,
                                                       postgres::BatchResult& result) const;

 private:
  struct Part {
    std::optional<postgres::Statement> statement;
    postgres::StatementHandle handle;
  };

  [[nodiscard]] ReadFailure explain(const postgres::BatchResult& result) const;

  QueryPtr query_;
  identity::IdentityPtr identity_;
  size_t first_rows_;
  size_t sql_hash_ = 0;
  Part rows_, count_, identity_values_;
};

// Parses the request for the identity's role, and applies check_open_to().
[[nodiscard]] Result<QueryPtr, DataError> parse_query_as(const identity::SqlIdentity& identity,
                                                         const SchemaPtr& schema,
                                                         const QueryRequest& request);

// Fails if something that the query reads is closed to the identity's role.
[[nodiscard]] Result<void, DataError> check_open_to(const Query& query,
                                                    const identity::SqlIdentity& identity);

[[nodiscard]] inline bool has_timed_out(const postgres::BatchResult& result) {
  return result.error && result.error->sqlstate == "57014";
}

[[nodiscard]] DataError database_unavailable();

// The client's error if the database was unreachable or no connection was free; nullopt for any other error.
[[nodiscard]] std::optional<DataError> lack_of_connection(const postgres::DatabaseError& error);
[[nodiscard]] ReadFailure collection_is_changing(ReadFailure::Remedy remedy);

}  // namespace fanlight::data
