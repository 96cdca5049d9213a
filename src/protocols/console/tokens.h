#pragma once

#include "net/http/http_server.h"
#include "protocols/console/form.h"
#include "protocols/services.h"

namespace fanlight::protocols::console {

void make_token(const Services& services, const Form& form, const net::HttpReply& reply);

// Takes the token as a client's would be taken, and says what it may do in the channel, if one is named.
void check_token(const Services& services, identity::Access& access, const Form& form,
                 const net::HttpReply& reply);

}  // namespace fanlight::protocols::console
