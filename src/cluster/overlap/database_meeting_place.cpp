#include "cluster/overlap/database_meeting_place.h"

#include "base/monitoring/log.h"
#include "config/redis_url.h"
#include "drivers/postgres/own_schema/migrations.h"

namespace fanlight::cluster {
namespace {

constexpr int first_lock = 30;
constexpr int presence_lock = 31;  // shared by all
constexpr std::string_view meeting_topic = "fanlight_nodes";

// A cluster's nodes also share a lock of their own. Its key is at least this, and tells clusters apart.
constexpr std::uint32_t least_cluster_lock = channels::NodeCard::keys_end;

constexpr std::string_view meeting_settings = R"(
  select pg_catalog.pg_backend_pid(), pg_catalog.set_config('idle_session_timeout', '0', false),
    pg_catalog.set_config('search_path', 'pg_catalog, pg_temp', false))";

// Redis's address is left out, since nodes may reach one server under several.
std::string cluster_name(const config::ClusterConfig& config) {
  if (config.backend != config::ClusterConfig::Backend::redis) return "postgres";
  return fmt::format("{} {}", config.prefix,
                     config::parse_redis_url(config.url).value_or(config::RedisUrl{}).database);
}

// The keys of each other node's card.
std::string other_nodes_sql() {
  return fmt::format(R"(
  select pid, string_agg(objid::text, ' ') filter (where objid >= {} and objid < {}) from pg_locks
  where locktype = 'advisory' and classid = {} and objsubid = 2 and granted and pid <> pg_backend_pid()
    and database = (select oid from pg_database where datname = current_database())
  group by pid having bool_or(objid = {}))",
                     channels::NodeCard::least_key, channels::NodeCard::keys_end,
                     postgres::advisory_lock_space, presence_lock);
}

}  // namespace

DatabaseMeetingPlace::DatabaseMeetingPlace(net::Loop& loop, const config::Config& config,
                                           channels::NodeCard own)
    : loop_{loop},
      config_{config.cluster},
      own_{std::move(own)},
      session_{loop,
               {.url = config.database.unpooled_url(), .tenure = postgres::Tenure::backend},
               {.on_notification =
                    [this](int sender, std::string_view note) {
                      listener_->on_note(std::to_string(sender), note);
                    },
                .on_lost = [this] { listener_->on_lost(); }}} {}

// The lock that shows the node comes last, so that nobody reads half a card.
void DatabaseMeetingPlace::enter(Listener& listener) {
  listener_ = &listener;
  run({{std::string{meeting_settings}},
       {fmt::format("listen {}", meeting_topic)},
       claim_to_be_first(),
       {fmt::format("select pg_advisory_lock_shared({}, key) from unnest($1::int[]) key",
                    postgres::advisory_lock_space),
        {postgres::oid_array(own_.keys)}},
       {fmt::format("select pg_advisory_lock_shared({}, {})", postgres::advisory_lock_space, presence_lock)}},
      [this](const std::vector<postgres::Rows>& results) {
        listener_->on_entered(std::string{results.front().text(0, 0)});
      });
}

void DatabaseMeetingPlace::look() {
  run({claim_to_be_first(), {other_nodes_sql()}}, [this](const std::vector<postgres::Rows>& results) {
    note_whether_first(results.front().is_true(0, 0));
    const postgres::Rows& rows = results.back();
    Nodes others;
    for (int row = 0; row < rows.size(); ++row)
      others[std::string{rows.text(row, 0)}] = channels::NodeCard::parse(rows.text(row, 1));
    listener_->on_looked(std::move(others));
  });
}

void DatabaseMeetingPlace::tell(std::string note) {
  run({{"select pg_notify($1, $2)", {std::string{meeting_topic}, std::move(note)}}},
      [](const std::vector<postgres::Rows>& /*results*/) {});
}

// The session itself tells of a connection that is lost.
void DatabaseMeetingPlace::run(postgres::Batch batch, Callback<const std::vector<postgres::Rows>&> done) {
  session_.run(std::move(batch), [this, done = std::move(done)](const postgres::BatchResult& result) mutable {
    if (!result.error) return done(result.rows);
    if (result.error->kind == postgres::DatabaseError::Kind::statement) listener_->on_lost();
  });
}

// A statement that yields whether this node came first. A cluster is first if no session that is older than
// ours belongs to another cluster.
postgres::Statement DatabaseMeetingPlace::claim_to_be_first() const {
  if (!config_.is_on())
    return {fmt::format("select pg_try_advisory_lock({}, {})", postgres::advisory_lock_space, first_lock)};
  return {fmt::format(R"(
  select pg_try_advisory_lock_shared({0}, key) and pg_try_advisory_lock_shared({0}, {3}) and not exists (
    select from pg_locks join pg_stat_activity using (pid)
    where locktype = 'advisory' and datname = current_database() and objsubid = 2
      and classid = {0} and objid >= {1} and objid <> key::oid
      and backend_start < (select backend_start from pg_stat_activity where pid = pg_backend_pid()))
  from (select hashtext($1) & {2} | {1} as key) ours)",
                      postgres::advisory_lock_space, least_cluster_lock, least_cluster_lock - 1, first_lock),
          {cluster_name(config_)}};
}

void DatabaseMeetingPlace::note_whether_first(bool is_first) {
  const Instant now = loop_.now();
  refused_since_ = is_first ? never : std::min(refused_since_, now);
  const bool is_split = refused_since_ <= now - config_.max_overlap;
  if (is_split_.exchange(is_split) || !is_split) return;
  log::error(
      "another Fanlight uses this database, and the two do not share their channels; give both the same "
      "cluster.backend, or set it to \"none\" if that is meant");
}

}  // namespace fanlight::cluster
