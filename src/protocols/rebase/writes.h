#pragma once

#include "protocols/rebase/sign_in.h"

namespace fanlight::protocols::rebase {

// One socket's SAVE, DELETE and CHECK_UNIQUE_FIELD. It lives as long as the socket's session.
class Writes : Pinned {
 public:
  Writes(Peer& peer, SignIn& sign_in) : peer_{peer}, sign_in_{sign_in} {}

  // The socket's following frames wait for the answer, so its writes happen in order and its reads see them.
  void serve(const Frame& frame);

 private:
  void write(const Frame& frame, identity::IdentityPtr identity);
  void check_unique(const Frame& frame, identity::IdentityPtr identity);
  void succeed(std::string_view type, std::string_view request_id, std::string_view payload);
  void refuse(std::string_view request_id, const data::DataError& error, const std::string& collection = {});

  Peer& peer_;
  SignIn& sign_in_;
};

}  // namespace fanlight::protocols::rebase
