#pragma once

#include <deque>
#include <mutex>
#include <string>

#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_map.h>

#include "cluster/cluster.h"

namespace fanlight::cluster {

// Idempotency keys: lets one caller at a time, of all nodes, do the work under a key, and remembers what came
// of it. Any thread may call it.
//
// A node notes its claim and then asks all others, so of two that race at least one hears of the other; the
// lower id wins. Every node keeps the outcomes that it hears of, and a newer node finds them by asking.
class KeyLedger : Pinned {
 public:
  static constexpr size_t max_bytes = 64 * megabyte;  // beyond it, the oldest keys are forgotten early

  enum class Ruling : char {
    granted,      // do the work, or what an earlier outcome left of it, and then call settle()
    done,         // the outcome is final
    busy,         // ask again soon
    misused,      // the key was used for other work
    unreachable,  // a node did not answer
    orphaned,     // a node went away while it had the key, and may have done the work
  };

  struct Decision {
    Ruling ruling;
    std::string outcome;  // JSON; empty if there is none yet
  };

  // Construct it before the cluster starts. `cluster` is null for a lone node. The loop only tells the time.
  KeyLedger(const net::Loop& loop, Cluster* cluster, NodeId own);

  // `key` and `work` are short and ASCII. `work` tells one piece of work from another.
  void claim(const std::string& key, std::string work, net::Loop& caller, Callback<Decision> done);
  // Records the outcome of granted work and releases the key. Returns the journal's entry for the outcome.
  std::string settle(const std::string& key, std::string outcome, bool is_final);

  // A journal lets keys outlive all nodes. It gets this entry ahead of the work, and settle()'s after it.
  [[nodiscard]] std::string claim_entry(const std::string& key) const;
  // Takes in the journal's entries, which must come in its order. Those up to last_recalled() are ignored.
  void recall(std::uint64_t seq, Json entry);
  [[nodiscard]] std::uint64_t last_recalled();

 private:
  enum class Claim : char { none, asking, outranked, working };

  struct Record {
    std::uint64_t round = 0;  // how often work was done under the key
    bool is_final = false;
    std::string work;
    std::string outcome;
  };

  struct Entry {
    Record record;
    Claim claim = Claim::none;
    std::string claimed_work;
    std::vector<NodeId> claimants;  // other nodes that asked, and have not said what came of it
  };

  [[nodiscard]] static std::string record_json(const Record& record);
  [[nodiscard]] std::string release_entry(const std::string& key, const Record& record) const;
  [[nodiscard]] static std::optional<Decision> ruling_of(const Record& record, std::string_view work);

  [[nodiscard]] Entry& entry_of(const std::string& key);
  void forget_old();
  void adopt(Entry& entry, Record record);
  void adopt(Entry& entry, Json record);
  [[nodiscard]] Decision decide(const std::string& key, const Replies& replies);
  [[nodiscard]] Ruling weigh(Entry& entry, const Replies& replies);
  void release(const std::string& key, Entry& entry, bool has_news);
  [[nodiscard]] std::string hear_claim(Json claim);
  void note_claim(Entry& entry, NodeId node) const;
  void note_release(Json release);

  const net::Loop& loop_;
  Cluster* cluster_;
  const NodeId own_;
  std::mutex mutex_;
  absl::flat_hash_map<std::string, Entry> entries_;
  std::deque<std::pair<Instant, std::string>> by_age_;
  size_t outcome_bytes_ = 0;
  std::uint64_t last_recalled_ = 0;
};

}  // namespace fanlight::cluster
