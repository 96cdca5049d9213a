#pragma once

#include "channels/stores/chunks.h"
#include "drivers/postgres/statement.h"

// The statements of the PostgreSQL store for a cluster's unretained channels.
//
// Its tables are unlogged: a commit waits for no disk, and a crash or a failover empties them, which gives
// every channel a new epoch. All nodes append under the lock of one row, and each append adds a row to a log
// of commits, which tells the others what has grown. Channels' rows are locked in the order of their names.
namespace fanlight::channels::cluster_sql {

// Empties the store if it is a copy. The last statement yields the number of the newest commit.
[[nodiscard]] postgres::Batch open();

// Does nothing if the writer has stored this batch or a later one. New channels count their epochs on from
// `first_epoch`, and are remembered for their history's age and `linger`.
[[nodiscard]] postgres::Batch append(std::int64_t writer, std::uint64_t batch,
                                     const std::vector<ChunkedBatch::Part>& parts, std::int64_t first_epoch,
                                     Duration linger);

// One row if the batch is stored: a JSON object of [epoch, last number] by channel.
[[nodiscard]] postgres::Statement outcome(std::int64_t writer, std::uint64_t batch);

// news() yields up to this many of the commits that follow `after`. A row has the commit's number and the
// JSON object of outcome(), which is NULL for this writer's own commits.
inline constexpr int max_news_rows = 500;
[[nodiscard]] postgres::Statement news(std::int64_t after, std::int64_t writer);

// Creates the channels, or sees to it that they are remembered for `lives` from now.
[[nodiscard]] postgres::Statement touch(const std::vector<PageQuery>& queries,
                                        const std::vector<Duration>& lives, std::int64_t first_epoch);

// Each row has the query's index (from 1), the channel's epoch and last number, and then NULLs or a chunk:
// its first number, the bytes after it, and its text.
[[nodiscard]] postgres::Statement pages(const std::vector<PageQuery>& queries);

// Each of these two handles at most `at_a_time` channels, and ends with a row that says whether more work is
// due. shorten_lives() applies to the channels beyond the cap.
[[nodiscard]] postgres::Batch sweep(const config::Config& config, size_t at_a_time);
[[nodiscard]] postgres::Statement shorten_lives(const config::Config& config,
                                                size_t at_a_time);  // of those beyond the cap

}  // namespace fanlight::channels::cluster_sql
