#pragma once

#include <vector>

#include "data/query/query.h"
#include "identity/access/sql_identity.h"

namespace fanlight::data {

// Builds the one kind of transaction in which rows are read for clients, and judges its outcome. Nothing in
// the result may be used unless verdict() is `sound`.
class ReadTransaction {
 public:
  struct Options {
    Duration timeout;            // for each statement
    std::string_view time_zone;  // database.time_zone
    std::string snapshot;        // an exported snapshot to read in; empty for a fresh one
    bool uses_generic_plans = false;
  };

  enum class Verdict : char {
    sound,
    failed,        // the result has an error
    schema_moved,  // row-level security did not bind as the schema says
    locked,        // a migration holds a table
    too_early,     // the snapshot is gone, or is older than a migration
  };

  explicit ReadTransaction(const Options& options);

  // Adds a statement that reads the query's sources as that identity, and returns its handle. The identity
  // must outlive this object, and all identities of a transaction must agree in `role` and `stands_for_all`.
  postgres::StatementHandle read(const identity::SqlIdentity& identity, const Query& query,
                                 postgres::Statement statement);

  // Adds a statement that runs as the login role, and that fails if row-level security would filter its rows.
  // Must not be called after read().
  postgres::StatementHandle look(const Query& query, postgres::Statement statement);

  // Adds a statement that fails the transaction if it has run longer than `age` by then. A long transaction
  // holds locks that a migration may be waiting for.
  void stop_if_older_than(Duration age);

  [[nodiscard]] postgres::Batch finish();
  [[nodiscard]] Verdict verdict(const postgres::BatchResult& result) const;

 private:
  void note(const Source& source);

  postgres::Batch batch_;
  postgres::Statement settings_;
  const identity::SqlIdentity* identity_ = nullptr;
  bool may_have_leftovers_ = true;
  bool has_run_leaky_code_ = false;
  std::vector<const Source*> sources_;
  postgres::StatementHandle snapshot_import_;
  postgres::StatementHandle opening_;
  postgres::StatementHandle guard_;
  postgres::StatementHandle after_commit_;
};

// SQL expressions that apply the settings of every transaction that returns rows, so that the same row always
// has the same text. The last has the database end the connection when we take none of its output for 5 s,
// since statement_timeout does not reach a backend that is blocked in sending, and it would keep its locks.
inline constexpr std::string_view row_settings =
    "pg_catalog.set_config('jit', 'off', true), pg_catalog.set_config('DateStyle', 'ISO', true),"
    " pg_catalog.set_config('bytea_output', 'hex', true),"
    " pg_catalog.set_config('extra_float_digits', '1', true),"
    " pg_catalog.set_config('tcp_user_timeout', '5s', true)";

// A boolean SQL expression that is true if every source's rules_guard is.
[[nodiscard]] std::string rules_are_current(const std::vector<const Source*>& sources);

// An expression that fails the transaction unless `check` is true and row-level security binds the identity
// as the schema says.
[[nodiscard]] std::string security_check(const std::vector<const Source*>& sources,
                                         const identity::SqlIdentity* identity, std::string check = "true");

// The statement, made to share no plan with another role's, and with the size of a plan for that query.
[[nodiscard]] postgres::Statement planned_for(const identity::SqlIdentity& identity, const Query& query,
                                              postgres::Statement statement);

// The collection's source and all others that the query reads.
[[nodiscard]] std::vector<const Source*> sources_of(const Query& query);

}  // namespace fanlight::data
