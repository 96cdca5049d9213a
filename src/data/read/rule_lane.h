#pragma once

#include "data/read/read_executor.h"
#include "data/read/rule_transaction.h"
#include "identity/access/access.h"

namespace fanlight::data {

// Runs the channel rules' queries, on the data thread. It has connections of its own, so that joining a
// channel does not wait behind reads.
class RuleLane : Pinned {
 public:
  struct Job {
    identity::RuleQueries::Check check;  // each query is removed once it is answered
    Callback<identity::Grant> done;
    identity::Grant grant = identity::Grant::denied;
    int retries_left = 2;
  };

  RuleLane(net::Loop& loop, const config::DatabaseConfig& config, SchemaWatch& schemas,
           ReadExecutor& executor);

  void serve(Job job);

 private:
  void finish(Job job, const SchemaPtr& used, RuleTransaction::Verdict verdict);
  void retry_with_new_schema(Job job, const SchemaPtr& used, std::string cause);
  void go_on(Job job, identity::Grant grant);

  const config::DatabaseConfig& config_;
  SchemaWatch& schemas_;
  ReadExecutor& executor_;
  postgres::Pool pool_;
};

}  // namespace fanlight::data
