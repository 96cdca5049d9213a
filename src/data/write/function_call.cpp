#include "data/write/function_call.h"

#include <algorithm>
#include <map>

#include <absl/hash/hash.h>
#include <fmt/format.h>

#include "base/crypto.h"
#include "base/json/json_writer.h"
#include "data/query/sql/sql_writer.h"
#include "data/query/values/values.h"
#include "data/write/rows/assignments.h"
#include "data/write/write_transaction.h"

namespace fanlight::data::parsing {
namespace {

// A result is decoded on the data thread, inside its transaction.
constexpr size_t max_call_result = 16 * megabyte;

const Callable& callable_for(const Schema& schema, const WriteRequest& request,
                             const identity::SqlIdentity& identity) {
  const auto found = schema.functions.find(request.path.front());
  if (found == schema.functions.end())
    refuse("NOT_FOUND", fmt::format("there is no function {}", shown(request.path.front())),
           Fault::not_found);
  const Callable& callable = found->second;
  if (identity.uid.empty() && !callable.config.visitors)
    refuse("UNAUTHORIZED", "sign in first; the function does not have visitors = true",
           Fault::unauthenticated);
  if (request.is_by_api_key && !callable.config.api_keys)
    refuse("FORBIDDEN", "the function does not have api_keys = true", Fault::forbidden);
  if (callable.config.open && identity.role == "none")
    refuse("FORBIDDEN", "an open function can be called only if database.role names a role",
           Fault::forbidden);
  if (request.if_match) refuse("BAD_REQUEST", "a call cannot have an ETag to match");
  require_open(callable.source, identity.role);
  return callable;
}

class FunctionCall final : public WriteWork {
 public:
  FunctionCall(const SchemaPtr& of, const WriteRequest& request, const identity::SqlIdentity& identity)
      : request_{request},
        callable_{callable_for(*of, request, identity)},
        signature_{callable_.signature},
        fields_{callable_.result_fields(*of, identity.role)} {
    schema = of;
    written = {&callable_.source};
    for (const std::string& name : callable_.collections) {
      read.push_back(schema->collections.at(name).source);
      require_open(*read.back(), identity.role);
    }
    lock_key = absl::HashOf(signature_.function, identity.uid);
    write_statement();
    // Each role has a prepared statement of its own, as planned_for() explains.
    statement_.sql += " -- " + to_hex(identity.role);
  }

  Async<WriteOutcome> run(WriteTransaction& transaction, WriteManner /*manner*/) override {
    const postgres::StatementHandle call = transaction.batch().add(std::move(statement_));
    const auto result = co_await transaction.send(WriteTransaction::Then::check);
    if (!result) co_return fail_with(result.error());
    if (result->error) co_return fail_with(describe(*result->error));
    if (!request_.wants_rows) co_return WriteAnswer{};
    if ((*result)[call].memory_size() <= max_call_result) co_return WriteAnswer{result_json((*result)[call])};
    co_return fail_with(WriteFailure{
        {Fault::bad_request, "RESULT_TOO_LARGE",
         fmt::format("a function may return {} MB, so the call was undone", max_call_result / megabyte)}});
  }

  [[nodiscard]] WriteFailure describe(const postgres::DatabaseError& error) const override {
    return describe_write_failure(error);
  }

 private:
  // Every column has a cast, so that the result can be decoded whatever a migration does meanwhile.
  void write_statement() {
    SqlWriter sql;
    std::vector<std::string> columns;
    columns.reserve(fields_.size() + 1);
    for (const Field& field : fields_) {
      columns.push_back(fmt::format("t0.{}::{}", postgres::quote_identifier(field.column->name),
                                    field.column->type.sql_name));
    }
    if (signature_.result == Signature::Result::row) columns.emplace_back("t0.* is null");
    const std::string arguments = write_arguments(sql);
    sql << fmt::format("select {} from {}({}) as t0{}", fmt::join(columns, ", "), callable_.sql_name,
                       arguments, signature_.result == Signature::Result::value ? " (value)" : "");
    statement_ = sql.finish();
  }

  std::string write_arguments(SqlWriter& sql) const {
    const Json body = Json::trusted(request_.json);
    if (!body.is(Json::Type::object)) refuse("BAD_REQUEST", "the arguments must be a JSON object");
    std::map<std::string, Json> given;
    for (const auto& [key, value] : body.children()) {
      std::string name = *key.as_string();
      if (std::ranges::none_of(signature_.arguments,
                               [&](const auto& each) { return each.column.name == name; }))
        refuse("UNKNOWN_FIELD", fmt::format("{} has no argument {}", callable_.config.name, shown(name)));
      given[std::move(name)] = value;
    }
    std::vector<std::string> arguments;
    for (const Signature::Argument& argument : signature_.arguments) {
      const Field field{argument.column.name, &argument.column};
      const auto value = given.find(field.name);
      if (value == given.end() && !argument.has_default)
        refuse_field("VALIDATION_REQUIRED", field, "is missing");
      if (value == given.end()) continue;
      arguments.push_back(fmt::format("{}{} => {}", argument.is_variadic ? "variadic " : "",
                                      postgres::quote_identifier(field.name),
                                      sql.parameter(plain_assignment(field, Literal::of(value->second)).value,
                                                    argument.column.type.sql_name)));
    }
    return fmt::to_string(fmt::join(arguments, ", "));
  }

  [[nodiscard]] std::string result_json(const postgres::Rows& rows) const {
    if (signature_.result == Signature::Result::nothing) return "null";
    std::string json;
    for (int row = 0; row < rows.size(); ++row) append_result(json += row == 0 ? "" : ",", rows, row);
    return signature_.returns_set ? '[' + json + ']' : json;
  }

  void append_result(std::string& out, const postgres::Rows& rows, int row) const {
    if (signature_.result == Signature::Result::value)
      return append_value(out, fields_.front().column->type, rows.value(row, 0));
    // In FROM, PostgreSQL gives a NULL row as a row of NULLs.
    if (!signature_.returns_set && rows.is_true(row, rows.columns() - 1)) return void(out += "null");
    out += '{';
    for (int column = 0; const Field& field : fields_) {
      append_json_string(out += column == 0 ? "" : ",", field.name);
      append_value(out += ':', field.column->type, rows.value(row, column++));
    }
    out += '}';
  }

  const WriteRequest& request_;
  const Callable& callable_;
  const Signature& signature_;
  std::vector<Field> fields_;
  postgres::Statement statement_;
};

}  // namespace

WriteWorkPtr parse_call(const SchemaPtr& schema, const WriteRequest& request,
                        const identity::SqlIdentity& identity) {
  return std::make_unique<FunctionCall>(schema, request, identity);
}

}  // namespace fanlight::data::parsing
