#include "data/live/subscriptions/registry.h"

#include "base/check.h"
#include "base/crypto.h"
#include "base/json/json_writer.h"
#include "base/monitoring/metrics.h"
#include "data/query/sql/sql.h"

namespace fanlight::data {
namespace {

const Gauge live_subscriptions{"fanlight_live_subscriptions", "Subscriptions to live queries."};
const Gauge live_queries{"fanlight_live_queries", "Distinct results that are kept up to date."};

std::string shape_key(const QueryRequest& request, const std::string& role) {
  std::string text{static_cast<char>(request.kind), static_cast<char>(request.dialect),
                   static_cast<char>(request.is_aggregate)};
  text += json_string(role) + json_array_of(request.path);
  for (const auto& [name, value] : request.parameters) text += json_array(name, value);
  return sha256(text + request.json);
}

// The same for shapes that differ only in their values.
std::string form_key(const Shape& shape, const std::string& role) {
  if (!shape.query) return "";
  const Query& query = **shape.query;
  return sha256(json_array(role, to_hex(shape.version), query.collection->name, shape.keyed_table,
                           json_array_of(query.selection.fields, &Field::name), query.after.has_value(),
                           comparisons_of(query).size(), rows_statement(query).sql));
}

}  // namespace

LiveQuery& Registry::add(const SubscriberPtr& subscriber) {
  CHECK(has_schema() && subscriber->query == nullptr);
  const std::string& role = subscriber->identity->role;
  Family& family = families_[shape_key(*subscriber->request, role)];
  if (!family.shape) {
    family.shape = std::make_shared<Shape>(subscriber->request, role, schema_, config_);
    family.form = form_key(*family.shape, role);
    std::shared_ptr<SiteIndex>& index = indexes_[family.form];
    if (!index) index = std::make_shared<SiteIndex>(family.shape->find_routes());
    family.shape->sites = index;
    for (const postgres::Oid table : family.shape->tables) readers_[table].insert(index);
    if (index->routes.has_clocks()) clock_readers_.insert(index);
  }
  // A caller that may not filter on relations keeps its own identity. With the role's shared identity, its
  // query would not be refused.
  const bool is_out_of_scope = !subscriber->identity->may_filter_on_relations && family.shape->query &&
                               (*family.shape->query)->filters_on_relations;
  const identity::IdentityPtr identity = !is_out_of_scope && family.shape->why_not_shared(role).empty()
                                             ? identity::anyone_with_role(role)
                                             : subscriber->identity;
  LiveQueryPtr& query = family.by_identity[Viewer{*family.shape, *identity}];
  if (!query) {
    query = std::make_shared<LiveQuery>();
    query->shape = family.shape;
    query->identity = identity;
    family.shape->sites->add(*query);
    live_queries.add(1);
  }
  subscriber->request = family.shape->request;
  subscriber->query = query.get();
  query->subscribers.insert(subscriber);
  live_subscriptions.add(1);
  return *query;
}

void Registry::remove(const SubscriberPtr& subscriber) {
  CHECK(subscriber->query != nullptr);
  const LiveQueryPtr query = std::exchange(subscriber->query, nullptr)->shared_from_this();
  query->subscribers.erase(subscriber);
  live_subscriptions.add(-1);
  if (!query->is_abandoned()) return;
  const Shape& shape = *query->shape;
  shape.sites->remove(*query);
  const auto family = families_.find(shape_key(*shape.request, query->identity->role));
  CHECK(family != families_.end());
  family->second.by_identity.erase(Viewer{shape, *query->identity});
  live_queries.add(-1);
  if (!family->second.by_identity.empty()) return;
  if (shape.sites->all().empty()) {
    for (const postgres::Oid table : shape.tables) readers_[table].erase(shape.sites);
    clock_readers_.erase(shape.sites);
    indexes_.erase(family->second.form);
  }
  families_.erase(family);
}

std::vector<SubscriberPtr> Registry::use(SchemaPtr schema) {
  schema_ = std::move(schema);
  std::vector<SubscriberPtr> concerned;
  for (const auto& [key, family] : families_) {
    Shape now{family.shape->request, family.by_identity.begin()->second->identity->role, schema_, config_};
    if (now.version == family.shape->version) {
      family.shape->query = std::move(now.query);
      continue;
    }
    for (const auto& [identity, query] : family.by_identity) {
      concerned.insert(concerned.end(), query->subscribers.begin(), query->subscribers.end());
    }
  }
  return concerned;
}

const SiteIndexes& Registry::readers_of(postgres::Oid table) const {
  static const SiteIndexes none;
  const auto found = readers_.find(table);
  return found == readers_.end() ? none : found->second;
}

}  // namespace fanlight::data
