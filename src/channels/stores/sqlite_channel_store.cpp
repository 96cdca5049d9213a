#include "channels/stores/sqlite_channel_store.h"

#include <array>

#include <absl/container/flat_hash_map.h>

#include "base/monitoring/log.h"
#include "channels/stores/envelope.h"
#include "channels/stores/numbering.h"
#include "drivers/sqlite/mark_file.h"
#include "drivers/sqlite/store_file.h"

namespace fanlight::channels {
namespace {

// Messages are filed by arrival, so that a commit to many channels writes their bodies to few pages.
constexpr std::array<std::string_view, 1> channel_file_migrations{R"(
  create table store (epoch integer not null, base integer not null, commits integer not null,
                      mark_birth integer not null);
  create table channels (name text primary key, last_seq integer not null) without rowid;
  create table messages (channel text not null, seq integer not null, stored_at integer not null,
                         envelope text not null, data text not null, unique (channel, seq));)"};

// Binds the values, which must outlive its use, and leaves the statement ready for the next ones.
class BoundStatement : Pinned {
 public:
  template <class... Values>
  explicit BoundStatement(SQLite::Statement& statement, const Values&... values) : statement_{statement} {
    int index = 0;
    (bind(++index, values), ...);
  }
  ~BoundStatement() { statement_.tryReset(); }

  SQLite::Statement* operator->() const { return &statement_; }
  [[nodiscard]] std::int64_t number(int column) const { return statement_.getColumn(column).getInt64(); }
  [[nodiscard]] std::string text(int column) const { return statement_.getColumn(column).getString(); }

 private:
  void bind(int index, const std::string& text) { statement_.bindNoCopy(index, text); }
  void bind(int index, std::int64_t number) { statement_.bind(index, number); }

  SQLite::Statement& statement_;
};

// Answers how many rows it changed.
template <class... Values>
int execute(SQLite::Statement& statement, const Values&... values) {
  const BoundStatement bound{statement, values...};
  return bound->exec();
}

std::int64_t wall_milliseconds() { return wall_now().time_since_epoch().count(); }

class SqliteChannelStore final : public RetainingStore {
 public:
  SqliteChannelStore(net::Loop& loop, std::unique_ptr<SQLite::Database> file,
                     const std::filesystem::path& mark)
      : loop_{loop}, file_{std::move(file)}, mark_{mark} {
    file_->exec("pragma cache_size = -16384; pragma wal_autocheckpoint = 4096");
    settle_numbering();
  }

  Async<StoreResult<>> open(Listener& /*listener*/) override {
    co_return outcome_of<void>([this] {
      SQLite::Transaction transaction{*file_};
      commit(transaction);
      return StoreResult<>{};
    });
  }

  void append(const AppendBatch& batch, StoreCallback<std::vector<Position>> done) override {
    attempt(std::move(done), [&] {
      SQLite::Transaction transaction{*file_};
      const std::int64_t now = wall_milliseconds();
      absl::flat_hash_map<std::string, std::int64_t> last_seqs;
      std::vector<Position> positions;
      positions.reserve(batch.messages.size());
      for (const auto& message : batch.messages) {
        const auto [entry, is_new] = last_seqs.try_emplace(store_key(message->channel));
        auto& [key, seq] = *entry;
        if (is_new) seq = last_seq(key);
        execute(add_message_, key, ++seq, now, envelope_of(*message), message->data);
        positions.push_back(numbering_.position_of(seq));
      }
      for (const auto& [key, seq] : last_seqs) execute(set_last_seq_, key, seq);
      commit(transaction);
      return positions;
    });
  }

  void read(const std::vector<PageQuery>& queries, StoreCallback<std::vector<StoredPage>> done) override {
    attempt(std::move(done), [&] {
      std::vector<StoredPage> pages;
      pages.reserve(queries.size());
      for (const PageQuery& query : queries) pages.push_back(read_page(query));
      return pages;
    });
  }

  Async<StoreResult<std::vector<std::string>>> list(const std::string& after, size_t max_count) override {
    co_return outcome_of<std::vector<std::string>>([&] {
      std::vector<std::string> keys;
      for (const BoundStatement rows{names_after_, after}; keys.size() < max_count && rows->executeStep();)
        keys.push_back(rows.text(0));
      return keys;
    });
  }

  // It waits first, so that appends get their turns between the steps of a long pruning.
  Async<StoreResult<size_t>> prune(const std::vector<Pruning>& channels, size_t max_count) override {
    co_await loop_.sleep(1ms);
    co_return outcome_of<size_t>([&] {
      SQLite::Transaction transaction{*file_};
      size_t deleted = 0;
      for (const auto& [key, retention] : channels) {
        const auto allowed = static_cast<std::int64_t>(max_count - deleted);
        deleted += execute(delete_before_, key, first_kept(key, 0, retention), allowed);
      }
      transaction.commit();
      return deleted;
    });
  }

