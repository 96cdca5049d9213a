#pragma once

#include <string>
#include <vector>

#include "data/write/write_work.h"

// PostgreSQL refuses INSERT ... RETURNING for a row that the user cannot see yet, such as a board whose
// creator an AFTER trigger is about to make a member. Such rows are inserted without RETURNING and then read
// by their keys, so the keys must be known first.
namespace fanlight::data {

// Evaluates the default of each key column that a new row has no value for, and assigns the result. It sends
// batches of its own, so the transaction must have no other work's statements waiting.
Async<Result<void, WriteFailure>> draw_keys(Write& write, const identity::SqlIdentity& identity,
                                            WriteTransaction& transaction);

// After draw_keys(): each row's key, in the form of Row::key.
[[nodiscard]] std::vector<std::string> assigned_keys(const Write& write);

[[nodiscard]] WriteFailure new_row_stays_hidden(size_t item);

}  // namespace fanlight::data
