#include "data/explain/index_advice.h"

#include <algorithm>
#include <span>

#include <fmt/format.h>

#include "base/text.h"
#include "data/explain/scan_conditions.h"
#include "data/read/read_transaction.h"

namespace fanlight::data {
namespace {

// Fewer rows than this are scanned or sorted quickly enough without an index.
constexpr double rows_worth_an_index = 1000;

// A scan that keeps more than this share of a table gains little from an index.
constexpr double selective_share = 0.2;

struct IndexKey {
  std::string column;  // empty for an expression
  bool is_descending = false;
  bool has_nulls_first = false;

  bool operator==(const IndexKey&) const = default;

  [[nodiscard]] IndexKey reversed() const { return {column, !is_descending, !has_nulls_first}; }
  [[nodiscard]] std::string sql() const {
    const std::string_view nulls = has_nulls_first ? " NULLS FIRST" : " NULLS LAST";
    return fmt::format("{}{}{}", postgres::quote_identifier(column), is_descending ? " DESC" : "",
                       has_nulls_first == is_descending ? "" : nulls);
  }
};

using IndexKeys = std::vector<IndexKey>;

// A table, or a partition, as a plan names it.
struct StoredTable {
  const Table* table = nullptr;  // itself, or the one that it is a part of
  double rows = 0;
  std::map<std::string, IndexKeys> indexes;
};

const Table* table_holding(const Catalog& catalog, postgres::Oid oid) {
  if (const auto found = catalog.tables.find(oid); found != catalog.tables.end()) return &found->second;
  const auto parent = std::ranges::find_if(
      catalog.tables, [oid](const auto& entry) { return entry.second.descendants.contains(oid); });
  return parent == catalog.tables.end() ? nullptr : &parent->second;
}

std::map<QualifiedName, StoredTable> read_storage(const Catalog& catalog, const postgres::Rows& rows) {
  std::map<QualifiedName, StoredTable> tables;
  for (int row = 0; row < rows.size(); ++row) {
    const auto text = [&](int column) { return std::string{rows.text(row, column)}; };
    StoredTable& stored = tables[{text(1), text(2)}];
    stored.table = table_holding(catalog, parse_number<postgres::Oid>(text(0)).value_or(0));
    stored.rows = parse_number<double>(text(3)).value_or(0);
    if (rows.value(row, 4))
      stored.indexes[text(4)].push_back({text(5), rows.is_true(row, 6), rows.is_true(row, 7)});
  }
  return tables;
}

// Whether the index begins with these columns, in any order, and then has that order or its reverse.
bool index_serves(const IndexKeys& index, const std::set<std::string>& equal,
                  std::span<const IndexKey> order) {
  if (index.size() < equal.size() + order.size()) return false;
  const auto rest = std::span{index}.subspan(equal.size(), order.size());
  return std::ranges::all_of(std::span{index}.first(equal.size()),
                             [&equal](const IndexKey& key) { return equal.contains(key.column); }) &&
         (std::ranges::equal(rest, order) || std::ranges::equal(rest, order, {}, &IndexKey::reversed));
}

double planned_rows(Json node) { return parse_number<double>(node["Plan Rows"].raw()).value_or(0); }

class IndexAdvisor {
 public:
  IndexAdvisor(const Catalog& catalog, const Query& query, const postgres::Rows& storage)
      : catalog_{catalog}, query_{query}, tables_{read_storage(catalog, storage)} {}

  // The main line of a plan yields the query's own rows; its subplans serve policies and relations.
  void visit(Json node, bool is_main, bool is_sorted) {
    is_sorted |= node["Node Type"].equals("Sort") && planned_rows(node) >= rows_worth_an_index;
    const auto stored = tables_.find(
        {node["Schema"].as_string().value_or(""), node["Relation Name"].as_string().value_or("")});
    if (stored != tables_.end() && stored->second.table != nullptr)
      judge_scan(node, stored->first, stored->second, is_main, is_sorted);
    for (const Json::Member& child : node["Plans"].children()) {
      const bool is_subplan = child.value["Subplan Name"].exists();
      visit(child.value, is_main && !is_subplan, is_sorted && !is_subplan);
    }
  }

  std::set<std::string> advice;

