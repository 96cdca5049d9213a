#include "live/rule_lane.h"

#include "auth/own_statements.h"
#include "base/log.h"
#include "query/rule_transaction.h"

namespace fanlight {
namespace {

constexpr size_t rule_connections = 4;

void log_refusal(const RuleLane::Job& job, std::string_view cause) {
  log::error("the channel rule `{}` lets nobody in: {}", job.check.queries.back().text, cause);
}

}  // namespace

RuleLane::RuleLane(Loop& loop, const DatabaseConfig& config, SchemaWatch& schemas, Requests& requests)
    : config_{config},
      schemas_{schemas},
      requests_{requests},
      pool_{loop, identity_session_options(config), rule_connections, Pool::Waiting::bounded} {}

void RuleLane::serve(Job job) {
  if (job.check.queries.empty() || is_given(job.grant)) return job.done(job.grant);
  if (!requests_.has_tried())
    return requests_.after_first_try([this, job = std::move(job)]() mutable { serve(std::move(job)); });
  const SchemaPtr schema = requests_.schema();
  if (!schema) return job.done(Grant::unknown);

  const Audience& audience = job.check.queries.back();
  const auto rule = schema->channel_rules.find({audience.text, audience.open});
  // A reload has added the rule, and the catalog has yet to be read for it.
  if (rule == schema->channel_rules.end()) return retry_with_new_schema(std::move(job), schema, "");
  const IdentityPtr identity = job.check.identity;
  if (!rule->second.closed_because.empty() || rule->second.closed_to_roles.contains(identity->role))
    return go_on(std::move(job), Grant::denied);

  auto make_batch = [this, rule, identity, channel = job.check.channel] {
    return RuleTransaction::batch(rule->first, rule->second, *identity, channel, config_);
  };
  pool_.run(identity->uid, std::move(make_batch),
            [this, schema, job = std::move(job)](const BatchResult& result) mutable {
              finish(std::move(job), schema, result);
            });
}

void RuleLane::finish(Job job, const SchemaPtr& used, const BatchResult& result) {
  using enum RuleTransaction::Verdict::Kind;
  auto [kind, cause] = RuleTransaction::verdict(result);
  if (kind == schema_moved) return retry_with_new_schema(std::move(job), used, std::move(cause));
  if (kind == mistake) log_refusal(job, cause);
  go_on(std::move(job), kind == yes ? Grant::for_now : kind == unavailable ? Grant::unknown : Grant::denied);
}

// If no migration explains the failure, `cause` is why the rule refuses. Without one, nothing is decided.
void RuleLane::retry_with_new_schema(Job job, const SchemaPtr& used, std::string cause) {
  if (job.retries_left-- == 0) return go_on(std::move(job), Grant::unknown);
  schemas_.refresh([this, used, job = std::move(job), cause = std::move(cause)]() mutable {
    if (requests_.schema() != used || cause.empty()) return serve(std::move(job));
    log_refusal(job, cause);
    go_on(std::move(job), Grant::denied);
  });
}

void RuleLane::go_on(Job job, Grant grant) {
  if (grant != Grant::denied) job.grant = grant;
  job.check.queries.pop_back();
  serve(std::move(job));
}

}  // namespace fanlight
