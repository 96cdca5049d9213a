#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/callback.h"
#include "base/pinned.h"
#include "base/result.h"
#include "data/catalog/catalog_objects.h"
#include "data/catalog/catalog_sql.h"
#include "drivers/postgres/session.h"

namespace fanlight::data {

struct CatalogRequest {
  std::set<std::string> tables;   // each `name` or `schema.name`, taken literally
  std::set<std::string> roles;    // the login is always asked about too
  std::string time_zone;          // the reading fails if PostgreSQL does not know it
  std::set<std::string> queries;  // SQL whose tables and functions are wanted too
  bool wants_hidden_columns = false;
};

struct CatalogReading {
  Catalog catalog;
  // Run in a transaction of begin_catalog_read(), this returns `fingerprint` until the catalog is out of
  // date.
  postgres::Statement probe;
  std::string fingerprint;
};

// Reads a Catalog once, in one snapshot. Each round trip fetches everything that the objects read so far
// refer to, so the number of trips is the length of the longest chain of policies and functions, plus a few.
class CatalogReader : Pinned {
 public:
  using Outcome = Result<CatalogReading, postgres::DatabaseError>;

  explicit CatalogReader(CatalogRequest request);

  Async<Outcome> read(postgres::DatabaseSession& session);

 private:
  using RowTaker = Callback<const postgres::Rows&, int>;

  void ask(postgres::Statement statement, RowTaker take);
  void ask_for_the_rest();
  void ask_for_tables(const Selection& wanted);
  void ask_for_functions(const Selection& wanted);
  void ask_for_junctions();
  void ask_for_write_rules();
  void ask_for_hidden_columns();
  void ask_for_types();
  void ask_for_roles();
  void assemble();
  void take_policy_texts(const postgres::Rows& rows);

  [[nodiscard]] std::vector<QualifiedName> places_of(const std::string& table) const;
  [[nodiscard]] std::set<std::string> schemas_seen_by(const FunctionEntry& function) const;
  void link_mentions(FunctionEntry& entry, Selection& tables, Selection& functions);

  CatalogRequest request_;
  postgres::Batch batch_;
  std::vector<std::pair<postgres::StatementHandle, RowTaker>> takers_;

  std::vector<std::string> search_path_;
  std::set<std::string> any_search_path_;                    // every schema on any function's search path
  std::set<std::string> user_schemas_;                       // what "$user" can stand for
  std::multimap<std::string, postgres::Oid> unnamed_calls_;  // by the text that a body must contain
  std::map<postgres::Oid, FunctionEntry> functions_;
  std::map<std::string, FunctionEntry> queries_;  // each is scanned like a function's body
  std::map<postgres::Oid, TypeEntry> types_;
  std::map<QualifiedName, postgres::Oid> tables_by_name_;
  std::multimap<QualifiedName, postgres::Oid> functions_by_name_;
  std::set<postgres::Oid> role_ancestors_;
  Watched asked_;
  CatalogReading reading_;
};

}  // namespace fanlight::data
