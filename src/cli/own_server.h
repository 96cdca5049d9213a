#pragma once

#include "base/result.h"
#include "config/config.h"
#include "net/dial.h"

namespace fanlight::cli {

// Where a command finds the hub of a server that runs on this machine with this configuration.
[[nodiscard]] Result<net::dial::Address> own_server_address(const config::Config& config,
                                                            bool needs_realweb = true);

}  // namespace fanlight::cli
