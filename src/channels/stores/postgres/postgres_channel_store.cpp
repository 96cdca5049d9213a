#include "channels/stores/postgres/postgres_channel_store.h"

#include <absl/container/flat_hash_map.h>

#include "base/json/json.h"
#include "base/monitoring/log.h"
#include "channels/stores/envelope.h"
#include "drivers/postgres/own_schema/migrations.h"

namespace fanlight::channels {
namespace {

// The outbox is looked at more often for a while after it was used.
constexpr Duration idle_poll_interval = 100ms;
constexpr Duration busy_poll_interval = 10ms;
constexpr auto busy_poll_period = 10s;

absl::flat_hash_map<std::string, std::int64_t> parse_last_seqs(std::string_view object) {
  absl::flat_hash_map<std::string, std::int64_t> last_seqs;
  for (const auto& [key, seq] : Json::parse(object).value_or(Json{}).children())
    last_seqs[key.as_string().value_or("")] = seq.as_int().value_or(0);
  return last_seqs;
}

}  // namespace

PostgresChannelStore::PostgresChannelStore(net::Loop& loop, const config::Config& config,
                                           const RetentionDisputes& disputes, OtherNodes& others)
    : loop_{loop},
      config_{config},
      disputes_{disputes},
      others_{others},
      writer_{static_cast<std::int64_t>(random_number() / 2)},
      session_{loop,
               config.database,
               {.topic = "fanlight_channels", .tells_of_outages = retains_channels(config)},
               [this] { poll_outbox({}); }} {}

Async<StoreResult<>> PostgresChannelStore::open(Listener& listener) {
  listener_ = &listener;
  StoreResult<> outcome = co_await install();
  if (outcome) outcome = co_await take_sighting();
  if (outcome) has_opened_ = true;
  if (!outcome && !outcome.error().reason.empty()) has_failed_ = true;
  co_return outcome;
}

// Without retained channels there is only the outbox to serve, and none until capture installs the schema.
Async<StoreResult<>> PostgresChannelStore::install() {
  auto survey = co_await session_.survey();
  if (!survey) co_return fail_with(survey.error());
  if (!retains_channels(config_)) {
    if (survey->version == postgres::latest_schema_version()) co_return {};
    if (survey->version < postgres::latest_schema_version()) co_return fail_with(StoreFailure{});
  }
  Result<postgres::Batch>& steps = survey->installation;
  if (!steps) co_return fail_with(StoreFailure{steps.error()});
  if (survey->has_predecessor) steps->add(channel_sql::import_predecessor());
  co_return co_await session_.install(std::move(*steps));
}

Async<StoreResult<>> PostgresChannelStore::take_sighting() {
  postgres::Batch steps;
  if (config_.cluster.is_on()) steps = {channel_sql::lock(), channel_sql::advance_relay()};
  const channel_sql::Opening opening =
      channel_sql::add_opening(steps, seen_, writer_, config_.hub.max_message_size);
  const StoreSession::Answer results = co_await session_.open(std::move(steps));
  if (!results) co_return fail_with(results.error());
  if ((*results)[opening.renumbering].size() > 0) log::warning("{}", renumbering_notice);
  const postgres::Rows& store = (*results)[opening.sighting];
  seen_ = {.numbering = {number_at(store, 0, 0), number_at(store, 0, 1)},
           .commit = number_at(store, 0, 2),
           .writer = number_at(store, 0, 3),
           .doubted_until = WallTime{Duration{number_at(store, 0, 4)}}};
  outbox_ = {number_at((*results)[opening.outbox_id], 0, 0), loop_.now()};
  relayed_up_to_ = 0;
  co_return {};
}

// The NOTIFY is sent after the write has committed, in a second transaction, because it holds a database-wide
// lock until its transaction has committed.
void PostgresChannelStore::run(std::optional<postgres::Statement> write, postgres::Statement query,
                               Callback<Answer> done) {
  postgres::Batch writes;
  postgres::Batch reads;
  if (write) {
    writes.add(channel_sql::lock());
    writes.add(std::move(*write));
    reads.add({"notify fanlight_channels", {}, true});
  }
  const postgres::StatementHandle answer = reads.add(std::move(query));
  const postgres::StatementHandle news = reads.add(channel_sql::news(seen_, writer_));
  session_.run(std::move(writes), std::move(reads),
               [this, answer, news, done = std::move(done)](const StoreSession::Answer& results) mutable {
                 if (!results) {
                   has_failed_ = true;
                   return done(fail_with(results.error()));
                 }
                 if (take_news((*results)[news])) return done(&(*results)[answer]);
                 session_.close();
                 done(fail_with(StoreFailure{.fate = StoreFailure::Fate::in_doubt}));
               });
}

bool PostgresChannelStore::take_news(const postgres::Rows& commits) {
  for (int row = 0; row < commits.size(); ++row) {
    if (number_at(commits, row, 0) <= seen_.commit) continue;
    seen_.commit = number_at(commits, row, 0);
    seen_.writer = number_at(commits, row, 1);
    if (!commits.value(row, 2)) continue;
    for (const auto& [key, seq] : parse_last_seqs(commits.text(row, 2)))
      listener_->on_news(key, seen_.numbering.position_of(seq));
  }
  return commits.size() > 0;
}

void PostgresChannelStore::append(const AppendBatch& batch, StoreCallback<std::vector<Position>> done) {
  run(channel_sql::append(seen_, writer_, batch), channel_sql::outcome(writer_, batch),
      [this, &batch, done = std::move(done)](const Answer& outcome) mutable {
        if (!outcome) return done(fail_with(outcome.error()));
        if ((*outcome)->size() == 0)
          return done(fail_with(StoreFailure{.fate = StoreFailure::Fate::in_doubt}));
        auto last_seqs = parse_last_seqs((*outcome)->text(0, 0));
        std::vector<Position> positions(batch.messages.size());
        for (size_t index = positions.size(); index-- > 0;)
          positions[index] =
              seen_.numbering.position_of(last_seqs[store_key(batch.messages[index]->channel)]--);
        done(std::move(positions));
      });
}

void PostgresChannelStore::read(const std::vector<PageQuery>& queries,
                                StoreCallback<std::vector<StoredPage>> done) {
  run({}, channel_sql::pages(seen_.numbering, queries),
      [this, &queries, done = std::move(done)](const Answer& answer) mutable {
        done(answer.map([&](const postgres::Rows* rows) {
          std::vector<StoredPage> pages(queries.size());
          for (int row = 0; row < rows->size(); ++row) {
            const auto index = number_at<size_t>(*rows, row, 0) - 1;
            pages[index].newest = seen_.numbering.position_of(number_at(*rows, row, 1));
            if (!rows->value(row, 2)) continue;
            pages[index].messages.push_back(
                stored_message(queries[index].channel, seen_.numbering.position_of(number_at(*rows, row, 2)),
                               rows->text(row, 3), rows->text(row, 4)));
          }
          return pages;
        }));
      });
}

Async<PostgresChannelStore::Answer> PostgresChannelStore::ask(const postgres::Statement& query) {
  Pending<Answer> answer;
  run({}, query, answer.callback());
  co_return co_await answer;
}

Async<StoreResult<std::vector<std::string>>> PostgresChannelStore::list(const std::string& after,
                                                                        size_t max_count) {
  const Answer rows = co_await ask(channel_sql::names_after(after, max_count));
  if (!rows) co_return fail_with(rows.error());
  std::vector<std::string> keys((*rows)->size());
  for (int row = 0; row < (*rows)->size(); ++row) keys[row] = (*rows)->text(row, 0);
  co_return keys;
}

Async<StoreResult<size_t>> PostgresChannelStore::prune(const std::vector<Pruning>& channels,
                                                       size_t max_count) {
  const Answer answer = co_await ask(channel_sql::prune(channels, max_count));
  co_return answer.map([](const postgres::Rows* rows) { return number_at<size_t>(*rows, 0, 0); });
}

Async<std::optional<PostgresChannelStore::Relayed>> PostgresChannelStore::read_relayed() {
  if (!session_.is_open()) co_return std::nullopt;
  const Answer answer = co_await ask(channel_sql::relayed_front(relayed_up_to_));
  if (!answer) listener_->on_failure(answer.error());
  if (!answer || (*answer)->size() == 0) co_return std::nullopt;
  const postgres::Rows& rows = **answer;
  relayed_up_to_ = number_at<std::uint64_t>(rows, 0, 0) - 1;
  Relayed relayed{.writer = seen_.numbering.epoch};
  for (int row = 0; row < rows.size(); ++row) {
    relayed.batch.number = number_at<std::uint64_t>(rows, row, 0);
    relayed.batch.messages.push_back(stored_message({}, {}, rows.text(row, 1), rows.text(row, 2)));
    relayed.batch.may_repeat |= relayed.batch.messages.back()->time <= seen_.doubted_until;
  }
  co_return relayed;
}

Async<bool> PostgresChannelStore::delete_relayed(const Relayed& relayed) {
  const Answer answer =
      co_await ask(channel_sql::delete_relayed(relayed.writer, relayed_up_to_, relayed.batch.number));
  if (answer && relayed.writer == seen_.numbering.epoch) relayed_up_to_ = relayed.batch.number;
  if (!answer) listener_->on_failure(answer.error());
  co_return answer.has_value();
}

// If listing the publishers fails, so does the look, which reports it.
void PostgresChannelStore::poll_outbox(std::optional<postgres::Statement> write) {
  if (outbox_.wants_publishers(loop_.now())) {
    run({}, channel_sql::outbox_publishers(), [this](const Answer& rows) {
      if (!rows) return;
      std::vector<OutboxCursor::Xid> xids((*rows)->size());
      for (int row = 0; row < (*rows)->size(); ++row)
        xids[row] = number_at<OutboxCursor::Xid>(**rows, row, 0);
      outbox_.take_publishers(std::move(xids));
    });
  }
  run(std::move(write), channel_sql::outbox_front(outbox_.start(loop_.now())),
      std::bind_front(&PostgresChannelStore::on_polled, this));
}

void PostgresChannelStore::on_polled(const Answer& outbox) {
  if (!outbox) {
    session_.end_poll(idle_poll_interval);
    return listener_->on_failure(outbox.error());
  }
  const postgres::Rows& rows = **outbox;
  std::optional<OutboxCursor::Found> found;
  if (rows.size() > 0) found = {number_at(rows, 0, 0), number_at(rows, rows.size() - 1, 0)};
  outbox_.take_look(found);
  if (found) outbox_used_ = loop_.now();
  std::vector<postgres::Parameter> ids;
  std::vector<postgres::Parameter> keys;
  const bool may_drain = drains_outbox_ && disputes_.has_heard_all() && others_.were_looked_for();
  for (int row = 0; may_drain && row < rows.size(); ++row) {
    const std::string_view channel = rows.text(row, 1);
    if (disputes_.covers(channel) || !others_.admit_from_sql(channel)) continue;
    ids.emplace_back(rows.text(row, 0));
    const ChannelId named = channel_of_key(channel);
    keys.emplace_back(
        store_key(!is_internal(named) && policy_of(config_, named).is_retained ? named : relay_channel()));
  }
  if (ids.empty()) {
    const bool is_busy = loop_.now() < outbox_used_ + busy_poll_period;
    return is_busy ? session_.end_poll(busy_poll_interval) : session_.end_idle_poll(idle_poll_interval);
  }
  poll_outbox(channel_sql::append_from_outbox(seen_, writer_, ids, keys));
  if (on_relayed_) on_relayed_();
}

}  // namespace fanlight::channels
