#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.h"

struct pg_result;

// What is sent to PostgreSQL and what comes back. All values travel as text.
namespace fanlight::postgres {

using Oid = unsigned int;
using Parameter = std::optional<std::string>;

struct Statement {
  std::string sql;  // one command
  std::vector<Parameter> parameters;
  bool is_frequent = false;  // worth keeping prepared, where the connection can
};

// Sent in one round trip. Without a BEGIN of their own, the statements are one transaction.
using Batch = std::vector<Statement>;

class Rows {
 public:
  explicit Rows(pg_result* result) : result_{result} {}

  [[nodiscard]] int size() const;
  [[nodiscard]] int affected() const;  // by a write, whether or not it returns them
  [[nodiscard]] int columns() const;
  [[nodiscard]] Oid type(int column) const;
  [[nodiscard]] std::optional<std::string_view> value(int row, int column) const;

  // Empty for NULL.
  [[nodiscard]] std::string_view text(int row, int column) const { return value(row, column).value_or(""); }
  [[nodiscard]] bool is_true(int row, int column) const { return text(row, column) == "t"; }

 private:
  struct Clear {
    void operator()(pg_result* result) const;
  };

  std::unique_ptr<pg_result, Clear> result_;
};

struct DatabaseError {
  enum class Kind : char {
    unavailable,  // no connection, or it was lost
    busy,         // no connection became free in time
    too_large,
    statement,
  };

  Kind kind = Kind::unavailable;
  std::string message;  // PostgreSQL's own. Not for clients, and for the log only through loggable().
  std::string sqlstate;
  // What a failed constraint concerns, where PostgreSQL says.
  std::string table, column, constraint;
  bool may_quote_values = false;
  bool may_have_run = false;  // the connection was lost after the batch had been sent
};

struct BatchResult {
  std::vector<Rows> rows;              // one for each statement that succeeded
  std::optional<DatabaseError> error;  // of the next; those after it were skipped
  Instant::duration took{};            // from sending the batch to its last answer
};

// An expression after which the transaction's commit is on disk when it is answered, whatever the default.
inline constexpr std::string_view durable_commit =
    "pg_catalog.set_config('synchronous_commit',"
    " pg_catalog.replace(pg_catalog.current_setting('synchronous_commit'), 'off', 'on'), true)";

[[nodiscard]] std::string quote_identifier(std::string_view name);
[[nodiscard]] std::string quote_literal(std::string_view text);

// A one-dimensional array, as a parameter.
[[nodiscard]] std::string array_parameter(const std::vector<Parameter>& items);

template <class Oids>
[[nodiscard]] std::string oid_array(const Oids& oids) {
  std::vector<Parameter> items;
  items.reserve(oids.size());
  for (const Oid oid : oids) items.emplace_back(std::to_string(oid));
  return array_parameter(items);
}

// Goes at the end of a list of expressions, and sets the zone until the transaction ends. Empty if `zone` is.
[[nodiscard]] std::string and_set_time_zone(std::string_view zone);

}  // namespace fanlight::postgres
