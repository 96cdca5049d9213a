#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "drivers/postgres/connections/census.h"
#include "drivers/postgres/connections/dial.h"

namespace fanlight::postgres {

// What a connection is wanted for. All after `stream` are clients' work, which may be slow and plentiful.
// `rounds` is the upkeep that every change to a live query waits for.
enum class Purpose : char { upkeep, rounds, stream, requests, rules, live_reads, probes };

// Shares out the process's connections to one URL, among all its threads. It decides, and does no I/O.
//
// Whoever wants a connection takes a Seat, and is told to dial or is given one that another has finished
// with. A connection stays with its seat between transactions, so while there is room nothing changes hands.
//
// - The limit comes from a Census, and from the server's refusals. At the limit, seats wait.
// - Upkeep is served first, and one connection is kept from clients' work for it. Among the rest, the purpose
//   that holds fewest is served first.
// - A connection that has been idle for a while is handed on before another is dialled, or else closed.
//   Those that the next change or request would need are kept warm: while there is room, they stay a minute.
// - When an answer is overdue, idle connections are pinged. If one is silent, and only newer ones answer,
//   all that have not answered are given up together.
class Connections : Pinned {
 public:
  class Seat;

  // Why a connection that runs nothing must stay with its seat.
  enum class Tie : char { none, session, transaction };

  enum class Duty : char {
    none,
    give_back,
    ping,
    census,  // to be answered with note_census()
  };

  // Leave to dial, unless it holds a connection or a failure.
  struct Grant {
    std::unique_ptr<Connection> connection;
    std::optional<DatabaseError> failure;
  };

  // The one for this URL, which lives for as long as anybody holds it.
  [[nodiscard]] static std::shared_ptr<Connections> of(const std::string& url);

  explicit Connections(std::string_view url) : address_{Address::parse(url)} {}

  [[nodiscard]] Result<Address> address() const;
  void note_host(std::string_view name, std::string_view port);  // of a dial that succeeded

  [[nodiscard]] Pooling pooling() const { return pooling_; }

  // Whether no connection is open, and the last attempt to make one failed.
  [[nodiscard]] bool is_down() const;

  // How many connections clients' work may hold together.
  [[nodiscard]] size_t room_for_clients() const;

  // A connection drops its prepared statements when this version has changed.
  [[nodiscard]] size_t statements_version() const { return statements_version_; }
  void outdate_statements() { ++statements_version_; }

  // ALTER DATABASE and ALTER ROLE give their settings only to new connections. One that is older than this
  // version is closed as soon as nothing ties it to its seat.
  [[nodiscard]] size_t settings_version() const { return settings_version_; }
  void outdate_settings() { ++settings_version_; }

  // Nothing if the database would not say.
  void note_census(std::optional<Census> census, Instant now);

  // Logs, once, that something was left undone because of a transaction pooler.
  void warn_of_pooler();

  // The backends of connections that fell silent. They may still hold locks, snapshots and slots.
  [[nodiscard]] std::vector<Parameter> take_lost_backends();

 private:
  struct Tally;

  [[nodiscard]] Tally tally() const;
  [[nodiscard]] size_t capacity() const { return std::min(limit_, ceiling_.value_or(limit_)); }
  [[nodiscard]] bool may_dial(const Seat& waiter, const Tally& held, Instant now) const;
  [[nodiscard]] std::vector<Seat*> waiters_in_turn(const Tally& held) const;
  [[nodiscard]] Seat* heir_of(const Seat& holder, bool is_idle) const;
  [[nodiscard]] Seat* find_donor(const Seat& waiter, const Tally& held, bool has_room, Instant now) const;
  void serve_waiters(Instant now);
  void note_shortage(Instant now);
  [[nodiscard]] bool claim_census(const Seat& seat, Instant now);
  void call_roll(Instant now);
  void give_up_unanswered(const Seat& silent, Instant now);

  std::atomic<Pooling> pooling_ = Pooling::unknown;
  std::atomic<size_t> statements_version_ = 0;
  std::atomic<size_t> settings_version_ = 0;
  std::atomic<bool> has_warned_of_pooler_ = false;

  mutable std::mutex mutex_;  // for all below, and for each seat's state
  Result<Address> address_;
  std::vector<Seat*> seats_;  // the oldest first
  size_t waiting_ = 0;
  size_t limit_ = needed_connections;
  std::optional<Census> census_;
  size_t counted_ = 0;  // how many were open when the last census began
  Instant next_census_;
  bool needs_census_ = true;
  std::optional<size_t> ceiling_;  // how many we had when the server refused one more
  Instant next_dial_above_ceiling_;
  bool has_failed_ = false;
  Instant next_warning_;
  Instant next_refusal_warning_;
  Instant roll_called_at_;
  std::vector<Parameter> lost_backends_;
};

// One claim to a connection, from asking for it until it is given back or lost. It belongs to its loop.
class Connections::Seat : Pinned {
 public:
  // `on_call` runs on the loop when there may be a grant, a duty, or an order to give the connection up.
  Seat(net::Loop& loop, std::shared_ptr<Connections> connections, Purpose purpose, Task on_call);
  ~Seat();

  [[nodiscard]] std::optional<Grant> take_grant();

  // How a dial ended. After a refusal, the seat waits again if that gives true, and is otherwise finished.
  void note_dialled(Pooling pooling);
  [[nodiscard]] bool waits_after(const DialFailure& failure);

  // Whether a census should come before the first work. It is then this seat's duty.
  [[nodiscard]] bool owes_census();

  void work();

  // Call it when the work is done, and duty() on any call after that.
  [[nodiscard]] Duty rest(Tie tie);
  [[nodiscard]] Duty duty();

  void give_back(std::unique_ptr<Connection> connection);  // null if it was closed
  void note_lost(bool was_silent, std::string backend);

  // If set, the connection must be given up unless it has had input since then.
  [[nodiscard]] std::optional<Instant> take_doubt();

 private:
  friend class Connections;

  enum class State : char { waiting, dialling, busy, resting, finished };

  [[nodiscard]] bool is_for_clients() const { return purpose_ > Purpose::stream; }
  [[nodiscard]] bool is_open() const { return state_ == State::busy || state_ == State::resting; }
  [[nodiscard]] bool is_free() const { return state_ == State::resting && tie_ == Tie::none; }
  [[nodiscard]] bool is_surplus(Instant now) const;
  [[nodiscard]] Duty find_duty(bool is_idle, Instant now);
  void enter(State state, Instant now);
  void grant(Grant grant, Instant now);
  void call();
  void on_timer();

  net::Loop& loop_;
  const std::shared_ptr<Connections> all_;
  const Purpose purpose_;
  const std::shared_ptr<Task> on_call_;
  net::Timer timer_{loop_, [this] { on_timer(); }};

  State state_ = State::finished;
  Instant since_;  // when it entered its state
  Tie tie_ = Tie::none;
  std::optional<Grant> grant_;
  bool is_recalled_ = false;
  bool has_expired_ = false;
  bool has_worked_ = false;
  SignsOfLife signs_;
  std::optional<Instant> asked_at_;  // the first roll call that it has not answered
  std::optional<Instant> doubt_;
};

}  // namespace fanlight::postgres
