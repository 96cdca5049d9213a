#include "cluster/key_ledger.h"

#include <algorithm>

#include "base/json/json_writer.h"
#include "base/monitoring/metrics.h"
#include "channels/retention/retention.h"

namespace fanlight::cluster {
namespace {

const Counter keys_evicted{
    "fanlight_idempotency_keys_evicted_total",
    "Idempotency keys of publishes that were forgotten early, to stay within their memory."};

constexpr size_t bytes_per_key = 400;  // without its outcome

}  // namespace

KeyLedger::KeyLedger(const net::Loop& loop, Cluster* cluster, NodeId own)
    : loop_{loop}, cluster_{cluster}, own_{own} {
  if (cluster_ == nullptr) return;
  cluster_->handle("claim", {[this](Json claim, Callback<std::string> reply) { reply(hear_claim(claim)); }});
  cluster_->handle("release", {[this](Json release, Callback<std::string> /*reply*/) {
                     const std::lock_guard lock{mutex_};
                     note_release(release);
                   }});
}

void KeyLedger::claim(const std::string& key, std::string work, net::Loop& caller, Callback<Decision> done) {
  const std::lock_guard lock{mutex_};
  Entry& entry = entry_of(key);
  if (auto ruled = ruling_of(entry.record, work)) return caller.answer(std::move(done), std::move(*ruled));
  if (entry.claim != Claim::none) return caller.answer(std::move(done), Decision{Ruling::busy});
  if (cluster_ == nullptr && !entry.claimants.empty())
    return caller.answer(std::move(done), Decision{Ruling::orphaned});
  entry.claimed_work = std::move(work);
  entry.claim = cluster_ == nullptr ? Claim::working : Claim::asking;
  if (cluster_ == nullptr)
    return caller.answer(std::move(done), Decision{Ruling::granted, entry.record.outcome});
  cluster_->ask(
      "claim", claim_entry(key), caller,
      [this, key, done = std::move(done)](const Replies& replies) mutable { done(decide(key, replies)); });
}

std::string KeyLedger::settle(const std::string& key, std::string outcome, bool is_final) {
  const std::lock_guard lock{mutex_};
  Entry& entry = entry_of(key);
  adopt(entry, {entry.record.round + 1, is_final, entry.claimed_work, std::move(outcome)});
  release(key, entry, true);
  return release_entry(key, entry.record);
}

std::string KeyLedger::claim_entry(const std::string& key) const {
  return json_object("key", key, "node", own_);
}

std::string KeyLedger::release_entry(const std::string& key, const Record& record) const {
  return json_object("key", key, "node", own_, "record", raw_json(record_json(record)));
}

void KeyLedger::recall(std::uint64_t seq, Json entry) {
  const std::lock_guard lock{mutex_};
  if (seq <= last_recalled_) return;
  last_recalled_ = seq;
  const NodeId node = entry["node"].as_uint().value_or(0);
  if (node == own_) return;
  if (entry["record"].exists()) return note_release(entry);
  note_claim(entry_of(entry["key"].as_string().value_or("")), node);
}

std::uint64_t KeyLedger::last_recalled() {
  const std::lock_guard lock{mutex_};
  return last_recalled_;
}

std::optional<KeyLedger::Decision> KeyLedger::ruling_of(const Record& record, std::string_view work) {
  if (record.round > 0 && record.work != work) return Decision{Ruling::misused};
  if (record.is_final) return Decision{Ruling::done, record.outcome};
  return std::nullopt;
}

KeyLedger::Decision KeyLedger::decide(const std::string& key, const Replies& replies) {
  const std::lock_guard lock{mutex_};
  Entry& entry = entry_of(key);
  const Ruling weighed = weigh(entry, replies);
  Decision decision =
      ruling_of(entry.record, entry.claimed_work).value_or(Decision{weighed, entry.record.outcome});
  if (decision.ruling == Ruling::granted) {
    entry.claim = Claim::working;
  } else {
    release(key, entry, false);
  }
  return decision;
}

KeyLedger::Ruling KeyLedger::weigh(Entry& entry, const Replies& replies) {
  bool is_taken = entry.claim == Claim::outranked;
  absl::btree_set<NodeId> unaccounted{entry.claimants.begin(), entry.claimants.end()};
  std::vector<NodeId> present{own_};
  for (const std::string& text : replies.values) {
    const Json reply = Json::trusted(text);
    adopt(entry, reply["record"]);
    is_taken |= reply["holds"].as_bool().value_or(false);
    present.push_back(reply["node"].as_uint().value_or(0));
    for (const auto& node : reply["claimants"].children())
      unaccounted.insert(node.value.as_uint().value_or(0));
  }
  for (const NodeId node : present) unaccounted.erase(node);
  if (!replies.is_complete) return Ruling::unreachable;
  if (is_taken) return Ruling::busy;
  return unaccounted.empty() ? Ruling::granted : Ruling::orphaned;
}

void KeyLedger::release(const std::string& key, Entry& entry, bool has_news) {
  entry.claim = Claim::none;
  entry.claimed_work = std::string{};
  if (cluster_ == nullptr) return;
  cluster_->tell("release", has_news ? release_entry(key, entry.record) : release_entry(key, {}));
}

std::string KeyLedger::hear_claim(Json claim) {
  const NodeId node = claim["node"].as_uint().value_or(0);
  const std::lock_guard lock{mutex_};
  Entry& entry = entry_of(claim["key"].as_string().value_or(""));
  note_claim(entry, node);
  return json_object("node", own_, "holds", entry.claim == Claim::asking || entry.claim == Claim::working,
                     "claimants", entry.claimants, "record", raw_json(record_json(entry.record)));
}

void KeyLedger::note_claim(Entry& entry, NodeId node) const {
  if (entry.claim == Claim::asking && node < own_) entry.claim = Claim::outranked;
  if (std::ranges::count(entry.claimants, node) == 0) entry.claimants.push_back(node);
}

void KeyLedger::note_release(Json release) {
  Entry& entry = entry_of(release["key"].as_string().value_or(""));
  std::erase(entry.claimants, release["node"].as_uint().value_or(0));
  adopt(entry, release["record"]);
}

std::string KeyLedger::record_json(const Record& record) {
  if (record.round == 0) return "null";
  return json_object("round", record.round, "final", record.is_final, "work", record.work, "outcome",
                     raw_json(record.outcome));
}

void KeyLedger::adopt(Entry& entry, Json record) {
  adopt(entry, {record["round"].as_uint().value_or(0), record["final"].as_bool().value_or(false),
                record["work"].as_string().value_or(""), std::string{record["outcome"].raw()}});
}

void KeyLedger::adopt(Entry& entry, Record record) {
  if (record.round <= entry.record.round) return;
  outcome_bytes_ += record.outcome.size() - entry.record.outcome.size();
  entry.record = std::move(record);
}

KeyLedger::Entry& KeyLedger::entry_of(const std::string& key) {
  forget_old();
  const auto [entry, is_new] = entries_.try_emplace(key);
  if (is_new) by_age_.emplace_back(loop_.now() + channels::key_lifetime, key);
  return entry->second;
}

// Forgets the oldest keys. It stops at a key that this node has a claim on, since a claim never lasts long.
void KeyLedger::forget_old() {
  for (const Instant now = loop_.now(); !by_age_.empty(); by_age_.pop_front()) {
    const bool has_expired = by_age_.front().first <= now;
    if (!has_expired && entries_.size() * bytes_per_key + outcome_bytes_ <= max_bytes) return;
    const auto oldest = entries_.find(by_age_.front().second);
    if (oldest->second.claim != Claim::none) return;
    if (!has_expired) keys_evicted.add();
    outcome_bytes_ -= oldest->second.record.outcome.size();
    entries_.erase(oldest);
  }
}

}  // namespace fanlight::cluster
