#pragma once

namespace fanlight::data {

// The progress of what a node installs at its start. It never goes back to `under_way`, because an
// application's migration would then make all nodes unready at once.
enum class Installation : char {
  under_way,
  done,            // the schema is there, and as much of capture as the login may install
  without_schema,  // the login may not install it, or the database refuses it
};

}  // namespace fanlight::data
