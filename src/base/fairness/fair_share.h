#pragma once

#include <absl/container/btree_set.h>
#include <absl/container/node_hash_map.h>

#include <algorithm>
#include <boost/intrusive/list.hpp>
#include <deque>
#include <functional>
#include <utility>
#include <vector>

#include "base/fairness/owner.h"
#include "base/pinned.h"

namespace fanlight {

// A budget that users share, with an owner for each unit in use. While it has room, anyone may use it. When
// it is short, whoever holds most is refused or evicted. It does no locking.
//
// The backend has a share of its own. It always gets an eighth of the limit, which does not count against the
// others, and nothing is taken from it while it holds less than half.
template <class Item = void>
class FairShare : Pinned {
  struct Account;

 public:
  // One item's part of the budget. It is given back when the claim is destroyed.
  class Claim
      : public boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
   public:
    Claim() = default;
    explicit Claim(Item* item) : item_{item} {}
    Claim(Claim&& other) noexcept
        : item_{other.item_}, account_{std::exchange(other.account_, nullptr)}, amount_{other.amount_} {
      swap_nodes(other);
    }
    ~Claim() { release(); }

    void release() {
      if (account_ != nullptr) account_->share.take_back(*this);
    }
    [[nodiscard]] bool is_held() const { return account_ != nullptr; }
    [[nodiscard]] size_t amount() const { return is_held() ? amount_ : 0; }

    // These are for a claim that is held. resize() keeps its place among its owner's claims.
    void resize(size_t amount) { account_->share.recount(*account_, std::exchange(amount_, amount), amount); }
    [[nodiscard]] Owner owner() const { return account_->owner; }
    [[nodiscard]] size_t owners_total() const { return account_->held; }

   private:
    friend class FairShare;

    Item* item_ = nullptr;
    Account* account_ = nullptr;
    size_t amount_ = 0;
  };

  explicit FairShare(size_t limit) : limit_{limit} {}
  ~FairShare() {
    for (auto& [owner, account] : accounts_) {
      for (Claim& claim : account.claims) claim.account_ = nullptr;
    }
  }

  // Makes the claim its owner's newest, whether or not there is room.
  void grant(Claim& claim, Owner owner, size_t amount) {
    if (!claim.is_held() || claim.owner() != owner) {
      claim.release();
      claim.account_ = &accounts_.try_emplace(owner, *this, owner).first->second;
      claim.amount_ = 0;
    }
    claim.unlink();
    claim.account_->claims.push_back(claim);
    claim.resize(amount);
  }

  // For an item that `user` uses too. It passes to them if they hold much less, so that it is not evicted for
  // the greed of whoever came first.
  void pass_to_lighter(Claim& claim, Owner user) {
    const size_t amount = claim.amount();
    if (claim.owner() != user && claim.owners_total() > 2 * amount &&
        claim.owners_total() > 2 * (held_by(user) + amount))
      grant(claim, user, amount);
  }

  [[nodiscard]] size_t limit() const { return limit_; }
  [[nodiscard]] size_t total() const { return total_; }
  [[nodiscard]] size_t held_by(Owner owner) const {
    const auto account = accounts_.find(owner);
    return account == accounts_.end() ? 0 : account->second.held;
  }

  [[nodiscard]] bool has_room(Owner asker, size_t amount) const {
    if (total_ + amount <= limit_) return true;
    const size_t backends = held_by(Owner::backend);
    return asker == Owner::backend ? backends + amount <= limit_ / 8
                                   : total_ - std::min(backends, limit_ / 8) + amount <= limit_;
  }

  // For a budget whose items cannot be evicted. Its second half is only for owners who hold little beside
  // what is free.
  [[nodiscard]] bool admits(Owner asker, size_t amount) const {
    if (total_ + amount <= limit_ / 2) return true;
    const size_t free = limit_ - std::min(total_, limit_);
    return has_room(asker, amount) && (asker == Owner::backend || held_by(asker) <= free / 32);
  }

  // Whether somebody holds more than twice what the asker would.
  [[nodiscard]] bool yields_to(Owner asker, size_t amount) {
    return total_ > 0 && rank_of(largest()) > 2 * (rank_of(asker, held_by(asker)) + amount);
  }

  // Releases the newest claims of whoever holds most, and passes their items to `evict`, until there is room.
  // Returns false once nobody yields to the asker.
  template <class Evict>
  [[nodiscard]] bool make_room(Owner asker, size_t amount, Evict evict) {
    while (!has_room(asker, amount)) {
      if (!yields_to(asker, amount)) return false;
      Claim& claim = largest().claims.back();
      claim.release();
      evict(*claim.item_);
    }
    return true;
  }

  // The items of whoever holds most. Call them only while something is held.
  [[nodiscard]] Item* oldest_of_largest() { return largest().claims.front().item_; }
  [[nodiscard]] Item* newest_of_largest() { return largest().claims.back().item_; }

 private:
  struct Account {
    Account(FairShare& of, Owner whose) : share{of}, owner{whose} {}

    FairShare& share;
    Owner owner;
    size_t held = 0;
    boost::intrusive::list<Claim, boost::intrusive::constant_time_size<false>> claims;  // oldest first
  };

  [[nodiscard]] size_t rank_of(Owner owner, size_t held) const {
    return held - (owner == Owner::backend ? std::min(held, limit_ / 2) : 0);
  }
  [[nodiscard]] size_t rank_of(const Account& account) const { return rank_of(account.owner, account.held); }

  [[nodiscard]] Account& largest() {
    if (ranking_.empty()) {
      for (auto& [owner, account] : accounts_) {
        if (account.held > 0) ranking_.insert({rank_of(account), &account});
      }
    }
    return *ranking_.rbegin()->second;
  }

  void recount(Account& account, size_t before, size_t now) {
    if (total_ < limit_ / 2) ranking_.clear();
    const bool is_ranked = !ranking_.empty();
    if (is_ranked) ranking_.erase({rank_of(account), &account});
    account.held += now - before;
    total_ += now - before;
    if (is_ranked && account.held > 0) ranking_.insert({rank_of(account), &account});
  }

  void take_back(Claim& claim) {
    claim.resize(0);
    claim.unlink();
    const Account& account = *std::exchange(claim.account_, nullptr);
    if (account.claims.empty()) accounts_.erase(Owner{account.owner});
  }

  size_t limit_;
  size_t total_ = 0;
  absl::node_hash_map<Owner, Account> accounts_;
  absl::btree_set<std::pair<size_t, Account*>> ranking_;  // kept only while the budget is short
};

// For a budget that keeps no claims: the order in which to evict its items. Each next one is the first that
// is left of whoever holds most.
template <class Item, class OwnerOf, class AmountOf>
[[nodiscard]] std::vector<Item*> in_order_of_eviction(const std::vector<Item*>& items, OwnerOf owner_of,
                                                      AmountOf amount_of) {
  struct Entry {
    Item* item;
    typename FairShare<Entry>::Claim claim{this};
  };
  FairShare<Entry> share{0};
  std::deque<Entry> entries;
  for (Item* item : items) {
    Entry& entry = entries.emplace_back();
    entry.item = item;
    share.grant(entry.claim, std::invoke(owner_of, item), std::max<size_t>(1, std::invoke(amount_of, item)));
  }
  std::vector<Item*> order;
  while (share.total() > 0) {
    Entry* next = share.oldest_of_largest();
    order.push_back(next->item);
    next->claim.release();
  }
  return order;
}

}  // namespace fanlight
