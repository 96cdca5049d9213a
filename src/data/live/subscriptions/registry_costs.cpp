#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "base/crypto.h"
#include "base/json/json_writer.h"
#include "base/text.h"
#include "data/explain/subscribed_query.h"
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

std::optional<std::string> query_shown(const QueryRequest& request) {
  std::string text = query_text(request);
  if (text.size() > longest_query_shown) return std::nullopt;
  return text;
}

}  // namespace

std::string Registry::costs_json(Instant now) const {
  std::vector<std::pair<double, const Families::value_type*>> ranked;
  std::map<std::string_view, CollectionCost> by_collection;
  for (const auto& entry : families_) {
    const Family& family = entry.second;
    if (!family.shape->query) continue;
    CollectionCost& sum = by_collection[family.shape->request->path.front()];
    ++sum.queries;
    sum.load += ranked.emplace_back(family.shape->cost.load(now), &entry).first;
  }
  std::vector<std::pair<double, const Families::value_type*>> costliest(
      std::min(ranked.size(), shapes_ranked));
  std::ranges::partial_sort_copy(ranked, costliest, std::greater{});

  JsonText queries = json_array();
  for (const auto& [load, entry] : costliest) {
    const Family* family = &entry->second;
    size_t subscribers = 0;
    for (const auto& [identity, query] : family->by_identity) subscribers += query->subscribers.size();
    const Shape& shape = *family->shape;
    const identity::SqlIdentity& example =
        *(*family->by_identity.begin()->second->subscribers.begin())->identity;
    const QueryRequest& request = *shape.request;
    queries.push(json_object("id", to_base64url(entry->first), "role", example.role, "is_count",
                             request.kind == QueryRequest::Kind::count, "is_aggregate", request.is_aggregate,
                             "path", escape_controls(fmt::to_string(fmt::join(request.path, "/"))), "query",
                             query_shown(request), "subscribers", subscribers, "results",
                             family->by_identity.size(), "reads", shape.cost.reads(), "probes",
                             shape.cost.probes(), "load", load, "user", example.uid));
  }
  JsonText collections = json_array();
  for (const auto& [name, sum] : by_collection)
    collections.push(json_object("name", name, "queries", sum.queries, "load", sum.load));
  return json_object("queries", queries, "collections", collections);
}

std::string Registry::subscribed_query_json(std::string_view id, std::string_view uid) const {
  const auto family = families_.find(from_base64url(id).value_or(""));
  if (family == families_.end()) return "null";
  const Subscriber* found = nullptr;
  for (const auto& [identity, query] : family->second.by_identity) {
    for (const SubscriberPtr& subscriber : query->subscribers) {
      if (found == nullptr || subscriber->identity->uid == uid) found = subscriber.get();
    }
  }
  if (found == nullptr) return "null";
  return SubscribedQuery{*found->request, *found->identity}.json();
}

}  // namespace fanlight::data
