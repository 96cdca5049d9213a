#include "identity/clients/directory.h"

#include <atomic>

#include "identity/clients/credential_checker.h"

namespace fanlight::identity {

void Directory::issue(const UserOrder& order, net::Loop& caller, Callback<Outcome> done) {
  if (!relay_) return issue_here(order, caller, std::move(done));
  struct Halves {
    Callback<Outcome> done;
    std::optional<Outcome> here;
    std::optional<Relayed> elsewhere;

    void finish() {
      if (here && elsewhere) done({here->ended + elsewhere->ended, here->stored, elsewhere->has_reached_all});
    }
  };
  const auto halves = std::make_shared<Halves>(std::move(done));
  relay_(order, caller, [halves](Relayed relayed) {
    halves->elsewhere = relayed;
    halves->finish();
  });
  issue_here(order, caller, [halves](Outcome outcome) {
    halves->here = std::move(outcome);
    halves->finish();
  });
}

void Directory::issue_here(const UserOrder& order, net::Loop& caller, Callback<Outcome> done) {
  carry_out(order,
            [this, &caller, revocation = order.revocation, done = std::move(done)](Outcome outcome) mutable {
              if (!revocation) return caller.answer(std::move(done), std::move(outcome));
              identity_service_.store(
                  std::move(*revocation), caller,
                  [outcome = std::move(outcome), done = std::move(done)](Result<void> stored) mutable {
                    if (!stored) outcome.stored = std::move(stored);
                    done(std::move(outcome));
                  });
            });
}

void Directory::enforce(const UserOrder& order, Callback<size_t> done) {
  carry_out(order, [done = std::move(done)](const Outcome& outcome) mutable { done(outcome.ended); });
}

// Only this node knows which postdated tokens it has seen, so it issues their revocations to all the others.
void Directory::revoke_each(const std::vector<Revocation>& revocations, Outcome so_far,
                            Callback<Outcome> done) {
  if (revocations.empty()) return done(std::move(so_far));
  struct Tally {
    Outcome outcome;
    size_t unanswered;
    Callback<Outcome> done;
  };
  const auto tally = std::make_shared<Tally>(std::move(so_far), revocations.size(), std::move(done));
  for (const Revocation& revocation : revocations) {
    issue({revocation.uid, revocation}, workers_.front()->loop(), [tally](const Outcome& outcome) {
      tally->outcome.ended += outcome.ended;
      if (!outcome.stored) tally->outcome.stored = outcome.stored;
      if (--tally->unanswered == 0) tally->done(tally->outcome);
    });
  }
}

// The revocation is added to the list before the workers are visited. A sign-in that a worker finishes after
// its visit is then checked against the revocation, so none escapes.
void Directory::carry_out(const UserOrder& order, Callback<Outcome> done) {
  RevocationList& revocations = identity_service_.revocations();
  if (order.revocation) revocations.add(*order.revocation);
  const auto end_if_meant = [&revocations, revokes = order.revocation.has_value()](Client& client) {
    constexpr TokenError disconnected{TokenError::Kind::disconnected,
                                      "the application ended this connection"};
    if (revokes && !revocations.covers(*client.principal())) return false;
    Clients::end(client, revokes ? token_revoked : disconnected);
    return true;
  };
  auto after_visit = [this, revocation = order.revocation, done = std::move(done)](size_t ended) mutable {
    if (!revocation) return done(Outcome{ended});
    revoke_each(identity_service_.postdated_tokens().missed_by(*revocation), Outcome{ended}, std::move(done));
  };
  visit(order.uid, end_if_meant, std::move(after_visit), order.realm);
}

void Directory::visit(const std::string& uid, std::function<bool(Client&)> visitor, Callback<size_t> done,
                      Realm realm) {
  struct Tour {
    std::function<bool(Client&)> visitor;
    Callback<size_t> done;
    std::atomic<size_t> workers_left;
    std::atomic<size_t> count = 0;
  };
  const std::shared_ptr<Tour> tour{new Tour{std::move(visitor), std::move(done), workers_.size()}};
  for (Clients* clients : workers_) {
    clients->loop().post([clients, uid, realm, tour] {
      for (Client* client : clients->of_user(uid, realm))
        tour->count += static_cast<size_t>(tour->visitor(*client));
      if (--tour->workers_left == 0) tour->done(tour->count);
    });
  }
}

}  // namespace fanlight::identity
