#include "data/live/patch/matcher.h"

#include <algorithm>

#include "base/text.h"
#include "data/live/steps.h"
#include "data/query/sql/sql.h"

namespace fanlight::data {
namespace {

constexpr size_t max_keys_to_look_up = 4096;

// Beyond this, probing a query costs about as much as reading it.
constexpr size_t max_candidates = 64;

std::optional<std::string_view> term_value(const RowTerms& row, const std::string& column) {
  const auto found = std::ranges::find(row, column, &Term::first);
  return found == row.end() ? std::nullopt : std::optional<std::string_view>{found->second};
}

// All queries in one index have the same table and key, so any of them can stand for the rest.
const QueryPtr& any_query(const RouteIndex& index) { return *(*index.all().begin())->shape->query; }

// A read costs about as much as looking up a hundred keys, and one more for every twenty rows that it counts.
bool is_reading_cheaper(const RouteIndex& index, size_t keys) {
  size_t cost = 0;
  return std::ranges::all_of(index.all(), [&](const LiveQuery* query) {
    cost += 100 + (query->page ? query->page->total.value_or(0) / 20 : 0);
    return cost < keys;
  });
}

RowTerms key_terms(const std::vector<std::string>& columns, std::string_view key) {
  RowTerms terms;
  for (const std::string_view part : split(key, '\0')) {
    if (terms.size() < columns.size()) terms.emplace_back(columns[terms.size()], part);
  }
  return terms;
}

}  // namespace

Matcher::Matcher(postgres::Oid table, TableDelta delta) : table_{table}, delta_{std::move(delta)} {
  delta_.is_whole |= delta_.keys.size() > max_keys_to_look_up;
}

void Matcher::add_looks(std::vector<Probe>& looks, const RouteIndex& index, const CurrentSnapshot& before,
                        const CurrentSnapshot& after) {
  const QueryPtr& query = any_query(index);
  delta_.is_whole |= is_reading_cheaper(index, delta_.keys.size());
  if (delta_.is_whole || !query->collection->source->login_sees_all) return;
  columns_ = index.columns();
  look(looks, query, before, &TableDelta::Existence::before, before_);
  look(looks, query, after, &TableDelta::Existence::after, after_);
}

void Matcher::look(std::vector<Probe>& looks, const QueryPtr& query, const CurrentSnapshot& moment,
                   bool TableDelta::Existence::* exists, Versions& versions) {
  KeyList keys;
  for (const auto& [key, existence] : delta_.keys) {
    if (existence.*exists) keys.push_back(key);
  }
  if (keys.empty() || columns_.empty() || moment.snapshot.empty()) return;
  looks.push_back({.query = query,
                   .snapshot = moment.snapshot,
                   .statement = std::make_shared<const postgres::Statement>(
                       columns_statement(*query, keys, columns_, max_term_length)),
                   .take = [this, query, &versions](const postgres::Rows& rows) {
                     versions.is_known = true;
                     for (int row = 0; row < rows.size(); ++row) {
                       RowTerms& terms = versions.by_key[key_at(*query, rows, row)];
                       int place = static_cast<int>(query->collection->key.size());
                       for (const std::string& column : columns_) {
                         if (const auto value = rows.value(row, place++)) terms.emplace_back(column, *value);
                       }
                     }
                   }});
}

// A change cannot affect the query if the row was outside its window and none of the columns that decide the
// row's place in the result has changed.
bool Matcher::stays_outside(const LiveQuery& query, const std::string& key) const {
  const auto before = before_.by_key.find(key);
  const auto after = after_.by_key.find(key);
  if (before == before_.by_key.end() || after == after_.by_key.end()) return false;
  if (!query.shape->deciding || !query.window || query.progress.is_reading()) return false;
  const auto is_unchanged = [&](const std::string& column) {
    const auto value = term_value(before->second, column);
    return std::ranges::count(columns_, column) > 0 && value == term_value(after->second, column) &&
           value.value_or("").size() < max_term_length;
  };
  return std::ranges::all_of(*query.shape->deciding, is_unchanged) &&
         std::ranges::count(query.window->rows, key, &Row::key) == 0;
}

std::vector<AffectedQuery> Matcher::affected_queries(const RouteIndex& index) const {
  const std::vector<std::string>& key_columns = any_query(index)->collection->source->table.primary_key;
  absl::flat_hash_map<LiveQuery*, std::vector<Candidate>> found;
  size_t visits_left = delta_.is_whole ? 0 : 2 * max_candidates * (index.all().size() + 1);
  for (const auto& [key, exists] : delta_.keys) {
    const auto match = [&](const Versions& versions, bool Candidate::* end) {
      const auto note = [&](LiveQuery& query) {
        if (stays_outside(query, key)) return;
        std::vector<Candidate>& candidates = found[&query];
        if (candidates.empty() || candidates.back().key.data() != key.data()) candidates.push_back({key});
        candidates.back().*end = true;
      };
      const auto row = versions.by_key.find(key);
      if (versions.is_known && row == versions.by_key.end()) return;
      const size_t examined = versions.is_known ? index.match(row->second, columns_, note)
                                                : index.match(key_terms(key_columns, key), key_columns, note);
      visits_left -= std::min(visits_left, examined);
    };
    if (visits_left == 0) break;
    if (exists.before) match(before_, &Candidate::before);
    if (exists.after) match(after_, &Candidate::after);
  }

  std::vector<AffectedQuery> concerned;
  if (visits_left == 0) {
    for (LiveQuery* query : index.all()) concerned.push_back({query->shared_from_this()});
    return concerned;
  }
  for (auto& [query, candidates] : found) {
    if (candidates.size() > max_candidates) candidates.clear();
    concerned.push_back({query->shared_from_this(), std::move(candidates)});
  }
  skip_steps.add(index.all().size() - concerned.size());
  return concerned;
}

}  // namespace fanlight::data
