#pragma once

namespace fanlight::data {

// How far a node has come with what it installs at its start. It never goes back to `under_way`, or a
// migration of the application's would make all nodes unready at once.
enum class Installation : char {
  under_way,
  done,            // the schema is there, and as much of capture as the login may install
  without_schema,  // the login may not install it, or the database refuses it
};

}  // namespace fanlight::data