 private:
  // The work blocks the loop, so it is posted to the next turn. That lets this turn's answers leave first.
  template <class Value, class Work>
  void attempt(StoreCallback<Value> done, Work work) {
    loop_.post([this, done = std::move(done), work]() mutable { done(outcome_of<Value>(work)); });
  }

  template <class Value, class Work>
  StoreResult<Value> outcome_of(const Work& work) try {
    return work();
  } catch (const SQLite::Exception& error) {
    return fail_with(StoreFailure{file_->getFilename() + ": " + error.what()});
  }

  void settle_numbering() {
    const auto mark = mark_.read();
    bool has_lost = mark.has_value();
    numbering_ = Numbering::first();
    if (SQLite::Statement row{*file_, "select epoch, base, commits, mark_birth from store"};
        row.executeStep()) {
      numbering_ = {row.getColumn(0).getInt64(), row.getColumn(1).getInt64()};
      commits_ = row.getColumn(2).getInt64();
      has_lost = row.getColumn(3).getInt64() != mark_.birth() ||
                 (mark && ((*mark)[0] != numbering_.epoch || (*mark)[2] > commits_));
    }
    if (has_lost) {
      log::warning("{}", renumbering_notice);
      numbering_ = Numbering{.base = std::max(numbering_.base, mark ? (*mark)[1] : 0)}.after_loss();
    }
    SQLite::Transaction transaction{*file_};
    file_->exec(fmt::format("delete from store; insert into store values ({}, {}, 0, {})", numbering_.epoch,
                            numbering_.base, mark_.birth()));
    commit(transaction);
    mark_.sync();
  }

  void commit(SQLite::Transaction& transaction) {
    execute(set_commits_, commits_ + 1);
    transaction.commit();
    mark_.write({numbering_.epoch, numbering_.base, ++commits_});
  }

  std::int64_t last_seq(const std::string& key) {
    const BoundStatement row{get_last_seq_, key};
    return row->executeStep() ? row.number(0) : 0;
  }

  // The number of the oldest kept message above `after`, or else the next one to be given.
  std::int64_t first_kept(const std::string& key, std::int64_t after, const Retention& bounds) {
    const std::int64_t last = last_seq(key);
    const BoundStatement row{first_stored_since_, key,
                             std::max(after, last - static_cast<std::int64_t>(bounds.count)),
                             wall_milliseconds() - bounds.age.count()};
    return row->executeStep() ? row.number(0) : last + 1;
  }

  StoredPage read_page(const PageQuery& query) {
    const std::string key = store_key(query.channel);
    StoredPage page{.newest = numbering_.position_of(last_seq(key))};
    if (query.max_count == 0) return page;
    const BoundStatement rows{messages_from_, key,
                              first_kept(key, numbering_.stored_number(query.after), query.bounds)};
    for (size_t bytes = 0;
         page.messages.size() < query.max_count && bytes < history_page_bytes && rows->executeStep();) {
      const std::string envelope = rows.text(1);
      const std::string data = rows.text(2);
      bytes += envelope.size() + data.size();
      page.messages.push_back(
          stored_message(query.channel, numbering_.position_of(rows.number(0)), envelope, data));
    }
    return page;
  }

  net::Loop& loop_;
  std::unique_ptr<SQLite::Database> file_;
  sqlite::MarkFile mark_;  // the epoch, the base and the count of commits
  Numbering numbering_;
  std::int64_t commits_ = 0;
  SQLite::Statement set_commits_{*file_, "update store set commits = ?"};
  SQLite::Statement get_last_seq_{*file_, "select last_seq from channels where name = ?"};
  SQLite::Statement set_last_seq_{
      *file_, "insert into channels values (?, ?) on conflict do update set last_seq = excluded.last_seq"};
  SQLite::Statement names_after_{*file_, "select name from channels where name > ? order by name"};
  SQLite::Statement add_message_{*file_, "insert into messages values (?, ?, ?, ?, ?)"};
  SQLite::Statement first_stored_since_{
      *file_,
      "select seq from messages where channel = ? and seq > ? and stored_at > ? order by seq limit 1"};
  SQLite::Statement messages_from_{
      *file_, "select seq, envelope, data from messages where channel = ? and seq >= ? order by seq"};
  SQLite::Statement delete_before_{*file_,
                                   "delete from messages where rowid in (select rowid from messages"
                                   " where channel = ? and seq < ? order by seq limit ?)"};
};

}  // namespace

Result<std::unique_ptr<RetainingStore>> open_sqlite_channel_store(net::Loop& loop,
                                                                  const std::filesystem::path& folder) {
  auto file = sqlite::open_store_file(folder / "channels.sqlite", channel_file_migrations);
  if (!file) return fail(file.error());
  try {
    return std::make_unique<SqliteChannelStore>(loop, std::move(*file), folder / "channels.mark");
  } catch (const std::runtime_error& error) {
    return fail(
        fmt::format("cannot keep channels in {} (server.data_dir): {}", folder.string(), error.what()));
  }
}

}  // namespace fanlight::channels
