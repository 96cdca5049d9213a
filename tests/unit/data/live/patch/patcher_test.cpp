#include "data/live/patch/patcher.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "support/rows.h"
#include "support/sample_schema.h"

namespace fanlight::data {
namespace {

// Users watch the first two rows of `tags`, so a window has 14. It answers each probe from the rows that its
// asker may see in its snapshot.
struct PatcherTest : testing::Test {
  using Tags = std::map<int, std::string>;

  struct User {
    Tags before;
    Tags after;  // starts as `before`
    LiveQueryPtr live = std::make_shared<LiveQuery>();
    bool is_answered = true;
    std::string reread;
  };

  // The user sees the tags 10, 20 and so on.
  User& watch(int count) {
    User& user = users.emplace_back();
    TextRows first;
    for (int id = 10; id <= 10 * count; id += 10) {
      user.before[id] = user.after[id] = "old";
      if (first.size() < shape->window_size) first.push_back({std::to_string(id), "old"});
    }
    LiveQuery& live = *user.live;
    live.shape = shape;
    std::vector<RowPtr> rows = decode_rows(live.query(), make_rows(first, &tags));
    store.intern(rows);
    live.window = store.intern(Window{rows, first.size() == user.before.size()});
    live.page = store.intern(Page{*shape->query, page_rows(live.query(), *live.window), user.before.size()});
    live.subscribers.insert(std::make_shared<Subscriber>(loop, nullptr, nullptr, [](const PageResult&) {}));
    return user;
  }

  User& user_of(const LiveQuery& live) {
    return *std::ranges::find(users, &live, [](const User& user) { return user.live.get(); });
  }

  void answer(Probe& probe) {
    const User& user = user_of(*probe.asker);
    if (!user.is_answered) return;
    const std::string keys = probe.statement->parameters.back().value();
    TextRows rows;
    for (const auto& [id, name] : probe.snapshot == "before" ? user.before : user.after) {
      const std::string key = std::to_string(id);
      if (keys == key || keys.find('"' + key + '"') != std::string::npos) rows.push_back({key, name});
    }
    probe.take(make_rows(rows, &tags));
  }

  // Every user is told that these rows were updated, whoever may see them.
  void patch(const KeyList& keys) {
    const auto run_probes = [this](std::vector<Probe> probes) -> Async<> {
      for (Probe& probe : probes) answer(probe);
      co_return;
    };
    const auto read = [this](LiveQuery& live, std::optional<std::uint64_t> total) {
      user_of(live).reread = total ? fmt::format("read again, of {}", *total) : "read and count again";
    };
    Patcher patcher{{.run_probes = run_probes,
                     .store = store,
                     .config = settings,
                     .before = {1, "before"},
                     .after = {2, "after"},
                     .read = read}};
    std::vector<Candidate> candidates;
    for (const std::string_view key : keys) candidates.push_back({key, true, true});
    for (const User& user : users) patcher.add({user.live, candidates});
    Scope scope;
    scope.spawn(patcher.run());
    EXPECT_TRUE(scope.is_idle());
  }

  // What came of the round for that user.
  static std::string sent_to(const User& user) {
    if (!(*user.live->subscribers.begin())->has_result) return user.reread.empty() ? "nothing" : user.reread;
    std::string text;
    for (const RowPtr& row : user.live->page->rows)
      text += fmt::format("{} {}, ", row->key, Json::trusted(row->json)["name"].as_string().value());
    return text + fmt::format("of {}", user.live->page->total.value());
  }

  const Collection& tags = sample_schema()->collections.at("tags");
  net::Loop loop;
  config::LiveConfig settings;
  RowStore store;
  std::shared_ptr<const Shape> shape = std::make_shared<Shape>(
      std::make_shared<QueryRequest>(QueryRequest{.path = {"tags"}, .json = R"({"orderBy":"id","limit":2})"}),
      "", sample_schema(), settings);
  std::deque<User> users;
};

TEST_F(PatcherTest, NewAndEditedRowsTakeThePlacesThatTheDatabaseGivesThem) {
  User& ann = watch(3);
  ann.after[15] = "new";
  ann.after[10] = "edited";
  patch({"15", "10"});
  EXPECT_EQ(sent_to(ann), "10 edited, 15 new, of 4");
}

TEST_F(PatcherTest, ASpareRowFillsThePlaceOfOneThatLeaves) {
  User& ann = watch(30);
  ann.after.erase(10);
  patch({"10"});
  EXPECT_EQ(sent_to(ann), "20 old, 30 old, of 29");
}

TEST_F(PatcherTest, RowsBeyondTheWindowChangeOnlyTheTotal) {
  User& ann = watch(30);
  ann.after.erase(280);
  ann.after.erase(290);
  ann.after[300] = "edited";
  ann.after[999] = "new";
  patch({"280", "290", "300", "999"});
  EXPECT_EQ(sent_to(ann), "10 old, 20 old, of 29");
}

TEST_F(PatcherTest, ARowReachesOnlyThoseForWhomTheDatabaseReturnedIt) {
  User& ann = watch(3);
  User& bo = watch(3);
  User& cy = watch(3);
  ann.after[5] = cy.after[5] = "new";
  patch({"5"});
  EXPECT_EQ(sent_to(ann), "5 new, 10 old, of 4");
  EXPECT_EQ(sent_to(bo), "nothing");
  EXPECT_EQ(cy.live->page, ann.live->page);
}

TEST_F(PatcherTest, AQueryThatRunsOutOfSpareRowsIsReadAgainWithoutACount) {
  User& ann = watch(30);
  ann.after.erase(ann.after.begin(), ann.after.find(140));
  patch({"10", "20", "30", "40", "50", "60", "70", "80", "90", "100", "110", "120", "130"});
  EXPECT_EQ(sent_to(ann), "read again, of 17");
}

TEST_F(PatcherTest, AQueryWhoseProbeFailsIsReadAgainAndTheOthersArePatched) {
  User& ann = watch(3);
  User& bo = watch(3);
  ann.is_answered = false;
  ann.after[10] = bo.after[10] = "edited";
  patch({"10"});
  EXPECT_EQ(sent_to(ann), "read and count again");
  EXPECT_EQ(sent_to(bo), "10 edited, 20 old, of 3");
}

TEST_F(PatcherTest, ASpareRowThatTheDatabaseNoLongerReturnsIsNotSent) {
  User& ann = watch(30);
  ann.after.erase(10);
  ann.after.erase(30);
  patch({"10"});
  EXPECT_EQ(sent_to(ann), "read and count again");
}

}  // namespace
}  // namespace fanlight::data
