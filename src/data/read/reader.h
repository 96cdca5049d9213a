#pragma once

#include <optional>

#include "data/analysis/equalities.h"
#include "data/query/page.h"
#include "data/read/read_transaction.h"

namespace fanlight::data {

struct ReadFailure {
  enum class Remedy : char {
    none,
    new_schema,    // a migration may explain it
    new_snapshot,  // nothing is wrong but the moment
    unlocking,     // a migration holds a table, and the client need not know
    patience,      // the database is away or slow
    no_count,      // only the count failed, and the page can do without
    no_clause,     // likewise for the policies' clause
  };

  DataError error;
  Remedy remedy = Remedy::none;
};

struct Reading {
  std::vector<RowPtr> rows;
  std::optional<std::uint64_t> total;
  std::optional<Clause> policy_clause;
};

// One whole read of a query as one identity: the pipeline that requests and subscriptions share.
class QueryRead {
 public:
  struct Extent {
    bool counts = true;
    size_t first_rows = 0;  // if not 0, read these in place of the page
    bool finds_policy_clause = false;
  };

  QueryRead(QueryPtr query, identity::IdentityPtr identity, const ReadTransaction::Options& options,
            Extent extent);

  [[nodiscard]] postgres::Batch batch() { return transaction_.finish(); }
  [[nodiscard]] Result<Reading, ReadFailure> interpret(const postgres::BatchResult& result) const;

 private:
  [[nodiscard]] ReadFailure explain(const postgres::BatchResult& result) const;

  QueryPtr query_;
  identity::IdentityPtr identity_;
  ReadTransaction transaction_;
  size_t first_rows_;
  postgres::StatementHandle clause_;
  postgres::StatementHandle rows_;
  postgres::StatementHandle count_;
};

// Fails if something that the query reads is closed to the identity's role.
[[nodiscard]] Result<void, DataError> check_open_to(const Query& query,
                                                    const identity::SqlIdentity& identity);

[[nodiscard]] DataError database_unavailable();

// Nothing unless the error is that there was no connection, or no free one.
[[nodiscard]] std::optional<DataError> lack_of_connection(const postgres::DatabaseError& error);
[[nodiscard]] ReadFailure collection_is_changing(ReadFailure::Remedy remedy);

}  // namespace fanlight::data
