#include "drivers/postgres/statement.h"

#include <iterator>

#include <libpq-fe.h>

#include "base/text.h"

namespace fanlight::postgres {
namespace {

// Puts the text between two `quote`s, with `escape` (or the character itself) before each special character.
void append_quoted(std::string& out, std::string_view text, char quote, std::string_view specials,
                   char escape = 0) {
  out += quote;
  for (const char byte : text) {
    if (specials.find(byte) != std::string_view::npos) out += escape == 0 ? byte : escape;
    out += byte;
  }
  out += quote;
}

}  // namespace

StatementRange Batch::append(Batch other) {
  const StatementRange range{size(), other.size()};
  statements_.insert(statements_.end(), std::make_move_iterator(other.statements_.begin()),
                     std::make_move_iterator(other.statements_.end()));
  return range;
}

std::optional<size_t> BatchResult::failed_in(StatementRange range) const {
  if (!error || rows.size() < range.first_ || rows.size() >= range.first_ + range.size_) return std::nullopt;
  return rows.size() - range.first_;
}

void Rows::Clear::operator()(pg_result* result) const { PQclear(result); }

int Rows::size() const { return PQntuples(result_.get()); }

int Rows::affected() const { return parse_number<int>(PQcmdTuples(result_.get())).value_or(0); }

size_t Rows::memory_size() const { return PQresultMemorySize(result_.get()); }

int Rows::columns() const { return PQnfields(result_.get()); }

Oid Rows::type(int column) const { return PQftype(result_.get(), column); }

std::optional<std::string_view> Rows::value(int row, int column) const {
  if (PQgetisnull(result_.get(), row, column) != 0) return std::nullopt;
  return std::string_view{PQgetvalue(result_.get(), row, column),
                          static_cast<size_t>(PQgetlength(result_.get(), row, column))};
}

std::string quote_identifier(std::string_view name) {
  std::string quoted;
  append_quoted(quoted, name, '"', "\"");
  return quoted;
}

std::string quote_literal(std::string_view text) {
  // The E form reads the same whatever standard_conforming_strings is.
  std::string quoted = text.find('\\') == std::string_view::npos ? "" : "E";
  append_quoted(quoted, text, '\'', "'\\");
  return quoted;
}

std::string array_parameter(const std::vector<Parameter>& items) {
  std::string array = "{";
  for (const Parameter& item : items) {
    if (array.size() > 1) array += ',';
    if (item) {
      append_quoted(array, *item, '"', "\"\\", '\\');
    } else {
      array += "NULL";
    }
  }
  return array += '}';
}

std::string and_set_time_zone(std::string_view zone) {
  return zone.empty() ? "" : ", pg_catalog.set_config('TimeZone', " + quote_literal(zone) + ", true)";
}

}  // namespace fanlight::postgres
