#include "data/write/write_transaction.h"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "base/text.h"
#include "data/read/reader.h"
#include "data/write/rows/write_sql.h"

namespace fanlight::data {
namespace {

constexpr size_t max_stored_answer = 16 * megabyte;

postgres::Statement keyword(const char* sql) { return {sql, {}, true}; }

// Whether a security check has failed, for another reason than a timeout.
bool has_tripped(const postgres::BatchResult& result, postgres::StatementHandle guard) {
  return result.failed_at(guard) && result.error->kind == postgres::DatabaseError::Kind::statement &&
         result.error->sqlstate != "57014" && result.error->sqlstate != "55P03";
}

// Whether a commit that ended with this error may have taken effect. 08007 and 40003 are PostgreSQL's own
// codes for an unknown outcome, as from a foreign table's server.
bool leaves_doubt(const postgres::DatabaseError& error) {
  return error.may_have_run || error.sqlstate == "08007" || error.sqlstate == "40003";
}

bool is_leaky_work(const WriteWork& work) {
  return std::ranges::any_of(work.written, &Source::has_leaky_writes) ||
         std::ranges::any_of(work.read,
                             [](const Source* each) { return !each->reach.leaky_functions.empty(); });
}

}  // namespace

WriteTransaction::WriteTransaction(WriteWork& work, const identity::SqlIdentity& identity,
                                   const WriteRequest& request, Options options, Sender send)
    : work_{work},
      identity_{identity},
      options_{std::move(options)},
      send_{std::move(send)},
      key_{IdempotencyKey::of(identity, request)},
      is_leaky_{is_leaky_work(work)} {}

Async<WriteOutcome> WriteTransaction::run(WriteManner manner) {
  open();
  WriteOutcome answer = co_await work_.run(*this, manner);
  if (answer && key_ && answer->json.size() > max_stored_answer) {
    answer = fail_with(WriteFailure{
        {Fault::bad_request, "RESULT_TOO_LARGE",
         fmt::format("an idempotency key keeps {} bytes of rows; write fewer, or prefer return=minimal",
                     max_stored_answer)}});
  }
  if (!is_open_) co_return answer;
  if (answer) co_return co_await commit(std::move(*answer));
  batch_ = {keyword("rollback")};
  co_await send_(std::move(batch_));
  co_return answer;
}

// The isolation level is the database's default, which the application's own rules may rely on.
void WriteTransaction::open() {
  batch_.add(keyword("begin"));
  if (key_) {
    batch_.add(
        {"select pg_catalog.set_config('statement_timeout', $1, true),"
         " pg_catalog.set_config('lock_timeout', $2, true)",
         {fmt::to_string(options_.timeout.count()), fmt::to_string(options_.lock_timeout.count())},
         true});
    claim_ = batch_.add(key_->claim());
  }
  if (is_leaky_) batch_.append({keyword("discard plans"), keyword("reset all")});
  opening_ = batch_.add(opening_statement());
}

// Security is checked before and after the work's statements, for the reasons that ReadTransaction gives.
Async<Result<postgres::BatchResult, WriteFailure>> WriteTransaction::send(Then then) {
  const bool commits = then == Then::commit && !key_ && !options_.before_commit;
  const bool ends_writes = then != Then::write && !std::exchange(has_run_deferred_, true);
  const postgres::StatementHandle guard = batch_.add(closing_check());
  postgres::StatementHandle tables;
  postgres::StatementHandle id;
  if (ends_writes) {
    // Deferred triggers must run while the identity is in place, and before we ask what was written.
    if (key_ || is_leaky_ || options_.finds_written_tables || options_.before_commit || then == Then::reread)
      batch_.add(keyword("set constraints all immediate"));
    if (options_.finds_written_tables) tables = batch_.add(written_tables_statement());
    if (options_.before_commit)
      id = batch_.add(keyword("select pg_catalog.pg_current_xact_id_if_assigned()"));
  }
  if (commits) add_commit();
  const postgres::StatementHandle claim = std::exchange(claim_, {});
  const postgres::StatementHandle opening = std::exchange(opening_, {});
  postgres::Batch batch = std::exchange(batch_, {});

  postgres::BatchResult result = co_await send_(std::move(batch));
  is_open_ = !result.error && !commits;
  if (result.error) {
    if (commits && leaves_doubt(*result.error)) co_return fail_with(lose_commit());
    if (result.failed_at(claim)) co_return fail_with(explain_claim(*result.error));
    if (has_tripped(result, opening) || has_tripped(result, guard))
      co_return fail_with(WriteFailure{collection_is_changing({}).error, WriteFailure::Remedy::new_schema});
    if (result.error->kind != postgres::DatabaseError::Kind::statement || result.error->sqlstate == "55P03")
      co_return fail_with(work_.describe(*result.error));
    co_return result;
  }
  for (int row = 0; tables && row < result[tables].size(); ++row)
    locked_tables_.push_back(parse_number<postgres::Oid>(result[tables].text(row, 0)).value_or(0));
  if (const auto number = id ? parse_number<std::uint64_t>(result[id].text(0, 0)) : std::nullopt)
    id_ = static_cast<std::uint32_t>(*number);
  if (commits) written_tables_ = locked_tables_;
  co_return result;
}

Async<WriteOutcome> WriteTransaction::commit(WriteAnswer answer) {
  postgres::StatementHandle order_check;
  if (key_) {
    batch_.add(keyword("set local role none"));
    if (auto check = key_->check_order()) order_check = batch_.add(std::move(*check));
    batch_.append(key_->store(answer));
  }
  add_commit();
  if (id_) options_.before_commit(*id_);
  const postgres::BatchResult result = co_await send_(std::move(batch_));
  if (result.failed_at(order_check) && IdempotencyKey::is_refusal(*result.error))
    co_return fail_with(WriteFailure{IdempotencyKey::overtaken()});
  if (result.error)
    co_return fail_with(leaves_doubt(*result.error) ? lose_commit() : work_.describe(*result.error));
  written_tables_ = locked_tables_;
  co_return answer;
}

void WriteTransaction::add_commit() {
  if (is_leaky_) batch_.add(keyword("reset all"));
  batch_.add(keyword("commit"));
}

std::vector<const Source*> WriteTransaction::sources() const {
  std::vector<const Source*> all = work_.written;
  all.insert(all.end(), work_.read.begin(), work_.read.end());
  return all;
}

// Takes on the identity, sets the limits and checks security.
postgres::Statement WriteTransaction::opening_statement() const {
  postgres::Statement opening = identity::assume(identity_);
  opening.parameters.emplace_back(fmt::to_string(options_.timeout.count()));
  const auto limit = [&](std::string_view name) {
    return fmt::format(", pg_catalog.set_config('{}', ${}, true)", name, opening.parameters.size());
  };
  // Should this node stall between batches, its locks must not outlast the limit.
  opening.sql +=
      fmt::format(", pg_catalog.num_nulls({}{}{}{}), {}", row_settings,
                  postgres::and_set_time_zone(options_.time_zone), limit("statement_timeout"),
                  limit("idle_in_transaction_session_timeout"), security_check(sources(), &identity_));
  opening.parameters.emplace_back(fmt::to_string(options_.lock_timeout.count()));
  opening.sql += limit("lock_timeout");
  return opening;
}

// The security check that follows the writes. Their locks keep a migration out from then until the commit.
postgres::Statement WriteTransaction::closing_check() const {
  std::string rules;
  for (const Source* source : work_.written) rules += source->write_rules_guard + " and ";
  return {"select " + security_check(sources(), &identity_, rules + rules_are_current(work_.read)), {}, true};
}

WriteFailure WriteTransaction::explain_claim(const postgres::DatabaseError& error) const {
  if (IdempotencyKey::is_refusal(error)) return {database_unavailable(), WriteFailure::Remedy::recall};
  if (error.sqlstate != "42501" && error.sqlstate != "42P01" && error.sqlstate != "3F000")
    return work_.describe(error);
  return {idempotency_unavailable()};
}

WriteFailure WriteTransaction::lose_commit() {
  written_tables_ = locked_tables_;
  for (const Source* source : options_.finds_written_tables ? work_.written : std::vector<const Source*>{})
    written_tables_.insert(written_tables_.end(), source->stored_in.begin(), source->stored_in.end());
  return {{Fault::outcome_unknown, "WRITE_OUTCOME_UNKNOWN",
           "the database's answer to the commit was lost, so the write may have happened; read the row, or "
           "repeat the request if it had an Idempotency-Key"}};
}

}  // namespace fanlight::data
