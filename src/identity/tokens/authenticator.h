#pragma once

#include "config/config.h"
#include "identity/tokens/token.h"
#include "net/loop.h"

namespace fanlight::identity {

// Turns a token into a Principal. One for each worker; it answers later, on that worker.
class Authenticator : Pinned {
 public:
  using Answer = Verdict;

  virtual ~Authenticator() = default;

  virtual void authenticate(std::string_view token, Duration leeway, Callback<Answer> done) = 0;
};

}  // namespace fanlight::identity
