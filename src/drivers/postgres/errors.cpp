#include "drivers/postgres/errors.h"

#include <algorithm>
#include <array>

#include <fmt/core.h>
#include <libpq-fe.h>

#include "base/text.h"

namespace fanlight::postgres {
namespace {

struct StateClass {
  std::string_view prefix;
  std::string_view meaning;
  bool quotes_only_names = false;  // when PostgreSQL itself reports it
};

// The first entry whose prefix matches the SQLSTATE applies.
constexpr auto state_classes = std::to_array<StateClass>({
    {"08", "a connection failed", true},
    {"0A", "a feature is not supported", true},
    {"21", "a query gave too many rows", true},
    {"22", "a value is not valid"},
    {"23", "a constraint is violated", true},
    {"25", "the transaction's state forbids it", true},
    {"26", "a prepared statement is missing", true},
    {"28", "the sign-in is refused", true},
    {"2B", "other objects depend on it", true},
    {"3D", "the database does not exist", true},
    {"3F", "a schema does not exist", true},
    {"40", "the transaction was rolled back", true},
    {"42501", "a privilege is missing", true},
    {"42601", "a syntax error"},
    {"42", "a name or a type is wrong", true},
    {"53", "the server lacks resources", true},
    {"54", "a limit is exceeded", true},
    {"55", "an object is locked or not ready", true},
    {"57", "the statement or the session was ended", true},
    {"58", "the server's system failed", true},
    {"P0", "a function raised an exception"},
    {"XX", "an internal error"},
    {"", "an error"},
});

const StateClass& state_class_of(std::string_view sqlstate) {
  return *std::ranges::find_if(state_classes,
                               [&](const StateClass& each) { return sqlstate.starts_with(each.prefix); });
}

std::string error_field(const pg_result* result, char code) {
  const char* text = PQresultErrorField(result, code);
  return text == nullptr ? "" : text;
}

bool message_may_quote_values(const pg_result* result) {
  // A function in a procedural language can raise any text under any SQLSTATE. An error raised directly by a
  // DO block is safe, since only we run those.
  const std::string source = error_field(result, PG_DIAG_SOURCE_FILE);
  if (source.starts_with("pl") && !source.starts_with("plan")) {
    const std::string context = error_field(result, PG_DIAG_CONTEXT);
    return context.find("inline_code_block") == std::string::npos || context.find('\n') != std::string::npos;
  }
  // A syntax error with no position in our statement is about a value, such as a tsquery or SQL that a
  // function put together.
  const std::string sqlstate = error_field(result, PG_DIAG_SQLSTATE);
  if (sqlstate == "42601") return error_field(result, PG_DIAG_STATEMENT_POSITION).empty();
  return !state_class_of(sqlstate).quotes_only_names;
}

}  // namespace

DatabaseError error_of(const pg_result* result) {
  const auto field = [result](char code) { return error_field(result, code); };
  const std::string sqlstate = field(PG_DIAG_SQLSTATE);
  // An error without a state is libpq's own, about the connection.
  if (sqlstate.empty()) return {.message = std::string{trim(PQresultErrorMessage(result))}};
  const bool ends_session = field(PG_DIAG_SEVERITY_NONLOCALIZED) != "ERROR";
  return {.kind = ends_session ? DatabaseError::Kind::unavailable : DatabaseError::Kind::statement,
          .message = field(PG_DIAG_MESSAGE_PRIMARY),
          .sqlstate = sqlstate,
          .table = field(PG_DIAG_TABLE_NAME),
          .column = field(PG_DIAG_COLUMN_NAME),
          .constraint = field(PG_DIAG_CONSTRAINT_NAME),
          .may_quote_values = message_may_quote_values(result)};
}

std::string loggable(const DatabaseError& error) {
  if (!error.may_quote_values) return error.message;
  return fmt::format("{} (SQLSTATE {}; PostgreSQL's log has the message)",
                     state_class_of(error.sqlstate).meaning, error.sqlstate);
}

}  // namespace fanlight::postgres
