#include "data/live/route/site_index.h"

#include "base/json/json.h"
#include "base/text.h"

namespace fanlight::data {
namespace {

constexpr std::array anchor_kinds{AnchorKind::identity, AnchorKind::page, AnchorKind::filter};

// A value is indexed under its own hash XOR this, so that one hash of it serves every anchor.
std::uint64_t anchor_hash(const Anchor& anchor) {
  return absl::Hash<std::tuple<AnchorKind, std::string_view>>{}({anchor.kind, anchor.text});
}

std::vector<std::uint64_t> as_sorted_set(std::vector<std::uint64_t> hashes) {
  std::ranges::sort(hashes);
  hashes.erase(std::ranges::unique(hashes).begin(), hashes.end());
  return hashes;
}

}  // namespace

std::uint64_t value_hash(std::string_view value) {
  return absl::Hash<std::string_view>{}(value.substr(0, max_anchor_length));
}

void SiteIndex::add(LiveQuery& query) {
  all_.insert(&query);
  for (const AnchorKind kind : anchor_kinds) set_unknown(query, kind);
  if (!has(AnchorKind::filter)) return;
  const std::vector<const Filter*> comparisons = comparisons_of(query.query());
  Hashes hashes;
  for (const Anchor& anchor : routes.anchors) {
    if (anchor.kind != AnchorKind::filter) continue;
    const size_t place = *parse_number<size_t>(anchor.text);
    if (place >= comparisons.size() || comparisons[place]->values.size() > max_anchor_values) return;
    for (const std::string& value : comparisons[place]->values)
      hashes.push_back(anchor_hash(anchor) ^ value_hash(value));
  }
  set(query, AnchorKind::filter, as_sorted_set(std::move(hashes)));
}

void SiteIndex::remove(LiveQuery& query) {
  for (const AnchorKind kind : anchor_kinds) set(query, kind, {});
  all_.erase(&query);
  queued_.erase(&query);
}

void SiteIndex::take_identity(LiveQuery& query, const postgres::Rows& values) {
  if (values.size() > max_anchor_values) return;
  Hashes hashes;
  for (int row = 0; row < values.size(); ++row)
    hashes.push_back(anchor_hash(routes.anchors.at(*parse_number<size_t>(values.text(row, 0)))) ^
                     value_hash(values.text(row, 1)));
  set(query, AnchorKind::identity, as_sorted_set(std::move(hashes)));
}

void SiteIndex::doubt_identity(LiveQuery& query) {
  if (routes.identity_reads_tables) set_unknown(query, AnchorKind::identity);
}

void SiteIndex::take_page(LiveQuery& query) {
  if (!has(AnchorKind::page)) return;
  if (!query.page || query.progress.is_reading()) return set_unknown(query, AnchorKind::page);
  const auto holder = query.window ? std::shared_ptr<const void>{query.window} : query.page;
  if (last_rows_.lock() != holder) {
    Hashes hashes;
    for (const Anchor& anchor : routes.anchors) {
      if (anchor.kind != AnchorKind::page) continue;
      for (const RowPtr& row : query.window ? query.window->rows : query.page->rows) {
        if (const auto value = Json::trusted(row->json)[anchor.text].as_id())
          hashes.push_back(anchor_hash(anchor) ^ value_hash(*value));
      }
    }
    last_rows_ = holder;
    last_rows_values_ = as_sorted_set(std::move(hashes));
  }
  set(query, AnchorKind::page, last_rows_values_);
}

void SiteIndex::set_unknown(LiveQuery& query, AnchorKind kind) {
  if (has(kind) && all_.contains(&query)) unknown_.at(static_cast<size_t>(kind)).insert(&query);
}

// Only the differences touch the trees, since a patch changes few of a page's values.
void SiteIndex::set(LiveQuery& query, AnchorKind kind, const Hashes& sorted) {
  if (!has(kind) || !all_.contains(&query)) return;
  unknown_.at(static_cast<size_t>(kind)).erase(&query);
  auto old = by_query_.lower_bound(std::tuple{&query, kind, std::uint64_t{0}});
  for (auto wanted = sorted.begin();;) {
    const bool has_old = old != by_query_.end() && std::get<0>(*old) == &query && std::get<1>(*old) == kind;
    if (has_old && (wanted == sorted.end() || std::get<2>(*old) < *wanted)) {
      by_value_.erase({std::get<2>(*old), &query});
      old = by_query_.erase(old);
      continue;
    }
    if (wanted == sorted.end()) return;
    if (!has_old || std::get<2>(*old) != *wanted) {
      by_value_.emplace(*wanted, &query);
      old = by_query_.emplace_hint(old, &query, kind, *wanted);
    }
    ++old;
    ++wanted;
  }
}

bool SiteIndex::for_each(const Values& values, absl::FunctionRef<bool(LiveQuery&)> visit) const {
  const std::uint64_t anchor = anchor_hash(*values.anchor);
  for (const std::uint64_t value : values.hashes()) {
    const std::pair<std::uint64_t, LiveQuery*> first{anchor ^ value, nullptr};
    for (auto each = by_value_.lower_bound(first); each != by_value_.end() && each->first == first.first;
         ++each) {
      if (!visit(*each->second)) return false;
    }
  }
  return std::ranges::all_of(unknown_of(values.anchor->kind),
                             [&visit](LiveQuery* query) { return visit(*query); });
}

bool SiteIndex::is_among(LiveQuery& query, const Values& values) const {
  const AnchorKind kind = values.anchor->kind;
  if (unknown_of(kind).contains(&query)) return true;
  const std::uint64_t anchor = anchor_hash(*values.anchor);
  if (values.hashes().size() == 1) return by_value_.contains({anchor ^ values.hashes().front(), &query});
  for (auto held = by_query_.lower_bound(std::tuple{&query, kind, std::uint64_t{0}});
       held != by_query_.end() && std::get<0>(*held) == &query && std::get<1>(*held) == kind; ++held) {
    if (std::ranges::binary_search(values.hashes(), anchor ^ std::get<2>(*held))) return true;
  }
  return false;
}

}  // namespace fanlight::data
