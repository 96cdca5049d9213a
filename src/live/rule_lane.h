#pragma once

#include "auth/access.h"
#include "live/requests.h"

namespace fanlight {

// Runs the channel rules' queries, on the database's thread. It has connections of its own, so that a join
// does not wait behind reads.
class RuleLane : Pinned {
 public:
  struct Job {
    RuleQueries::Check check;  // a query leaves it once it is answered
    Callback<Grant> done;
    Grant grant = Grant::denied;
    int retries_left = 2;
  };

  RuleLane(Loop& loop, const DatabaseConfig& config, SchemaWatch& schemas, Requests& requests);

  void serve(Job job);

 private:
  void finish(Job job, const SchemaPtr& used, const BatchResult& result);
  void retry_with_new_schema(Job job, const SchemaPtr& used, std::string cause);
  void go_on(Job job, Grant grant);

  const DatabaseConfig& config_;
  SchemaWatch& schemas_;
  Requests& requests_;
  Pool pool_;
};

}  // namespace fanlight
