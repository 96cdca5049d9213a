#include "data/write/write_transaction.h"

#include <gtest/gtest.h>

#include "net/loop.h"
#include "support/rows.h"
#include "support/sample_schema.h"

namespace fanlight::data {
namespace {

// It plays the database for writes to `tags`, and knows the statements that matter by a word each.
struct WriteTransactionTest : testing::Test {
  using Kind = WriteRequest::Kind;

  [[nodiscard]] std::string word_for(const postgres::Statement& statement) const {
    const std::string& sql = statement.sql;
    if (sql.find("fanlight.idempotency_keys") != std::string::npos)
      return sql.starts_with("insert") ? "claim" : sql.starts_with("select") ? "recall" : "remember";
    if (sql.find(tags.source->write_rules_guard) != std::string::npos) return "check";
    if (sql.find("for no key update") != std::string::npos) return "lock";
    if (std::ranges::count(statement.parameters, postgres::Parameter{writer.uid}) > 0) return "assume";
    const std::string verb = sql.substr(0, sql.find(' '));
    return verb == "select" || verb == "set" ? "" : verb;
  }

  postgres::BatchResult answer(const postgres::Batch& batch) {
    postgres::BatchResult result;
    if (!sent.empty()) sent += " |";
    for (const postgres::Statement& statement : batch) {
      const std::string word = word_for(statement);
      if (!word.empty()) sent += (sent.empty() ? "" : " ") + word;
      if (word == failing && !word.empty()) result.error = error;
      if (result.error) continue;
      std::deque<TextRows>& script = answers[word];
      result.rows.push_back(make_rows(script.empty() ? TextRows{} : script.front(), &tags));
      if (!script.empty()) script.pop_front();
    }
    return result;
  }

  WriteTransaction::Outcome run(const WriteRequest& request,
                                WriteTransaction::Manner manner = WriteTransaction::Manner::one_statement) {
    sent.clear();
    WriteTransaction transaction{parse_write(sample_schema(), request, writer.role).value(),
                                 writer,
                                 request,
                                 {.timeout = 1s, .manner = manner}};
    const auto send = [this](postgres::Batch batch) -> Async<postgres::BatchResult> {
      co_return answer(batch);
    };
    return net::Loop{}.run_until(transaction.run(send));
  }

  static std::string text_of(const WriteTransaction::Outcome& outcome) {
    return outcome ? outcome->json : outcome.error().error.code;
  }

  static WriteFailure failure_of(const WriteTransaction::Outcome& outcome) {
    return outcome ? WriteFailure{} : outcome.error();
  }

  const Collection& tags = sample_schema()->collections.at("tags");
  const identity::SqlIdentity writer{.role = "app_user", .uid = "ann"};
  const WriteRequest creation{.path = {"tags"}, .json = R"({"name":"a"})"};
  const WriteRequest two_updates{
      .kind = Kind::update,
      .is_bulk = true,
      .path = {"tags"},
      .json = R"({"updates":[{"id":1,"data":{"name":"a"}},{"id":2,"data":{"name":"b"}}]})"};
  const TextRows first_tag{{"1", "a"}};

