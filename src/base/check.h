#pragma once

// Logs the file, the line and the condition, and aborts, unless the condition holds. It is on in every build.
// It is for broken invariants only: no input, and no answer from a database or a peer, may make it fail.
#define CHECK(condition) ((condition) ? void() : ::fanlight::fail_check(__FILE__, __LINE__, #condition))

namespace fanlight {

[[noreturn]] void fail_check(const char* file, int line, const char* condition);

}  // namespace fanlight