 private:
  void judge_scan(Json scan, const QualifiedName& name, const StoredTable& stored, bool is_main,
                  bool is_sorted) {
    const Table& table = *stored.table;
    const ScanConditions conditions = scan_conditions(catalog_, table, scan);
    const std::set<std::string>& equal = conditions.equal;
    const bool is_own = is_main && table.oid == query_.collection->source->table.oid;
    const IndexKeys order = is_own ? order_after(equal) : IndexKeys{};
    const auto any_index = [&stored](auto is_it) {
      return std::ranges::any_of(stored.indexes, [&](const auto& entry) { return is_it(entry.second); });
    };

    // Ties in the first key are sorted as they come, which is cheap.
    const bool sorts_in_vain = is_sorted && !order.empty() && !any_index([&](const IndexKeys& index) {
                                 return index_serves(index, equal, std::span{order}.first(1));
                               });
    const bool scans_in_vain =
        scan["Node Type"].equals("Seq Scan") && stored.rows >= rows_worth_an_index &&
        planned_rows(scan) <= selective_share * stored.rows && !any_index([&](const IndexKeys& index) {
          return equal.contains(index.front().column) || conditions.listed.contains(index.front().column);
        });

    IndexKeys keys;
    for (const std::string& column : equal) keys.push_back({column});
    if (scans_in_vain && equal.empty() && !conditions.listed.empty())
      return advise(table, name, {{*conditions.listed.begin()}});
    keys.insert(keys.end(), order.begin(), order.end());
    if (sorts_in_vain || (scans_in_vain && !equal.empty())) advise(table, name, keys);
  }

  // The query's sort keys, without the columns in `equal`, up to the first that is not a plain column.
  [[nodiscard]] IndexKeys order_after(const std::set<std::string>& equal) const {
    IndexKeys keys;
    for (const SortKey& key : query_.selection.order) {
      if (!query_.wants_rows || !key.operand.is_whole_field()) break;
      const std::string& column = key.operand.field->column->name;
      if (equal.contains(column)) continue;
      keys.push_back(
          {column, key.is_descending, key.operand.may_be_null() ? key.has_nulls_first : key.is_descending});
    }
    return keys;
  }

  void advise(const Table& table, const QualifiedName& scanned, const IndexKeys& keys) {
    std::vector<std::string> columns;
    std::ranges::transform(keys, std::back_inserter(columns), &IndexKey::sql);
    // A partitioned table hands its index to all partitions, but cannot build it concurrently.
    const bool is_partitioned = table.kind == Table::Kind::partitioned;
    advice.insert(fmt::format("CREATE INDEX {}ON {} ({});", is_partitioned ? "" : "CONCURRENTLY ",
                              (is_partitioned ? table.name : scanned).sql(), fmt::join(columns, ", ")));
  }

  const Catalog& catalog_;
  const Query& query_;
  std::map<QualifiedName, StoredTable> tables_;
};

}  // namespace

postgres::Statement plan_statement(const postgres::Statement& statement) {
  return {"explain (verbose, format json) " + statement.sql, statement.parameters};
}

// A table that was never analysed is taken to have rows of 100 bytes.
postgres::Statement storage_statement(const Query& query) {
  std::set<postgres::Oid> tables;
  for (const Source* source : sources_of(query))
    tables.insert(source->stored_in.begin(), source->stored_in.end());
  return {R"(
    select c.oid, nspname, relname,
      pg_catalog.pg_relation_size(c.oid) * case when reltuples > 0 and relpages > 0
        then reltuples / relpages / pg_catalog.current_setting('block_size')::pg_catalog.int4 else 0.01 end,
      indexrelid, attname, indoption[k] & 1 > 0, indoption[k] & 2 > 0
    from pg_catalog.pg_class c join pg_catalog.pg_namespace n on n.oid = relnamespace
    left join pg_catalog.pg_index on indrelid = c.oid and indisvalid and indpred is null
    left join pg_catalog.generate_series(0, indnkeyatts - 1) k on true
    left join pg_catalog.pg_attribute on attrelid = c.oid and attnum = indkey[k]
    where c.oid = any ($1::pg_catalog.oid[]) order by k)",
          {postgres::oid_array(tables)}};
}

std::vector<std::string> missing_indexes(const Catalog& catalog, const Query& query,
                                         const postgres::Rows& storage, const std::vector<Json>& plans) {
  IndexAdvisor advisor{catalog, query, storage};
  for (const Json plan : plans) advisor.visit((*plan.children()).value["Plan"], true, false);
  return {advisor.advice.begin(), advisor.advice.end()};
}

}  // namespace fanlight::data
