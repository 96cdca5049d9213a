#include "data/read/rule_lane.h"

#include "base/log.h"
#include "identity/own_statements.h"

namespace fanlight::data {
namespace {

constexpr size_t rule_connections = 4;

void log_refusal(const RuleLane::Job& job, std::string_view cause) {
  log::error("the channel rule `{}` lets nobody in: {}", job.check.queries.back().text, cause);
}

}  // namespace

RuleLane::RuleLane(net::Loop& loop, const config::DatabaseConfig& config, SchemaWatch& schemas,
                   ReadExecutor& executor)
    : config_{config},
      schemas_{schemas},
      executor_{executor},
      pool_{loop, identity::identity_session_options(config), rule_connections,
            postgres::Pool::Waiting::bounded} {}

void RuleLane::serve(Job job) {
  if (job.check.queries.empty() || identity::is_given(job.grant)) return job.done(job.grant);
  if (!executor_.has_tried())
    return executor_.after_first_try([this, job = std::move(job)]() mutable { serve(std::move(job)); });
  const SchemaPtr schema = executor_.schema();
  if (!schema) return job.done(identity::Grant::unknown);

  const config::Audience& audience = job.check.queries.back();
  const auto rule = schema->channel_rules.find({audience.text, audience.open});
  // A reload has added the rule, and the catalog has yet to be read for it.
  if (rule == schema->channel_rules.end()) return retry_with_new_schema(std::move(job), schema, "");
  const identity::IdentityPtr identity = job.check.identity;
  if (!rule->second.closed_because.empty() || rule->second.closed_to_roles.contains(identity->role))
    return go_on(std::move(job), identity::Grant::denied);

  const auto transaction = std::make_shared<RuleTransaction>();
  auto make_batch = [this, transaction, rule, identity, channel = job.check.channel] {
    return transaction->batch(rule->first.first, rule->second, *identity, channel, config_);
  };
  pool_.run(identity->uid, std::move(make_batch),
            [this, schema, transaction, job = std::move(job)](const postgres::BatchResult& result) mutable {
              finish(std::move(job), schema, transaction->verdict(result));
            });
}

void RuleLane::finish(Job job, const SchemaPtr& used, RuleTransaction::Verdict verdict) {
  using enum RuleTransaction::Verdict::Kind;
  auto& [kind, cause] = verdict;
  if (kind == schema_moved) return retry_with_new_schema(std::move(job), used, std::move(cause));
  if (kind == mistake) log_refusal(job, cause);
  go_on(std::move(job), kind == yes           ? identity::Grant::for_now
                        : kind == unavailable ? identity::Grant::unknown
                                              : identity::Grant::denied);
}

// Refreshes the schema and runs the rule again. If the schema has not changed and `cause` is given, the rule
// denies access instead, and `cause` is logged. When the retries run out, the rule's answer is unknown.
void RuleLane::retry_with_new_schema(Job job, const SchemaPtr& used, std::string cause) {
  if (job.retries_left-- == 0) return go_on(std::move(job), identity::Grant::unknown);
  schemas_.refresh([this, used, job = std::move(job), cause = std::move(cause)]() mutable {
    if (executor_.schema() != used || cause.empty()) return serve(std::move(job));
    log_refusal(job, cause);
    go_on(std::move(job), identity::Grant::denied);
  });
}

void RuleLane::go_on(Job job, identity::Grant grant) {
  if (grant != identity::Grant::denied) job.grant = grant;
  job.check.queries.pop_back();
  serve(std::move(job));
}

}  // namespace fanlight::data
