#include "data/read/shared_reads.h"

#include <algorithm>
#include <span>

#include "base/monitoring/metrics.h"

namespace fanlight::data {
namespace {

constexpr size_t largest_group = 16;

// Together these end a shared transaction within 200 ms, after which the pool would hold it against the first
// member.
constexpr Duration shared_statement_timeout = 20ms;
constexpr Duration shared_transaction_patience = 30ms;
constexpr size_t reads_between_time_checks = 4;

constexpr Duration spoiler_memory = 5s;

const Counter shared_reads_total{"fanlight_database_shared_reads_total",
                                 "One-off reads that were answered from a transaction shared with others."};

// Whether we know all the code that reading the source runs, and that it leaves nothing for the next reader.
bool leaves_no_trace(const Source* source) {
  return !source->reach.is_opaque && source->reach.leaky_functions.empty();
}

}  // namespace

bool SharedReads::may_share(const QueryRead& read) const {
  const Instant now = loop_.now();
  return read.query()->schema == schemas_.newest() && !spoiling_owners_.get(read.identity().owner, now) &&
         !spoiling_statements_.get(read.sql_hash(), now);
}

Async<SharedReads::Turn> SharedReads::take_turn(QueryRead& read) {
  const Owner owner = read.identity().owner;
  Key key{read.identity().role, sources_of(*read.query())};
  const auto open = open_groups_.find(key);
  // A group waits under its first member's name, so that one must have no other work to hold it up.
  const bool has_group = open != open_groups_.end() || !pool_.has_work_of(owner);
  if (has_group && !pool_.is_heavy(owner) && std::ranges::all_of(key.second, leaves_no_trace) &&
      may_share(read)) {
    Pending<std::optional<Turn>> turn;
    Member member{&read, turn.callback()};
    if (open == open_groups_.end()) {
      groups_.spawn(lead(std::move(key), std::move(member)));
    } else {
      open->second->push_back(std::move(member));
      if (open->second->size() == largest_group) open_groups_.erase(open);
    }
    std::optional<Turn> taken = co_await turn;
    if (taken) co_return std::move(*taken);
  }
  co_return co_await pool_.lend(owner);
}

Async<> SharedReads::lead(Key key, Member first) {
  Group group;
  group.push_back(std::move(first));
  open_groups_[key] = &group;
  postgres::Pool::Loan loan = co_await pool_.lend(group.front().read->identity().owner);
  if (group.size() < largest_group) open_groups_.erase(key);

  const auto is_fit = [this](const Member& member) { return may_share(*member.read); };
  if (loan && group.size() > 1 && std::ranges::count_if(group, is_fit) > 1) {
    Group fit;
    for (Member& member : group)
      is_fit(member) ? fit.push_back(std::move(member)) : member.resume(std::nullopt);
    co_return co_await read_together(std::move(fit), std::move(*loan));
  }
  // An outage is everyone's, but only the first member has waited for as long as the pool allows.
  std::optional<postgres::DatabaseError> outage;
  if (!loan && loan.error().kind != postgres::DatabaseError::Kind::busy) outage = loan.error();
  group.front().resume(Turn{std::move(loan)});
  for (Member& member : std::span{group}.subspan(1))
    member.resume(outage ? std::optional<Turn>{postgres::Pool::Loan{fail_with(*outage)}} : std::nullopt);
}

Async<> SharedReads::read_together(Group group, postgres::Pool::Lease lease) {
  ReadTransaction transaction{
      {std::min(config_.statement_timeout, shared_statement_timeout), config_.time_zone}};
  for (size_t place = 0; place < group.size(); ++place) {
    if (place > 0 && place % reads_between_time_checks == 0)
      transaction.stop_if_older_than(shared_transaction_patience);
    group[place].read->add_to(transaction);
  }
  postgres::BatchResult result = co_await lease.run(transaction.finish());

  if (result.error) note_spoilers(group, result);
  for (Member& member : group) {
    auto reading = member.read->interpret(transaction, result);
    if (reading) shared_reads_total.add();
    member.resume(reading ? std::optional<Turn>{std::move(*reading)} : std::nullopt);
  }
}

// If no read has failed itself, as when the time was up, any that has run may be the cause.
void SharedReads::note_spoilers(const Group& group, const postgres::BatchResult& result) {
  const auto has_failed = [&result](const Member& member) { return member.read->has_failed_in(result); };
  const bool is_cause_known = std::ranges::any_of(group, has_failed);
  const Instant now = loop_.now();
  for (const Member& member : group) {
    if (is_cause_known ? !has_failed(member) : !member.read->has_run_in(result)) continue;
    spoiling_owners_.set(member.read->identity().owner, true, now + spoiler_memory, now);
    spoiling_statements_.set(member.read->sql_hash(), true, now + spoiler_memory, now);
  }
}

}  // namespace fanlight::data
