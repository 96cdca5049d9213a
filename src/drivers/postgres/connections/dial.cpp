#include "drivers/postgres/connections/dial.h"

#include <array>
#include <map>
#include <mutex>

#include <fmt/core.h>
#include <libpq-fe.h>

namespace fanlight::postgres {
namespace {

constexpr Duration greeting_patience = 5s;
constexpr Duration repertoire_patience = 30s;

// A process id alone may be another backend's later, or on another server.
constexpr std::string_view greeting_sql =
    "select pg_catalog.pg_backend_pid(), pg_catalog.pg_is_in_recovery(), pg_catalog.concat_ws(' ',"
    " pg_catalog.pg_backend_pid(), extract(epoch from pg_catalog.pg_postmaster_start_time()),"
    " extract(epoch from pg_catalog.clock_timestamp()))";

// With these, the server frees the connections of a node that has vanished without a word.
constexpr std::string_view keep_alive_sql =
    "pg_catalog.set_config('tcp_keepalives_idle', '10', false),"
    " pg_catalog.set_config('tcp_keepalives_interval', '2', false),"
    " pg_catalog.set_config('tcp_keepalives_count', '3', false)";

// A new connection that is asked one question at a time, in the simple query protocol, which any pooler and a
// replication connection understand.
class Conversation : Pinned {
 public:
  Conversation(net::Loop& loop, const Address& address, Wire::Mode mode)
      : loop_{loop},
        wire_{loop,
              address,
              mode,
              {.on_open = [this] { resume(); },
               .on_input = [this] { take_answer(); },
               .on_failure =
                   [this](const DatabaseError& error) {
                     failure_ = {error.message, wire_.cause() == Wire::Cause::full};
                     resume();
                   }}} {}

  Async<Result<void, DialFailure>> wait() {
    Pending<> resumed;
    waiter_ = resumed.callback();
    if (!failure_) co_await resumed;
    if (failure_) co_return fail_with(*failure_);
    co_return {};
  }

  Async<Result<Rows, DialFailure>> ask(std::string sql, Duration patience = greeting_patience) {
    if (wire_.is_open() && PQsendQuery(wire_.native(), sql.c_str()) == 0) wire_.fail();
    wire_.flush();
    wire_.expect_input_within(patience);
    const auto answered = co_await wait();
    co_return answered.map([this] { return std::move(answer_); });
  }

  // From now on the answer is that of a question's last command, and has no rows if the login may not run
  // it, or its language is not installed. Any other error still fails the connection.
  void tolerate_refusals() { tolerates_refusals_ = true; }

  [[nodiscard]] Wire& wire() { return wire_; }

 private:
  static bool is_success_or_refusal(pg_result* result) {
    if (PQresultStatus(result) != PGRES_FATAL_ERROR) return true;
    const std::string sqlstate = error_of(result).sqlstate;
    return sqlstate == "42501" || sqlstate == "42704";
  }

  void take_answer() {
    while (waiter_ && wire_.is_open() && PQisBusy(wire_.native()) == 0) {
      pg_result* result = PQgetResult(wire_.native());
      if (result == nullptr) {
        wire_.cancel_expectation();
        return resume();
      }
      answer_ = Rows{result};
      if (tolerates_refusals_ && is_success_or_refusal(result)) continue;
      if (PQresultStatus(result) != PGRES_TUPLES_OK) return wire_.fail(loggable(error_of(result)));
      if (answer_.size() != 1) return wire_.fail("the database's answer is malformed");
    }
  }

  // It is posted, so that the waiter may destroy the wire.
  void resume() {
    if (waiter_) loop_.post(std::exchange(waiter_, nullptr));
  }

