#pragma once

#include <set>
#include <string>

#include "base/json/json.h"
#include "data/catalog/catalog.h"

namespace fanlight::data {

// The columns by which an index could find the rows that a scan keeps.
struct ScanConditions {
  std::set<std::string> equal;   // to one value
  std::set<std::string> listed;  // equal to any of several
};

// `scan` is a node of a verbose plan that reads the table.
[[nodiscard]] ScanConditions scan_conditions(const Catalog& catalog, const Table& table, Json scan);

}  // namespace fanlight::data
