#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace fanlight::postgres {

inline constexpr std::string_view malformed_url =
    "the database's URL is malformed; percent-encode any special characters in its password";

// A database's URL, which a host or an ORM may have written with parameters that libpq does not know.
struct Address {
  struct Host {
    std::string name;
    std::string port;  // empty for the default
  };

  // The failure names the parameter at fault, and never quotes the password.
  [[nodiscard]] static Result<Address> parse(std::string_view written);

  // Has the next dial begin with the host that answered, so that it does not wait for a dead one again.
  void try_first(std::string_view name, std::string_view port);

  std::string url;              // as libpq takes it
  std::vector<Host> hosts;      // if the URL lists several, and only the primary will do
  std::string host_order;       // parameters to append to the URL, from try_first()
  bool names_pooler = false;    // it had pgbouncer=true
  bool allows_standby = false;  // its target_session_attrs does
  // libpq mistakes part of a password with an unescaped @ or / for the host or the database's name. Its
  // errors would then quote that part.
  bool may_be_misread = false;
};

}  // namespace fanlight::postgres
