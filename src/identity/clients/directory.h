#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "identity/clients/clients.h"

namespace fanlight::identity {

// What the application's backend wants done to a user's connections.
struct UserOrder {
  std::string uid;
  std::optional<Revocation> revocation;  // without one, all connections end, but may reconnect
  Realm realm{};
};

// Reaches one user's connections on all workers. Any thread may call it.
class Directory : Pinned {
 public:
  struct Outcome {
    size_t ended = 0;
    Result<void> stored;  // if storing failed, a revocation holds only until the nodes stop
    bool has_reached_all = true;
  };

  // What came of an order on the other nodes.
  struct Relayed {
    size_t ended = 0;
    bool has_reached_all = true;
  };
  using Relay = std::function<void(const UserOrder&, net::Loop& caller, Callback<Relayed> done)>;

  explicit Directory(IdentityService& identity_service) : identity_service_{identity_service} {}

  // Call these two before any worker runs.
  void add(Clients& clients) { workers_.push_back(&clients); }
  void relay_with(Relay relay) { relay_ = std::move(relay); }

  // For an order that was given to this node: has all nodes enforce it, and stores its revocation.
  void issue(const UserOrder& order, net::Loop& caller, Callback<Outcome> done);

  // For an order that was given to another node; doing it twice is harmless. `done` gets the number of
  // connections ended, on any thread.
  void enforce(const UserOrder& order, Callback<size_t> done);

  // Calls `visitor` for each of the user's connections, on its worker's thread, and so on several at once.
  // `done` gets the number for which it returned true, on the thread that finishes last.
  void visit(const std::string& uid, std::function<bool(Client&)> visitor, Callback<size_t> done,
             Realm realm = {});

 private:
  void issue_here(const UserOrder& order, net::Loop& caller, Callback<Outcome> done);
  void carry_out(const UserOrder& order, Callback<Outcome> done);
  void revoke_each(const std::vector<Revocation>& revocations, Outcome so_far, Callback<Outcome> done);

  IdentityService& identity_service_;
  Relay relay_;
  std::vector<Clients*> workers_;
};

}  // namespace fanlight::identity
