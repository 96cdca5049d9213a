#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "config/config.h"
#include "data/schema/schema.h"

// Which of a table's columns a collection serves, and to which database roles.
namespace fanlight::data {

struct FieldLayout {
  std::vector<std::string> misfits;   // settings that do not fit the table; they close the collection
  std::vector<std::string> warnings;  // settings that may be mistakes, but expose no data
  std::set<postgres::HiddenColumn> hidden;
};

// Gives the collection its key, and a field for each column that the settings allow and that at least one of
// the roles is granted.
[[nodiscard]] FieldLayout lay_out_fields(Collection& collection, const config::CollectionConfig& config,
                                         const Catalog& catalog, const std::set<std::string>& roles);

// Returns the collections without the fields and relations that need a column which the role is not granted.
// Relations keep their names. Returns nullopt if the role is granted every column.
[[nodiscard]] std::optional<Collections> narrow_to_grants(const Collections& all, const Catalog& catalog,
                                                          const std::string& role);

}  // namespace fanlight::data
