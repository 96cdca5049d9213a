#pragma once

#include "data/explain/explanation.h"
#include "data/live/subscriptions/shape.h"
#include "data/read/reader.h"
#include "data/schema/build.h"

namespace fanlight::data {

// Builds one Explanation: reads the catalog, then runs and plans the query as the identity. It changes
// nothing. A refusal has the code that a client would get. It must outlive its batches.
class Explainer : Pinned {
 public:
  using Done = Callback<Result<Explanation, DataError>>;

  Explainer(postgres::DatabaseSession& session, const config::Config& config, identity::IdentityPtr identity,
            QueryRequest request, Done done);

 private:
  struct PlanStatements {
    postgres::StatementHandle secured;
    postgres::StatementHandle storage;
    std::vector<postgres::StatementHandle> plans;
  };

  void on_catalog(Result<CatalogReading, postgres::DatabaseError> reading);
  void add_mends(DataError& error, const Closures& closures) const;
  void read(bool finds_policy_clause);
  void on_read(Instant began, const postgres::BatchResult& result);
  void plan();
  void on_plans(const PlanStatements& asked, const postgres::BatchResult& result);
  void describe_reach();
  void describe_table(const Table& table);

  [[nodiscard]] const Query& query() const { return **shape_->query; }
  [[nodiscard]] ReadTransaction::Options options() const {
    return {config_.database.statement_timeout, config_.database.time_zone};
  }
  [[nodiscard]] const Role& role() const;

  postgres::DatabaseSession& session_;
  const config::Config& config_;
  identity::IdentityPtr identity_;
  std::shared_ptr<const QueryRequest> request_;
  Done done_;

  Catalog catalog_;
  std::optional<Shape> shape_;
  std::optional<QueryRead> read_;
  bool has_policy_clause_ = false;
  std::set<postgres::Oid> secured_;  // the tables whose row-level security binds the identity
  Explanation explanation_;
  CatalogReader reader_;
};

}  // namespace fanlight::data
