#include "drivers/postgres/session.h"

#include "drivers/postgres/errors.h"

#include <algorithm>

#include <fmt/core.h>
#include <libpq-fe.h>

#include "base/monitoring/metrics.h"
#include "drivers/postgres/result_limit.h"

namespace fanlight::postgres {
namespace {

constexpr Duration ping_patience = 3s;

// "Cached plan must not change result type", after a migration.
constexpr std::string_view stale_statement_state = "0A000";

const Counter statements_total{"fanlight_database_statements_total", "Statements sent to PostgreSQL."};
const Counter busy_seconds_total{
    "fanlight_database_busy_seconds_total",
    "Time that sessions waited for PostgreSQL's answers, summed over all of them."};

bool has_nul(const Statement& statement) {
  return std::ranges::any_of(statement.parameters, [](const Parameter& each) {
    return each && each->find('\0') != std::string::npos;
  });
}

bool is_listen(const Statement& statement) { return statement.sql.starts_with("listen "); }

// Checks a result's exact size. Link::input_size() stops a large result earlier, but misses some bytes.
bool is_too_large(const pg_result* result) {
  if (PQresultMemorySize(result) <= max_result_size) return false;
  size_t size = 0;
  for (int row = 0; row < PQntuples(result); ++row) {
    for (int column = 0; column < PQnfields(result); ++column) size += PQgetlength(result, row, column);
  }
  return size > max_result_size;
}

void refuse_result(Link& link, BatchResult& result) {
  result.error = {DatabaseError::Kind::too_large,
                  fmt::format("the result is larger than {} MB", max_result_size >> 20)};
  link.fail(result.error->message);
}

}  // namespace

void DatabaseSession::run(Batch batch, Callback<BatchResult> done) {
  loop_.check_thread();
  // libpq would cut a parameter short at a NUL, so that two different values became one. Send a statement
  // that fails instead.
  if (std::ranges::any_of(batch, has_nul)) batch = {{"select pg_catalog.convert_from('\\000', 'UTF8')"}};
  jobs_.push_back({std::move(batch), std::move(done)});
  proceed();
}

Async<BatchResult> DatabaseSession::run(Batch batch) {
  Pending<BatchResult> result;
  run(std::move(batch), result.callback());
  co_return co_await result;
}

void DatabaseSession::connect() {
  is_connecting_ = true;
  proceed();
}

// Where connections change hands, the statements may be on any of them.
void DatabaseSession::forget_statements() {
  if (options_.tenure == Tenure::transaction) return connections_->outdate_statements();
  if (is_open()) link_->connection().statements.outdate();
}

bool DatabaseSession::is_in_transaction() const {
  if (!is_open()) return false;
  if (is_running_ && jobs_.front().batch.empty()) return was_in_transaction_;
  return PQtransactionStatus(link_->native()) == PQTRANS_INTRANS;
}

void DatabaseSession::proceed() {
  if (is_open() && !is_running_ && tie() == Connections::Tie::none && link_->is_outdated())
    fulfil(Connections::Duty::give_back);
  if (link_) return send_next();
  if (jobs_.empty() && !is_connecting_) return;
  link_ = std::make_unique<Link>(
      loop_, connections_, options_.purpose,
      Link::Callbacks{.on_open = [this] { on_open(); },
                      .on_input = [this] { receive(); },
                      .on_failure = [this](const DatabaseError& error) { fail_all(error); },
                      .on_call =
                          [this] {
                            fulfil(link_->seat().duty());
                            proceed();
                          }});
}

// The work that waited goes first, or a connection could pass from hand to hand and do none.
void DatabaseSession::on_open() {
  PQenterPipelineMode(link_->native());
  if (link_->seat().owes_census()) take_census();
  if (std::exchange(is_connecting_, false)) events_.on_connected(std::nullopt);
  if (jobs_.empty()) rest();
  proceed();
}

Connections::Tie DatabaseSession::tie() const {
  using enum Connections::Tie;
  const bool is_kept = is_listening_ || options_.tenure != Tenure::transaction;
  return was_in_transaction_ ? transaction : is_kept ? session : none;
}

void DatabaseSession::rest() { fulfil(link_->seat().rest(tie())); }

void DatabaseSession::fulfil(Connections::Duty duty) {
  switch (duty) {
    case Connections::Duty::none:
      return;
    case Connections::Duty::give_back:
      link_->give_back();
      return drop_link();
    case Connections::Duty::ping:
      return jobs_.push_front({{}, [](const BatchResult&) {}});
    case Connections::Duty::census:
      return take_census();
  }
}

void DatabaseSession::take_census() {
  Batch batch;
  const StatementHandle counts = batch.add(Census::statement());
  if (const auto lost = connections_->take_lost_backends(); !lost.empty()) batch.add(end_backends(lost));
  jobs_.push_front({std::move(batch), [this, counts](const BatchResult& result) {
                      if (result.has_succeeded(counts)) {
                        connections_->note_census(Census::read(result[counts]), loop_.now());
                      } else if (result.error->kind == DatabaseError::Kind::statement) {
                        connections_->note_census(std::nullopt, loop_.now());
                      }
                    }});
}

// The link is destroyed later, since this may be one of its callbacks.
void DatabaseSession::drop_link() {
  ended_links_.push_back(std::move(link_));
  sweeper_.start(0ms);
  is_listening_ = was_in_transaction_ = false;
}

void DatabaseSession::send_next() {
  if (is_running_ || jobs_.empty() || !is_open()) return;
  Connection& connection = link_->connection();
  const Batch& batch = jobs_.front().batch;
  const bool is_between_transactions = !is_in_transaction();
  is_running_ = true;
  sent_at_ = loop_.now();
  link_->seat().work();
  link_->reset_input_size();
  if (connection.pooling == Pooling::transactions && options_.tenure == Tenure::backend) {
    connections_->warn_of_pooler();
    result_.error = {DatabaseError::Kind::statement, std::string{pooler_advice}};
    jobs_.front().batch = {};
  }
  statements_total.add(batch.size());
  bool is_sent = true;
  if (is_between_transactions && !batch.empty() &&
      connection.statements.drop_if_due(connections_->statements_version(), sent_at_)) {
    // These get their own transaction. In the batch's, they would take a snapshot before the batch could set
    // its isolation level.
    for (const char* sql : {"begin", "deallocate all", "discard plans", "commit"}) {
      is_sent = is_sent && send({sql}, Expected::Kind::ignored);
    }
  }
  for (const Statement& statement : batch) is_sent = is_sent && send(statement, Expected::Kind::rows);
  if (!is_sent || PQpipelineSync(link_->native()) == 0) return link_->fail();
  link_->flush();
  link_->expect_input_within(batch.empty() ? ping_patience : options_.patience);
}

bool DatabaseSession::send(const Statement& statement, Expected::Kind answer) {
  const bool is_pooled = link_->connection().pooling == Pooling::transactions;
  if (is_listen(statement) && is_pooled) {
    connections_->warn_of_pooler();
    return send({"select"}, answer);
  }
  is_listening_ |= is_listen(statement);
  pg_conn* connection = link_->native();
  std::vector<const char*> values;
  values.reserve(statement.parameters.size());
  for (const Parameter& each : statement.parameters) values.push_back(each ? each->c_str() : nullptr);
  const auto& repertoire = link_->connection().repertoire;
  std::vector<std::string> fitted(repertoire ? statement.fittings.size() : 0);
  for (size_t place = 0; place < fitted.size(); ++place) {
    if (values.at(place) == nullptr) continue;
    fitted[place] = repertoire->fit(values[place], statement.fittings[place]);
    values[place] = fitted[place].c_str();
  }
  const int count = static_cast<int>(values.size());

  PreparedStatements::Name name;
  if (statement.is_frequent && options_.keeps_statements && !is_pooled)
    name = link_->connection().statements.name_for(statement, sent_at_);
  if (name.text == nullptr) {
    expected_.push_back({answer});
    return PQsendQueryParams(connection, statement.sql.c_str(), count, nullptr, values.data(), nullptr,
                             nullptr, 0) != 0;
  }
  if (name.is_new) {
    expected_.push_back({Expected::Kind::prepared, &statement.sql});
    if (PQsendPrepare(connection, name.text->c_str(), statement.sql.c_str(), count, nullptr) == 0)
      return false;
  }
  expected_.push_back({answer});
  return PQsendQueryPrepared(connection, name.text->c_str(), count, values.data(), nullptr, nullptr, 0) != 0;
}

void DatabaseSession::receive() {
  if (is_running_ && link_->input_size() > max_result_size) return refuse_result(*link_, result_);
  if (is_running_) link_->expect_input_within(options_.patience);
  // A null result separates one statement's from the next one's.
  for (bool was_null = false; is_open() && PQisBusy(link_->native()) == 0 && is_running_;) {
    pg_result* result = PQgetResult(link_->native());
    if (result != nullptr) take(result);
    if (std::exchange(was_null, result == nullptr) && was_null) break;
  }
  while (events_.on_notification && is_open()) {
    const std::unique_ptr<PGnotify, decltype(&PQfreemem)> notification{PQnotifies(link_->native()),
                                                                       PQfreemem};
    if (!notification) break;
    if (notification->be_pid != PQbackendPID(link_->native()))
      events_.on_notification(notification->be_pid, notification->extra);
  }
}

void DatabaseSession::take(pg_result* result) {
  Rows rows{result};
  const ExecStatusType status = PQresultStatus(result);
  if (status == PGRES_PIPELINE_SYNC) return finish_batch();
  if (is_too_large(result)) return refuse_result(*link_, result_);
  const bool has_succeeded = status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK;
  if (!has_succeeded && status != PGRES_PIPELINE_ABORTED) {
    DatabaseError error = error_of(result);
    if (error.kind != DatabaseError::Kind::statement) return link_->fail(loggable(error));
    if (error.sqlstate == stale_statement_state) link_->connection().statements.outdate();
    if (!result_.error) result_.error = std::move(error);
  }
  // An error can also come from the implicit commit, after the last statement.
  if (expected_.empty()) return;
  const Expected expected = expected_.front();
  expected_.pop_front();
  if (expected.kind == Expected::Kind::prepared && !has_succeeded)
    link_->connection().statements.remove(*expected.sql);
  if (expected.kind == Expected::Kind::rows && has_succeeded) result_.rows.push_back(std::move(rows));
}

void DatabaseSession::finish_batch() {
  link_->cancel_expectation();
  is_running_ = false;
  result_.took = loop_.now() - sent_at_;
  busy_seconds_total.add_seconds(result_.took);
  Job job = std::move(jobs_.front());
  jobs_.pop_front();
  was_in_transaction_ = is_in_transaction();
  if (PQtransactionStatus(link_->native()) == PQTRANS_INERROR) {
    jobs_.push_front({{{"rollback"}, {"discard plans"}}, [](const BatchResult&) {}});
  } else {
    rest();
  }
  job.done(std::exchange(result_, {}));
  proceed();
}

void DatabaseSession::fail_all(const DatabaseError& error) {
  drop_link();
  const bool was_running = std::exchange(is_running_, false);
  expected_.clear();
  auto own_error = std::exchange(result_, {}).error;
  if (own_error && own_error->kind != DatabaseError::Kind::too_large) own_error.reset();
  own_error = own_error.value_or(error);
  own_error->may_have_run = was_running;
  for (Job& job : std::exchange(jobs_, {}))
    job.done({.error = std::exchange(own_error, std::nullopt).value_or(error)});
  if (std::exchange(is_connecting_, false)) events_.on_connected(error);
  if (events_.on_lost) events_.on_lost();
}

BatchResult run_and_wait(const std::string& url, Batch batch) {
  net::Loop loop;
  DatabaseSession session{loop, {.url = url, .keeps_statements = false}};
  return loop.run_until(session.run(std::move(batch)));
}

}  // namespace fanlight::postgres
