// The input's first line is `VERB PATH?QUERY`, and the rest is a body. The verb WS takes a Rebase frame.
#include "data/query/query.h"
#include "protocols/session/admission.h"

#include <algorithm>
#include <set>

#include <absl/strings/ascii.h>

#include "base/crypto.h"
#include "base/text.h"
#include "data/query/cursor.h"
#include "data/query/sql/sql.h"
#include "data/write/rows/write_sql.h"
#include "data/write/write_work.h"
#include "fuzz.h"
#include "protocols/rebase/wire.h"
#include "support/sample_schema.h"

namespace fanlight::fuzz {
namespace {

void check_statement(const postgres::Statement& statement) {
  const std::string& sql = statement.sql;
  // We write no capitals and the seeds' values have them, so they show where input has leaked in.
  require(std::ranges::none_of(sql, absl::ascii_isupper) && sql.find_first_of(";\\") == std::string::npos,
          "a client's text reaches SQL only as a parameter", sql);
  require(sql.find("secret") == std::string::npos, "no statement names a hidden column", sql);
  require(std::ranges::count(sql, '(') == std::ranges::count(sql, ')'), "brackets are balanced", sql);
  std::set<size_t> used;
  for (const std::string_view rest : split(sql, '$')) {
    if (const auto number = parse_number<size_t>(rest.substr(0, rest.find(':')))) used.insert(*number);
  }
  require(used.size() == statement.parameters.size() && (used.empty() || *used.rbegin() == used.size()),
          "a statement uses exactly its parameters", sql);
  for (const postgres::Parameter& value : statement.parameters) {
    require(!value || (is_valid_utf8(*value) && value->find('\0') == std::string::npos),
            "a parameter is text that PostgreSQL can hold", value.value_or(""));
  }
}

void check_refusal(const data::DataError& error) {
  require(protocols::http_status(error) < 500 || error.fault == data::Fault::not_supported,
          "bad input is the client's fault");
  require(!error.code.empty() && !error.message.empty(), "a refusal names its cause");
  require_json(protocols::rebase::error_json({error.code, error.message, error.details}));
}

void check_own_cursor(const data::Query& query, data::QueryRequest request) {
  const std::string awkward = "1\"\\'é";
  const auto is_text = [](const data::Operand& operand) {
    return operand.type().kind == data::ColumnType::Kind::text;
  };
  data::Row row;
  for (const data::Field* field : query.collection->key) row.key += (is_text({field}) ? awkward : "1") + '\0';
  for (const data::SortKey& key : query.selection.order) {
    if (!key_part_of(query, key))
      row.extras.append(row.extras.empty() ? "" : ",")
          .append(is_text(key.operand) ? json_string(awkward) : "null");
  }
  row.extras = '[' + row.extras + ']';
  request.parameters.emplace_back("after", data::cursor_at(query, row));
  const auto next = parse_query(data::sample_schema(), request, "");
  require(
      next ? (*next)->selection.order == query.selection.order : next.error().code == "CURSOR_WITH_OFFSET",
      "our own cursor goes on in the same order", next ? "" : next.error().message);
}

void check_read(const data::QueryRequest& request) {
  const auto parsed = parse_query(data::sample_schema(), request, "");
  if (!parsed) return check_refusal(parsed.error());
  const data::Query& query = **parsed;
  if (!query.aggregates.empty()) return check_statement(data::rows_statement(query));
  check_statement(data::count_statement(query));
  if (query.kind == data::Query::Kind::count) return;
  check_statement(data::rows_statement(query));
  if (!query.collection->key.empty() && !query.is_distinct) {
    const std::string key = query.collection->key.size() == 1 ? "1" : std::string{"a\0001", 3};
    check_statement(rows_by_key_statement(query, {key, key}, false));
    check_statement(keys_statement(query, {key}, true));
    if (query.range) check_statement(ranges_statement(query, {key}, {&*query.range}));
  }
  const data::DataError blamed = data::describe_bad_value(
      query, {.kind = postgres::DatabaseError::Kind::statement, .sqlstate = "22P02"});
  require_json(json_string(blamed.message));
  if (query.issues_cursors && request.dialect == data::QueryRequest::Dialect::url)
    check_own_cursor(query, request);
}

void check_write(const data::WriteRequest& request) {
  const auto write = parse_write(data::sample_schema(), request, "");
  if (!write) return check_refusal(write.error());
  for (const data::RowWrite& row : write->rows) check_statement(write_statement(*write, row, true));
  if (data::fits_one_statement(*write)) check_statement(data::bulk_statement(*write, true));
  if (write->kind == data::WriteRequest::Kind::remove && !write->rows.empty())
    check_statement(data::joint_delete_statement(*write));
}

void check_batch(const data::WriteRequest& request) {
  const identity::SqlIdentity writer;
  if (const auto work = parse_work(data::sample_schema(), request, writer); !work)
    check_refusal(work.error());
}

void check_frame(std::string_view text) {
  if (const auto request = protocols::rebase::parse_frame(text).and_then(protocols::rebase::parse_read))
    check_read(*request);
}

void check_url(std::vector<std::string> path, std::string_view query_string, std::string_view cursor) {
  const auto parameters = net::HttpRequest{.query = std::string{query_string}}.parameters();
  if (!parameters) return;
  data::QueryRequest request{.dialect = data::QueryRequest::Dialect::url, .path = std::move(path)};
  for (const auto& [name, value] : *parameters) request.parameters.emplace_back(name, value);
  // Mutations could not get through the encoding.
  if (!cursor.empty()) request.parameters.emplace_back("after", to_base64url(cursor));
  check_read(request);
}

}  // namespace

void query(std::string_view input) {
  if (!is_valid_utf8(input)) return;
  std::string_view target = take_until(input, '\n');
  const std::string_view verb = take_until(target, ' ');
  if (verb == "WS") return check_frame(input);
  const auto segments = split(take_until(target, '?'), '/');
  const std::vector<std::string> path{segments.begin(), segments.end()};
  if (verb == "GET") return check_url(path, target, input);
  if (!Json::parse(input)) return;
  if (verb == "QUERY")
    return check_read(
        {.dialect = data::QueryRequest::Dialect::body, .path = path, .json = std::string{input}});
  using enum data::WriteRequest::Kind;
  if (verb == "BATCH") return check_batch({.kind = batch, .json = std::string{input}});
  check_write({.kind = verb == "POST"    ? create
                       : verb == "PATCH" ? update
                                         : data::WriteRequest::Kind::remove,
               .is_bulk = target == "bulk",
               .upserts = target == "upsert",
               .path = path,
               .json = std::string{input}});
}

}  // namespace fanlight::fuzz
