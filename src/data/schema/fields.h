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
  std::vector<std::string> misfits;   // what in the settings does not fit the table, and closes it
  std::vector<std::string> warnings;  // what may be a mistake, and leaks nothing
  std::set<postgres::HiddenColumn> hidden;
};

// Gives the collection its key, and a field for each column that the settings allow and that at least one of
// the roles is granted.
[[nodiscard]] FieldLayout lay_out_fields(Collection& collection, const config::CollectionConfig& config,
                                         const Catalog& catalog, const std::set<std::string>& roles);

// The collections without the fields and relations that need a column which the role is not granted.
// Relations keep their names. Nothing if the role is granted them all.
[[nodiscard]] std::optional<Collections> narrow_to_grants(const Collections& all, const Catalog& catalog,
                                                          const std::string& role);

}  // namespace fanlight::data
