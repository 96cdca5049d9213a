// The input is what PostgreSQL sends: replication messages with 0xff between them, or else the text of a
// value, a policy or a function.
#include <algorithm>

#include "base/json/json_writer.h"
#include "base/text.h"
#include "data/analysis/function_body.h"
#include "data/analysis/node_tree.h"
#include "data/capture/pgoutput.h"
#include "data/explain/scan_conditions.h"
#include "data/query/values/utc_time.h"
#include "data/query/values/values.h"
#include "drivers/postgres/sql_scanner.h"
#include "fuzz.h"
#include "support/sample_schema.h"

namespace fanlight::fuzz {
namespace {

void check_commit(const data::Commit& commit) {
  require(!commit.tables.empty(), "a commit has changes");
  for (const data::TableChange& change : commit.tables) {
    require(change.is_whole == change.rows.empty(), "a change is of rows or of the whole table");
    require(change.table != 30 || change.is_whole, "a table that takes no keys gets none");
  }
}

void check_stream(std::string_view input) {
  static const data::ChangeRoutes routes{{1, {{"id"}, {{10, true}}}},
                                         {2, {{"team", "id"}, {{20, true}, {30, false}}}}};
  data::PgoutputDecoder decoder{routes};
  for (const std::string_view message : split(input, '\xff')) {
    const data::Lsn before = decoder.position();
    const std::vector<char> exact{message.begin(), message.end()};
    const auto outcome = decoder.take({exact.data(), exact.size()});
    require(decoder.position() >= before, "the position never goes back");
    if (outcome.is_malformed) return;
    if (outcome.commit) check_commit(*outcome.commit);
  }
}

void check_values(const data::Table& table, std::string_view text) {
  for (const data::Column& column : table.columns) {
    // These are trusted to hold JSON.
    if (column.type.kind == data::ColumnType::Kind::json || column.type.kind == data::ColumnType::Kind::jsonb)
      continue;
    std::string value;
    append_value(value, column.type, text);
    require_json(value);
  }
  const auto items = split(text, ' ');
  std::string array;
  append_value(array, std::ranges::find(table.columns, "words", &data::Column::name)->type,
               postgres::array_parameter({items.begin(), items.end()}));
  require(array == json_array_of(items), "an array is read as it was written", array);
}

void check_time(std::string_view text) {
  const auto time = data::UtcTime::parse(text);
  // A year may have seven digits, and a zone can move it to the eighth.
  if (!time || std::abs(time->second.year()) >= 9'999'999) return;
  std::string iso;
  time->append_iso(iso);
  for (const std::string& written : {iso, time->for_postgres(true)}) {
    const auto again = data::UtcTime::parse(written);
    require(again && again->second == time->second && again->microsecond == time->microsecond,
            "a time is read as it was written", written);
  }
}

void check_code(const data::Table& table, std::string_view text) {
  for (const std::string& quoted : {postgres::quote_literal(text), postgres::quote_identifier(text)}) {
    if (text.empty() || text.find('\0') != std::string_view::npos) break;
    require(postgres::scan_sql(quoted) == std::vector<std::string_view>{quoted}, "quoted text is one token",
            quoted);
  }
  const std::string scan = json_object("Alias", "notes", "Filter", text);
  for (const std::string& column : data::scan_conditions({}, table, Json::trusted(scan)).equal)
    require(table.has_column(column), "an index is advised on a column", column);
  data::Uses uses;
  data::read_node_tree(text, uses);
  std::ignore = data::read_sql_body(std::string{text}, uses);
  std::ignore = data::read_plpgsql_body(std::string{text}, {.name = {"public", "f"}}, uses);
  std::ignore = data::parse_search_path(text);
}

}  // namespace

void postgres(std::string_view input) {
  if (!is_valid_utf8(input)) return check_stream(input);
  const data::Table& table = data::sample_schema()->collections.at("notes").source->table;
  check_values(table, input);
  check_time(input);
  check_code(table, input);
}

}  // namespace fanlight::fuzz
