#include "cli/own_server.h"

namespace fanlight::cli {

Result<net::dial::Address> own_server_address(const config::Config& config, bool needs_realweb) {
  if (needs_realweb && !config.realweb.enabled)
    return fail("realweb.enabled is false, so there is no hub to call");
  if (config.server.port == 0) {
    return fail(
        "server.port is 0, which means any free port; set FANLIGHT_SERVER_PORT to the one in the server's "
        "log");
  }
  const std::string& host = config.server.host;
  return net::dial::Address{host == "0.0.0.0" ? "127.0.0.1"
                            : host == "::"    ? "::1"
                                              : host,
                            config.server.port, config.server.tls_certificate};
}

}  // namespace fanlight::cli
