#include "data/live/route/site_index.h"

#include "base/json.h"
#include "base/text.h"

namespace fanlight::data {
namespace {

std::uint64_t anchor_hash(const Anchor& anchor, std::string_view value) {
  return absl::Hash<std::tuple<AnchorKind, std::string_view, std::string_view>>{}(
      {anchor.kind, anchor.text, value});
}

// Without routes, a change to any table but the keyed one concerns every query.
QueryRoutes routes_for(const Shape& shape) {
  auto found =
      shape.query && shape.has_shortcuts ? find_query_routes(**shape.query, shape.keyed_table) : std::nullopt;
  if (found) return std::move(*found);
  QueryRoutes routes;
  for (const postgres::Oid table : shape.tables) {
    if (table != shape.keyed_table) routes.sites.push_back({table});
  }
  return routes;
}

}  // namespace

SiteIndex::SiteIndex(const Shape& shape) : routes{routes_for(shape)} {}

void SiteIndex::add(LiveQuery& query) {
  all_.insert(&query);
  for (const AnchorKind kind : {AnchorKind::identity, AnchorKind::page, AnchorKind::filter})
    set(query, kind, std::nullopt);
  if (!has(AnchorKind::filter)) return;
  const std::vector<const Filter*> comparisons = comparisons_of(query.query());
  Hashes hashes;
  for (const Anchor& anchor : routes.anchors) {
    if (anchor.kind != AnchorKind::filter) continue;
    const size_t place = *parse_number<size_t>(anchor.text);
    if (place >= comparisons.size() || comparisons[place]->values.size() > max_anchor_values) return;
    for (const std::string& value : comparisons[place]->values) hashes.push_back(anchor_hash(anchor, value));
  }
  set(query, AnchorKind::filter, std::move(hashes));
}

void SiteIndex::remove(LiveQuery& query) {
  for (const AnchorKind kind : {AnchorKind::identity, AnchorKind::page, AnchorKind::filter})
    set(query, kind, Hashes{});
  all_.erase(&query);
}

void SiteIndex::take_identity(LiveQuery& query, const postgres::Rows& values) {
  if (values.size() > max_anchor_values) return;
  Hashes hashes;
  for (int row = 0; row < values.size(); ++row)
    hashes.push_back(
        anchor_hash(routes.anchors.at(*parse_number<size_t>(values.text(row, 0))), values.text(row, 1)));
  set(query, AnchorKind::identity, std::move(hashes));
}

void SiteIndex::take_page(LiveQuery& query) {
  if (!has(AnchorKind::page)) return;
  if (!query.page || query.progress.is_reading()) return set(query, AnchorKind::page, std::nullopt);
  Hashes hashes;
  for (const RowPtr& row : query.window ? query.window->rows : query.page->rows) {
    for (const Anchor& anchor : routes.anchors) {
      const auto value =
          anchor.kind == AnchorKind::page ? Json::trusted(row->json)[anchor.text].as_id() : std::nullopt;
      if (value) hashes.push_back(anchor_hash(anchor, *value));
    }
  }
  set(query, AnchorKind::page, std::move(hashes));
}

void SiteIndex::set(LiveQuery& query, AnchorKind kind, std::optional<Hashes> hashes) {
  if (!has(kind) || !all_.contains(&query)) return;
  QuerySet& unknown = unknown_.at(static_cast<size_t>(kind));
  if (!hashes) return void(unknown.insert(&query));
  unknown.erase(&query);
  auto old = by_query_.lower_bound(std::tuple{&query, kind, std::uint64_t{0}});
  while (old != by_query_.end() && std::get<0>(*old) == &query && std::get<1>(*old) == kind) {
    by_value_.erase({std::get<2>(*old), &query});
    old = by_query_.erase(old);
  }
  for (const std::uint64_t hash : *hashes) {
    by_value_.emplace(hash, &query);
    by_query_.emplace(&query, kind, hash);
  }
}

void SiteIndex::find(const Anchor& anchor, std::string_view value, QuerySet& found) const {
  const std::pair<std::uint64_t, LiveQuery*> first{anchor_hash(anchor, value), nullptr};
  for (auto each = by_value_.lower_bound(first); each != by_value_.end() && each->first == first.first;
       ++each)
    found.insert(each->second);
}

}  // namespace fanlight::data
