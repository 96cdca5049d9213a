#include "base/check.h"

#include <cstdlib>

#include "base/monitoring/log.h"

namespace fanlight {

void fail_check(const char* file, int line, const char* condition) {
  log::error("stopping because of a bug in Fanlight: CHECK({}) failed at {}:{}", condition, file, line);
  std::abort();
}

}  // namespace fanlight
