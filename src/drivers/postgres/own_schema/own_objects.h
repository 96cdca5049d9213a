#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <absl/functional/function_ref.h>

// Tells what we installed in the schema fanlight from what the application has put there. The SQL reads only
// the catalog, so any login may run it.
namespace fanlight::postgres {

// The qualified names of the tables that a login must be able to read and write, apart from the change log.
[[nodiscard]] std::vector<std::string> own_store_tables();

// Whether a table is one of ours, and not one that the application has put in our schema.
[[nodiscard]] bool is_own_table(std::string_view schema, std::string_view name,
                                absl::FunctionRef<bool(std::string_view)> has_column);

// Two queries for what the schema holds: our objects, and the application's ("stranded") ones. Rows are
// (classid, objid, type, identity), as in pg_identify_object(). An object's parts, such as a table's indexes,
// are not listed.
[[nodiscard]] std::string own_objects_sql();
[[nodiscard]] std::string stranded_objects_sql();  // the application's

// An SQL expression for the names of the application's objects in our schema, or NULL if there are none.
[[nodiscard]] std::string stranded_names_sql();

// Two SQL conditions. The first is that some version of our objects is installed. The second is that the
// schema is the application's own, because it holds something and we have never used it.
[[nodiscard]] std::string is_installed_sql();
[[nodiscard]] std::string is_applications_schema_sql();

// A query for the tables and functions that are not ours and have the name of one of ours, as (schema, name).
[[nodiscard]] std::string namesakes_of_own_objects_sql();

}  // namespace fanlight::postgres
