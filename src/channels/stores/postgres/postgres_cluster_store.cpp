#include "channels/stores/postgres/postgres_cluster_store.h"

#include <absl/container/flat_hash_map.h>

#include "base/json/json.h"
#include "channels/stores/postgres/cluster_sql.h"

namespace fanlight::channels {
namespace {

constexpr Duration listening_poll_interval = 500ms;
constexpr Duration deaf_poll_interval = 10ms;
constexpr Duration table_sweep_interval = 1s;
constexpr size_t lives_shortened_at_a_time = 20'000;  // more than a batch can name

absl::flat_hash_map<std::string, Position> parse_newest(std::string_view object) {
  absl::flat_hash_map<std::string, Position> newest;
  for (const auto& [key, pair] : Json::parse(object).value_or(Json{}).children()) {
    auto items = pair.children();
    const Epoch epoch{(*items).value.as_uint().value_or(0)};
    newest[key.as_string().value_or("")] = {epoch, (*++items).value.as_uint().value_or(0)};
  }
  return newest;
}

}  // namespace

PostgresClusterStore::PostgresClusterStore(net::Loop& loop, const config::Config& config)
    : loop_{loop},
      config_{config},
      session_{loop, config.database, {.topic = "fanlight_recent"}, [this] { poll(); }} {}

Async<StoreResult<>> PostgresClusterStore::open(Listener& listener) {
  listener_ = &listener;
  auto survey = co_await session_.survey();
  if (!survey) co_return fail_with(survey.error());
  Result<postgres::Batch>& steps = survey->installation;
  if (!steps) co_return fail_with(StoreFailure{steps.error()});
  steps->append(cluster_sql::open());
  const Answer results = co_await session_.open(std::move(*steps));
  if (!results) co_return fail_with(results.error());
  last_commit_ = number_at(results->back(), 0, 0);
  sweep_timer_.start(table_sweep_interval);
  cap_timer_.start(table_sweep_interval);
  co_return {};
}

// A batch that may repeat needs no care: whatever set its database back has done the same to this store.
void PostgresClusterStore::append_as(std::int64_t writer, const AppendBatch& batch,
                                     StoreCallback<std::vector<Position>> done) {
  ChunkedBatch chunked{config_, batch};
  note_call(chunked.parts().size());
  postgres::Batch writes = cluster_sql::append(writer, batch.number, chunked.parts(), fresh_id(),
                                               channel_life(config_, {.age = 0ms}));
  session_.run(
      std::move(writes), {cluster_sql::outcome(writer, batch.number)},
      [this, writer, chunked = std::move(chunked), done = std::move(done)](const Answer& results) mutable {
        if (!results) return done(fail_with(results.error()));
        if (writer != own_writer()) session_.wake();
        const postgres::Rows& outcome = results->back();
        if (outcome.size() == 0)
          return writer == own_writer() ? done(fail_with(StoreFailure{.fate = StoreFailure::Fate::in_doubt}))
                                        : done({});
        auto newest = parse_newest(outcome.text(0, 0));
        for (ChunkedBatch::Part& part : chunked.parts()) part.newest = newest[part.key];
        done(chunked.positions());
      });
}

void PostgresClusterStore::read(const std::vector<PageQuery>& queries,
                                StoreCallback<std::vector<StoredPage>> done) {
  std::vector<Duration> lives;
  lives.reserve(queries.size());
  for (const PageQuery& query : queries)
    lives.push_back(channel_life(config_, history_bounds(config_, query.channel)));
  note_call(queries.size());
  session_.run({cluster_sql::touch(queries, lives, fresh_id())}, {cluster_sql::pages(queries)},
               [&queries, done = std::move(done)](const Answer& answer) mutable {
                 if (!answer) return done(fail_with(answer.error()));
                 const postgres::Rows& rows = answer->back();
                 std::vector<StoredPage> pages(queries.size());
                 for (int row = 0; row < rows.size(); ++row) {
                   const size_t index = number_at<std::uint64_t>(rows, row, 0) - 1;
                   pages[index].newest = {Epoch{number_at<std::uint64_t>(rows, row, 1)},
                                          number_at<std::uint64_t>(rows, row, 2)};
                   add_chunk_to_page(pages[index], queries[index], number_at<std::uint64_t>(rows, row, 3),
                                     number_at<std::uint64_t>(rows, row, 4), rows.text(row, 5));
                 }
                 const auto is_missing = [](const StoredPage& page) {
                   return page.newest.epoch == Epoch::unknown;
                 };
                 if (std::ranges::any_of(pages, is_missing)) return done(fail_with(StoreFailure{}));
                 done(std::move(pages));
               });
}

void PostgresClusterStore::poll() {
  session_.run({}, {cluster_sql::news(last_commit_, own_writer())}, [this](const Answer& commits) {
    if (commits) take_news(commits->back());
    if (commits && commits->back().size() == cluster_sql::max_news_rows) session_.wake();
    session_.end_poll(session_.is_listening() ? listening_poll_interval : deaf_poll_interval);
    if (!commits) listener_->on_failure(commits.error());
  });
}

void PostgresClusterStore::take_news(const postgres::Rows& commits) {
  absl::flat_hash_map<std::string, Position> newest;
  for (int row = 0; row < commits.size(); ++row) {
    last_commit_ = number_at(commits, row, 0);
    if (!commits.value(row, 1)) continue;
    for (const auto& [key, position] : parse_newest(commits.text(row, 1))) newest[key] = position;
  }
  for (const auto& [key, position] : newest) listener_->on_news(key, position);
}

void PostgresClusterStore::sweep() {
  tidy(cluster_sql::sweep(config_, take_sweep_size()), sweep_timer_, table_sweep_interval);
}

// This runs seldom, since it has to count the channels.
void PostgresClusterStore::shorten_lives() {
  tidy({cluster_sql::shorten_lives(config_, lives_shortened_at_a_time)}, cap_timer_,
       config_.cluster.lease / 4);
}

void PostgresClusterStore::tidy(postgres::Batch steps, net::Timer& again, Duration pause) {
  if (!session_.is_open()) return;
  session_.run(std::move(steps), {}, [this, &again, pause](const Answer& is_more_due) {
    again.start(is_more_due && is_more_due->back().is_true(0, 0) ? 0ms : pause);
    if (!is_more_due) listener_->on_failure(is_more_due.error());
  });
}

}  // namespace fanlight::channels
