#pragma once

#include "net/http/http_server.h"
#include "protocols/console/form.h"
#include "protocols/services.h"

namespace fanlight::protocols::console {

void make_token(const Services& services, const Form& form, const net::HttpReply& reply);

// Checks the token as a client's would be checked. If the form names a channel, also says what the token may
// do there.
void check_token(const Services& services, identity::Access& access, const Form& form,
                 const net::HttpReply& reply);

}  // namespace fanlight::protocols::console
