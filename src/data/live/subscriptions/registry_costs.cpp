#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "base/json.h"
#include "base/text.h"
#include "data/live/subscriptions/registry.h"

// What the Registry tells the console.
namespace fanlight::data {
namespace {

constexpr size_t shapes_ranked = 50;
constexpr size_t longest_query_shown = 8 * kilobyte;

struct CollectionCost {
  size_t queries = 0;
  double load = 0;
};

std::string path_text(const QueryRequest& request) {
  return json_string(escape_controls(fmt::to_string(fmt::join(request.path, "/"))));
}

}  // namespace

std::string Registry::costs_json() const {
  const Instant now = monotonic_now();
  std::vector<std::pair<double, const Family*>> ranked;
  std::map<std::string_view, CollectionCost> by_collection;
  for (const auto& [key, family] : families_) {
    if (!family.shape->query) continue;
    CollectionCost& sum = by_collection[family.shape->request->path.front()];
    ++sum.queries;
    sum.load += ranked.emplace_back(family.shape->cost.load(now), &family).first;
  }
  std::vector<std::pair<double, const Family*>> costliest(std::min(ranked.size(), shapes_ranked));
  std::ranges::partial_sort_copy(ranked, costliest, std::greater{});

  std::vector<std::string> queries;
  for (const auto& [load, family] : costliest) {
    size_t subscribers = 0;
    for (const auto& [identity, query] : family->by_identity) subscribers += query->subscribers.size();
    const Shape& shape = *family->shape;
    const identity::SqlIdentity& example =
        *(*family->by_identity.begin()->second->subscribers.begin())->identity;
    queries.push_back(fmt::format(
        R"({{"path":{},"query":{},"subscribers":{},"results":{},"reads":{},"probes":{},"load":{},"user":{}}})",
        path_text(*shape.request),
        shape.request->json.size() <= longest_query_shown ? json_string(shape.request->json) : "null",
        subscribers, family->by_identity.size(), shape.cost.reads(), shape.cost.probes(), load,
        json_string(example.uid)));
  }
  std::vector<std::string> collections;
  collections.reserve(by_collection.size());
  for (const auto& [name, sum] : by_collection)
    collections.push_back(
        fmt::format(R"({{"name":{},"queries":{},"load":{}}})", json_string(name), sum.queries, sum.load));
  return fmt::format(R"({{"queries":[{}],"collections":[{}]}})", fmt::join(queries, ","),
                     fmt::join(collections, ","));
}

}  // namespace fanlight::data
