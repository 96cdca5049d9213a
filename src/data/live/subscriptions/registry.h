#pragma once

#include <absl/container/node_hash_map.h>
#include <absl/functional/function_ref.h>

#include "data/live/patch/route_index.h"
#include "data/live/route/site_index.h"

namespace fanlight::data {

// Who subscribes to what, and which live queries depend on which table.
class Registry : Pinned {
 public:
  explicit Registry(const config::LiveConfig& config) : config_{config} {}

  // Returns the live query that the subscriber now belongs to, new or not.
  LiveQuery& add(const SubscriberPtr& subscriber);
  void remove(const SubscriberPtr& subscriber);

  void set_policy_clause(LiveQuery& query, std::optional<Clause> clause);

  // Switches to a new schema, and returns the subscribers whose queries it affects. The caller must remove
  // them and add them again.
  [[nodiscard]] std::vector<SubscriberPtr> use(SchemaPtr schema);

  // The live queries that follow the table's changes key by key; null if there are none.
  [[nodiscard]] const RouteIndex* keyed_on(postgres::Oid table) const;

  // Visits each site that reads the table, but for those of the queries' own rows in keyed_on(). The visitor
  // must not add or remove subscribers.
  void for_each_site(postgres::Oid table,
                     absl::FunctionRef<void(const SiteIndex&, const SiteRoutes&)> visit) const;

  // The indexes whose queries follow the table key by key, and have routes for their own rows too.
  [[nodiscard]] std::vector<const SiteIndex*> routed_on(postgres::Oid table) const;

  // The costliest shapes and the sum for each collection, as a JSON object.
  [[nodiscard]] std::string costs_json(Instant now) const;

  [[nodiscard]] bool has_schema() const { return schema_ != nullptr; }
  [[nodiscard]] bool is_empty() const { return families_.empty(); }

 private:
  struct Family {
    std::shared_ptr<Shape> shape;
    std::string form;
    absl::flat_hash_map<std::reference_wrapper<const identity::SqlIdentity>, LiveQueryPtr,
                        absl::Hash<identity::SqlIdentity>, std::equal_to<identity::SqlIdentity>>
        by_identity;
  };

  const config::LiveConfig& config_;
  SchemaPtr schema_;
  absl::node_hash_map<std::string, Family> families_;
  absl::flat_hash_map<std::string, std::shared_ptr<SiteIndex>> indexes_;  // by form_key()
  absl::flat_hash_map<postgres::Oid, absl::flat_hash_set<const SiteIndex*>> readers_;
  absl::node_hash_map<postgres::Oid, RouteIndex> keyed_;
};

}  // namespace fanlight::data
