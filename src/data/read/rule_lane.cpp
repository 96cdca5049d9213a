#include "data/read/rule_lane.h"

#include <absl/hash/hash.h>

#include "base/monitoring/log.h"
#include "data/read/rule_transaction.h"
#include "identity/own_statements.h"

namespace fanlight::data {
namespace {

constexpr size_t rule_connections = 4;

identity::Grant refuse_all(const config::Audience& audience, std::string_view cause) {
  log::error("the channel rule `{}` lets nobody in: {}", audience.text, cause);
  return identity::Grant::denied;
}

}  // namespace

RuleLane::RuleLane(net::Loop& loop, const config::DatabaseConfig& config, SchemaWatch& schemas)
    : config_{config},
      schemas_{schemas},
      pool_{loop, identity::identity_session_options(config, postgres::Purpose::rules), rule_connections,
            postgres::Pool::Waiting::bounded},
      locks_{loop} {}

Async<identity::Grant> RuleLane::check(Check check) {
  identity::Grant best = identity::Grant::denied;
  int retries_left = 2;
  for (; !check.queries.empty() && !identity::is_given(best); check.queries.pop_back()) {
    const identity::Grant grant = co_await ask(check.queries.back(), check, retries_left);
    if (grant != identity::Grant::denied) best = grant;
  }
  co_return best;
}

Async<identity::Grant> RuleLane::ask(const config::Audience& audience, const Check& check,
                                     int& retries_left) {
  using enum identity::Grant;
  using Kind = RuleTransaction::Verdict::Kind;
  LockWaits::Ticket ticket{locks_, config_.statement_timeout};
  bool is_locked = false;
  for (SchemaPtr schema = co_await schemas_.current(); schema;) {
    if (std::exchange(is_locked, false)) {
      const bool is_in_time = co_await ticket.wait();
      if (!is_in_time) break;
    }
    // The rule is missing if a reload has added it, and the catalog has yet to be read for it.
    RuleTransaction::Verdict verdict{Kind::schema_moved};
    const auto rule = schema->channel_rules.find({audience.text, audience.open});
    if (rule != schema->channel_rules.end()) {
      const Source& source = rule->second;
      if (!source.closed_because.empty() || source.closed_to_roles.contains(check.identity->role))
        co_return denied;
      auto lease = co_await pool_.lend(ticket.owner(check.identity->owner));
      if (!lease) break;
      is_locked = ticket.must_wait(absl::HashOf(audience.text));
      if (is_locked) continue;
      RuleTransaction transaction;
      const postgres::BatchResult result = co_await lease->run(
          transaction.batch(audience.text, source, *check.identity, check.channel, config_));
      verdict = transaction.verdict(result);
      is_locked = verdict.kind == Kind::locked;
      is_locked ? ticket.note_locked() : ticket.note_passed();
      if (is_locked) continue;
    }
    if (verdict.kind == Kind::yes) co_return for_now;
    if (verdict.kind == Kind::no) co_return denied;
    if (verdict.kind == Kind::mistake) co_return refuse_all(audience, verdict.cause);
    if (verdict.kind == Kind::unavailable || retries_left-- <= 0) break;
    SchemaPtr refreshed = co_await schemas_.refresh();
    if (refreshed == schema && !verdict.cause.empty()) co_return refuse_all(audience, verdict.cause);
    schema = std::move(refreshed);
  }
  co_return unknown;
}

}  // namespace fanlight::data