  net::Loop& loop_;
  Task waiter_;
  Rows answer_{nullptr};
  bool tolerates_refusals_ = false;
  std::optional<DialFailure> failure_;
  Wire wire_;
};

// Tells a transaction pooler from a proxy that keeps sessions whole. Only behind the first can a connection
// change its backend, or meet that of another open connection. The turns are irregular, so that no rotation
// of the pool's backends fits them.
Async<Result<Pooling, DialFailure>> find_pooling(net::Loop& loop, const Address& address,
                                                 Conversation& first) {
  static constexpr std::array<size_t, 12> turns{0, 1, 1, 0, 0, 0, 1, 0, 1, 1, 1, 0};
  Conversation second{loop, address, Wire::Mode::sql};
  const auto opened = co_await second.wait();
  if (!opened) co_return fail_with(opened.error());
  std::array<std::string, 2> backends;
  for (const size_t turn : turns) {
    Conversation& asked = turn == 0 ? first : second;
    const auto answer = co_await asked.ask("select pg_catalog.pg_backend_pid()");
    if (!answer) co_return fail_with(answer.error());
    const std::string_view backend = answer->text(0, 0);
    if (backends[turn].empty()) backends[turn] = backend;
    if (backend != backends[turn] || backend == backends[1 - turn]) co_return Pooling::transactions;
  }
  co_return Pooling::none;
}

// `connection.pooling` is what was known before, and is brought up to date.
Async<Result<void, DialFailure>> greet(net::Loop& loop, const Address& address, Conversation& conversation,
                                       Connection& connection) {
  // A pooler or a proxy makes up the process id that it announces at the login.
  const std::string announced = std::to_string(PQbackendPID(conversation.wire().native()));
  for (;;) {
    const std::string is_ours =
        connection.pooling == Pooling::none ? "true" : "pg_catalog.pg_backend_pid() = " + announced;
    std::string sql = fmt::format("{}, case when {} then pg_catalog.num_nulls({}) end", greeting_sql, is_ours,
                                  keep_alive_sql);
    const auto facts = co_await conversation.ask(std::move(sql));
    if (!facts) co_return fail_with(facts.error());
    if (facts->is_true(0, 1) && !address.allows_standby)
      co_return fail_with(DialFailure{"the server is a standby, and Fanlight needs the primary"});
    if (facts->value(0, 3)) {
      connection.pooling = Pooling::none;
      // A pooler may give the backend to the application once we have left it.
      if (facts->text(0, 0) == announced) connection.backend = facts->text(0, 2);
      co_return {};
    }
    const auto found = co_await find_pooling(loop, address, conversation);
    if (!found) co_return fail_with(found.error());
    connection.pooling = *found;
    if (*found == Pooling::transactions) co_return {};
  }
}

// The process asks PostgreSQL about each encoding once. With `learnt`, this notes the answer.
std::shared_ptr<const Repertoire> known_repertoire(const std::string& encoding,
                                                   std::shared_ptr<const Repertoire> learnt = nullptr) {
  static std::mutex mutex;
  static std::map<std::string, std::shared_ptr<const Repertoire>> known{
      {"SQL_ASCII", std::make_shared<const Repertoire>()}};
  const std::lock_guard lock{mutex};
  if (learnt) known[encoding] = std::move(learnt);
  return known[encoding];
}

// A login that may not use PL/pgSQL gets no repertoire, and so fails only on characters that do not fit.
Async<Result<void, DialFailure>> find_repertoire(Conversation& conversation, Connection& connection) {
  const char* announced = PQparameterStatus(conversation.wire().native(), "server_encoding");
  const std::string encoding = announced == nullptr ? "UTF8" : announced;
  if (encoding == "UTF8") co_return {};
  connection.repertoire = known_repertoire(encoding);
  if (connection.repertoire) co_return {};
  conversation.tolerate_refusals();
  std::string sql{repertoire_sql};
  const auto characters = co_await conversation.ask(std::move(sql), repertoire_patience);
  if (!characters) co_return fail_with(characters.error());
  if (characters->size() == 1)
    connection.repertoire =
        known_repertoire(encoding, std::make_shared<const Repertoire>(characters->text(0, 0)));
  co_return {};
}

}  // namespace

Async<Result<std::unique_ptr<Connection>, DialFailure>> dial(net::Loop& loop, const Address& address,
                                                             Wire::Mode mode, Pooling known) {
  auto connection = std::make_unique<Connection>();
  connection->pooling = address.names_pooler ? Pooling::transactions : known;
  const auto is_pooled = [&connection] { return connection->pooling == Pooling::transactions; };
  const DialFailure no_replication{std::string{pooler_advice}};
  if (mode == Wire::Mode::replication && is_pooled()) co_return fail_with(no_replication);

  Conversation conversation{loop, address, mode};
  auto outcome = co_await conversation.wait();
  if (outcome && !is_pooled()) outcome = co_await greet(loop, address, conversation, *connection);
  if (outcome && mode == Wire::Mode::sql) outcome = co_await find_repertoire(conversation, *connection);
  if (!outcome) co_return fail_with(outcome.error());
  if (mode == Wire::Mode::replication && is_pooled()) co_return fail_with(no_replication);
  connection->native = conversation.wire().detach();
  co_return std::move(connection);
}

Statement end_backends(const std::vector<Parameter>& backends) {
  return {R"(
  select pg_catalog.pg_terminate_backend(pid)
  from pg_catalog.unnest($1::pg_catalog.text[]) given,
    pg_catalog.string_to_array(given, ' ') part, pg_catalog.pg_stat_activity
  where pid = part[1]::int and extract(epoch from pg_catalog.pg_postmaster_start_time()) = part[2]::numeric
    and extract(epoch from backend_start) <= part[3]::numeric and usename = session_user)",
          {array_parameter(backends)}};
}

}  // namespace fanlight::postgres
