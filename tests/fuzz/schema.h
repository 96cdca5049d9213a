#pragma once

#include "data/schema/schema.h"

namespace fanlight::fuzz {

// `notes` has a column of every kind, and one named `secret` that is hidden. It leads to `users`, whose key
// has two columns, and through a junction to `tags`. `events` has no key. No name has a capital letter.
[[nodiscard]] const data::SchemaPtr& sample_schema();

}  // namespace fanlight::fuzz