  std::map<std::string, std::deque<TextRows>> answers;  // by word, in turn; after them come no rows
  std::string failing;                                  // the word whose statement fails with `error`
  postgres::DatabaseError error{.kind = postgres::DatabaseError::Kind::statement};
  std::string sent;  // the words, with a bar between batches
};

TEST_F(WriteTransactionTest, ASingleWriteIsGuardedAndCommittedInOneRoundTrip) {
  answers["insert"] = {first_tag};
  EXPECT_EQ(text_of(run(creation)), R"({"id":1,"name":"a"})");
  EXPECT_EQ(sent, "begin assume insert check commit");
}

TEST_F(WriteTransactionTest, AnUpdateIsCommittedOnlyIfTheLockedRowHasTheEtag) {
  answers["insert"] = {first_tag};
  const WriteRequest update{.kind = Kind::update,
                            .path = {"tags", "1"},
                            .json = R"({"name":"b"})",
                            .if_match = R"("other", W/)" + run(creation).value().etag};
  answers["lock"] = {first_tag, {{"1", "changed"}}};
  answers["update"] = {{{"1", "b"}}, {{"1", "b"}}};
  EXPECT_EQ(text_of(run(update)), R"({"id":1,"name":"b"})");
  EXPECT_EQ(sent, "begin assume lock update check | commit");
  EXPECT_EQ(text_of(run(update)), "PRECONDITION_FAILED");
  EXPECT_EQ(sent, "begin assume lock update check | rollback");
}

TEST_F(WriteTransactionTest, ABulkUpdateAnswersInTheOrderOfTheRequest) {
  answers["update"] = {{{"2", "b", "2"}, {"1", "a", "1"}}};
  EXPECT_EQ(text_of(run(two_updates)), R"([{"id":1,"name":"a"},{"id":2,"name":"b"}])");
  EXPECT_EQ(sent, "begin assume update check | commit");
}

TEST_F(WriteTransactionTest, ABulkWriteThatMissesARowIsUndoneAndThenNamesIt) {
  answers["update"] = {{{"1", "a", "1"}}, first_tag};
  EXPECT_EQ(failure_of(run(two_updates)).remedy, WriteFailure::Remedy::row_by_row);
  EXPECT_EQ(sent, "begin assume update check | rollback");

  const WriteFailure failure = failure_of(run(two_updates, WriteTransaction::Manner::row_by_row));
  EXPECT_EQ(failure.error.code, "NOT_FOUND");
  EXPECT_EQ(failure.item, 1U);
  EXPECT_EQ(sent, "begin assume update update check | rollback");
}

TEST_F(WriteTransactionTest, AnIdempotencyKeyIsStoredWithTheWriteAndARepeatWritesNothing) {
  WriteRequest request = creation;
  request.idempotency_key = "k";
  answers["insert"] = {first_tag};
  answers["recall"] = {{}, {{"t", "the first answer", ""}}, {{"f", "another request's answer", ""}}};
  EXPECT_FALSE(run(request).value().is_replayed);
  EXPECT_EQ(sent, "begin claim recall | assume insert check | remember commit");
  EXPECT_EQ(text_of(run(request)), "the first answer");
  EXPECT_EQ(sent, "begin claim recall | rollback");
  EXPECT_EQ(text_of(run(request)), "IDEMPOTENCY_KEY_REUSED");
  EXPECT_EQ(sent, "begin claim recall | rollback");
}

TEST_F(WriteTransactionTest, ALostConnectionLeavesDoubtOnlyOnceTheCommitWasSent) {
  error = {.kind = postgres::DatabaseError::Kind::unavailable, .may_have_run = true};
  failing = "check";
  EXPECT_EQ(text_of(run(creation)), "WRITE_OUTCOME_UNKNOWN");
  EXPECT_EQ(text_of(run(two_updates)), "DATABASE_UNAVAILABLE");
  failing = "commit";
  answers["update"] = {{{"1", "a", "1"}, {"2", "b", "2"}}};
  EXPECT_EQ(text_of(run(two_updates)), "WRITE_OUTCOME_UNKNOWN");
}

TEST_F(WriteTransactionTest, AFailedGuardIsTakenForAMigrationAndNotForTheClientsFault) {
  error.sqlstate = "22012";
  for (const char* guard : {"assume", "check"}) {
    failing = guard;
    const WriteFailure failure = failure_of(run(creation));
    EXPECT_EQ(failure.error.code, "COLLECTION_UNAVAILABLE") << guard;
    EXPECT_EQ(failure.remedy, WriteFailure::Remedy::new_schema) << guard;
  }
  failing = "insert";
  EXPECT_EQ(text_of(run(creation)), "VALIDATION_INVALID_VALUE");
}

TEST_F(WriteTransactionTest, AConflictNamesItsConstraintButQuotesNoOtherRow) {
  failing = "insert";
  error.sqlstate = "23505";
  error.message = "Key (name)=(private) already exists";
  error.table = "tags";
  error.constraint = "one_name";
  const DataError told = failure_of(run(creation)).error;
  EXPECT_EQ(told.fault, Fault::conflict);
  EXPECT_EQ(told.details, R"({"sqlstate":"23505","constraint":"one_name"})");
  EXPECT_EQ(told.message.find("private"), std::string::npos);
}

}  // namespace
}  // namespace fanlight::data
