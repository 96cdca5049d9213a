#include "config/settings/settings.h"

#include <algorithm>
#include <map>

#include <absl/strings/ascii.h>

namespace fanlight::config {
namespace {

bool is_file_name(std::string_view other_name) { return other_name.find('.') != std::string_view::npos; }

std::vector<Section> make_sections() {
  using namespace formats;
  constexpr size_t billion = 1'000'000'000;
  constexpr size_t most_memory = megabyte * 1024 * 1024;
  const auto timeout = duration(1ms, 24h);
  const auto history_age = duration(0s, 365 * 24h);

  // clang-format off
  return {
    single_section("server", &Config::server, "The listener, and limits that hold for every protocol.", {
      {"host", &ServerConfig::host, host(),
       "The address to listen on. `0.0.0.0` opens the server to other machines.", {"REVERB_SERVER_HOST"}},
      {"port", &ServerConfig::port, port(),
       "The port to listen on. 0 takes any free one.", {"PORT", "REVERB_SERVER_PORT"}},
      {"threads", &ServerConfig::threads, count(0, 256),
       "Worker threads. 0 starts one per usable core."},
      {"control_token", &ServerConfig::control_token, bearer_token(),
       "The bearer token that control calls and `/metrics` need."},
      {"trust_loopback", &ServerConfig::trust_loopback, boolean(),
       "Lets programs on this host read `/metrics` without `control_token` and, while that is unset, call `/flashlin/realweb`. A proxy on this host would pass for such a program."},
      {"data_dir", &ServerConfig::data_dir, data_folder(),
       "Where retained messages and revocations are kept when there is no database, relative to the config file's folder. Servers that share it notice each other there, and webhooks learn of a crash. A server creates it at its start, if it can."},
      {"allowed_origins", &ServerConfig::allowed_origins, list_of(origin()),
       "The web pages that may connect. When empty, only those of the server's own host may.",
       {"realweb.allowed_origins"}},
      {"trusted_proxies", &ServerConfig::trusted_proxies, list_of(address_range()),
       "The proxies whose `X-Forwarded-For` tells a client's address. From any other peer it is ignored."},
      {"max_connections", &ServerConfig::max_connections, count(1, billion),
       "WebSockets and event streams open at once.", {"realweb.max_connections"}},
      {"keep_alive_timeout", &ServerConfig::keep_alive_timeout, timeout,
       "How long a connection may send nothing."},
      {"read_timeout", &ServerConfig::read_timeout, timeout,
       "How long a TLS handshake may take, an HTTP request to arrive, and an upstream to answer."},
      {"write_timeout", &ServerConfig::write_timeout, timeout,
       "How long a connection's output may stay blocked."},
      {"max_unread", &ServerConfig::max_unread, size(kilobyte, most_memory),
       "Output that may wait for one blocked connection."},
      {"max_unread_total", &ServerConfig::max_unread_total, size(kilobyte, most_memory),
       "Output that may wait for all blocked connections together. The default shrinks to a quarter of a container's memory limit."},
      {"max_unfinished_total", &ServerConfig::max_unfinished_total, size(kilobyte, most_memory),
       "Requests and messages that have not arrived whole, on all connections together. The default shrinks to an eighth of a container's memory limit."},
      {"drain", &ServerConfig::drain, duration(0s, 1h),
       "The time over which a server that is told to stop closes its connections. When unset, 10s in a cluster, and else none."},
      {"tls_certificate", &ServerConfig::tls_certificate, key_file(),
       "A PEM certificate and its chain, relative to the config file's folder. With it the port speaks only TLS."},
      {"tls_key", &ServerConfig::tls_key, key_file(), "The certificate's PEM private key, without a passphrase."},
      {"max_tunnels", &ServerConfig::max_tunnels, count(0, billion), "WebSockets that routes pass on at once."},
    }),
    single_section("auth", &Config::auth, "How tokens are checked.", {
      {"secret", &AuthConfig::secret, signing_secret(),
       "The HS256 key of tokens, used as raw bytes. Without it such tokens are refused.",
       {"realweb.secret", "JWT_SECRET"}},
      {"previous_secrets", &AuthConfig::previous_secrets, list_of(signing_secret()),
       "More HS256 keys that are accepted, while `secret` is being replaced."},
      {"jwks_url", &AuthConfig::jwks_url, http_url(), "Where an identity provider publishes its keys."},
      {"jwks_refresh", &AuthConfig::jwks_refresh, duration(100ms, 24h), "How often those keys are fetched."},
      {"jwks_cooldown", &AuthConfig::jwks_cooldown, duration(100ms, 1h),
       "The least time between fetches for tokens with an unknown key, and the pause after a failed fetch."},
      {"key_file", &AuthConfig::key_file, key_file(),
       "Public keys as PEM, a JWK or a JWK set, relative to the config file's folder."},
      {"issuer", &AuthConfig::issuer, claim_value(), "The `iss` that tokens must have."},
      {"audience", &AuthConfig::audience, list_of(claim_value()),
       "A token's `aud`, or else its `azp` or `client_id`, must be one of these. When empty, a provider's token may have none of the three."},
      {"user_claim", &AuthConfig::user_claim, claim_name(),
       "The claim that holds the user's id. Dots lead into objects. When unset it is `sub` or `uid`, and a provider's token in which they differ is refused."},
      {"roles_claim", &AuthConfig::roles_claim, claim_name(),
       "The claim that holds a user's roles. Dots lead into objects, as in `realm_access.roles`."},
      {"claims", &AuthConfig::claims, list_of(claim_name()),
       "The claims that policies can read. When empty, all but `exp`, `iat`, `jti`, `nbf` and Clerk's `fva`. Tokens that agree on them share reads."},
      {"service_key", &AuthConfig::service_key, long_bearer_token(),
       "A credential for your own backend, which acts as the user `service` with the role `admin`."},
      {"impersonator_role", &AuthConfig::impersonator_role, role_name(),
       "Users with this role may act as any other user. When unset, only the service key may."},
      {"account_query", &AuthConfig::account_query, query(),
       "Given a token's user (`$1`), `sid` (`$2`) and issue time (`$3`), returns the account's `roles`, `disabled` and `signed_out`, or no row if it is gone."},
      {"recheck_interval", &AuthConfig::recheck_interval, duration(100ms, 30s),
       "How often `account_query` is asked about all open connections."},
      {"revocation_ttl", &AuthConfig::revocation_ttl, duration(1s, century),
       "How long a revocation is kept: by default, for good. It must outlast your longest-lived token."},
    }),
    single_section("rate_limit", &Config::rate_limit,
                   "Reads and writes of collections, over one caller's HTTP requests and sockets together. 0 is no limit.", {
      {"window", &RateLimitConfig::window, timeout, "The time in which they are counted."},
      {"per_user", &RateLimitConfig::per_user, count(0, billion), "For each user."},
      {"per_key", &RateLimitConfig::per_key, count(0, billion), "For each API key that has no limit of its own."},
      {"per_address", &RateLimitConfig::per_address, count(0, billion), "For the visitors at one IPv4 address or IPv6 /64."},
    }),
    single_section("hub", &Config::hub, "Channels and their history.", {
      {"public_channels", &HubConfig::public_channels, list_of(prefix_pattern()),
       "Channels that anyone may read, with or without a token.", {"realweb.public_channels"}},
      {"history", &HubConfig::history, history_length(),
       "Messages kept in memory per channel, for clients that resume. 0 keeps none.", {"realweb.history"}},
      {"history_ttl", &HubConfig::history_ttl, history_age,
       "How long a message is kept. 0 keeps none.", {"realweb.history_ttl"}},
      {"max_history_per_channel", &HubConfig::max_history_per_channel, size(kilobyte, most_memory),
       "Memory for one channel's history."},
      {"max_history_total", &HubConfig::max_history_total, size(kilobyte, most_memory),
       "Memory for the history of all channels together."},
      {"max_message_size", &HubConfig::max_message_size, size(128, 16 * megabyte),
       "The largest message that a client or a control call may send.", {"realweb.max_message_size"}},
      {"max_channels", &HubConfig::max_channels, count(1, billion),
       "Channels that may exist on the server at once."},
      {"access_recheck", &HubConfig::access_recheck, duration(300ms, 30s),
       "The longest that access given by a `{ sql = … }` rule lasts before the rule has confirmed it again."},
    }),
    repeated_section("channels", &Config::channels,
                     "Rules for channels. Each key comes from the first matching rule that sets it. A change in which channels are retained needs a restart.", {"match"}, {
      {"match", &ChannelRule::match, rule_pattern(), "The channels that the rule covers."},
      {"subscribe", &ChannelRule::subscribe, audience(), "Who may subscribe."},
      {"publish", &ChannelRule::publish, audience(), "Who may publish."},
      {"presence", &ChannelRule::presence, audience(), "Who may announce a presence state, besides those who may publish. RealWeb has no such state: it lists every subscriber."},
      {"history", &ChannelRule::history, history_length(), "Replaces `hub.history`."},
      {"history_ttl", &ChannelRule::history_ttl, history_age, "Replaces `hub.history_ttl`."},
      {"limit", &ChannelRule::limit, count(0, 1000 * billion), "Makes the channel retained, and keeps this many of its newest messages. 0 exempts it from a later rule that would retain it."},
      {"ttl", &ChannelRule::ttl, duration_with_unit(1ms, century), "Makes the channel retained, and keeps each message this long."},
    }),
    single_section("realweb", &Config::realweb, "The `realweb.v1` protocol.", {
      {"enabled", &RealWebConfig::enabled, boolean(),
       "Whether the socket, its client script and its control calls are served."},
      {"path", &RealWebConfig::path, socket_path(),
       "Where the socket is. The client script is `client.js` below it."},
      {"max_channels", &RealWebConfig::max_channels, count(1, billion),
       "Subscriptions per connection."},
      {"messages_per_second", &RealWebConfig::messages_per_second, count(1, billion),
       "Frames that one connection may send each second. A burst may hold twice as many."},
      {"heartbeat", &RealWebConfig::heartbeat, duration(5s, 24h),
       "The time between pings. It must be below `server.keep_alive_timeout`."},
      {"send_queue", &RealWebConfig::send_queue, count(16, billion),
       "Messages that may wait for a blocked connection that has taken nothing for 2 s, before it is closed as slow."},
    }),
    single_section("rebase", &Config::rebase, "The Rebase socket.", {
      {"enabled", &RebaseConfig::enabled, boolean(), "Whether the socket is served."},
      {"path", &RebaseConfig::path, socket_path_or_root(),
       "Where the socket is. Only WebSocket upgrades are taken, so a page may have the same path."},
      {"require_auth", &RebaseConfig::require_auth, boolean(),
       "Whether the socket and REST serve only those who sign in. When unset, they do unless there is a `database.anon_role`."},
      {"max_sockets_per_user", &RebaseConfig::max_sockets_per_user, count(1, billion),
       "Sockets that one user or API key may have on this server. When unset, any number.", {"REALTIME_MAX_SOCKETS_PER_USER"}},
      {"max_subscriptions", &RebaseConfig::max_subscriptions, count(1, billion),
       "Live queries per socket.", {"REALTIME_MAX_SUBSCRIPTIONS_PER_SOCKET"}},
      {"max_query_text", &RebaseConfig::max_query_text, size(kilobyte, 1024 * megabyte),
       "The text of one socket's live queries together, and of those over 1KB on all of a caller's sockets."},
      {"max_live_rows", &RebaseConfig::max_live_rows, size(kilobyte, most_memory),
       "The rows that one socket's live queries show together."},
      {"requests_per_minute", &RebaseConfig::requests_per_minute, count(1, billion),
       "Frames that one socket may send each minute. When unset, twice `max_subscriptions` and at least 2000."},
      {"channel_frames_per_minute", &RebaseConfig::channel_frames_per_minute, count(1, billion),
       "Channel and presence frames that one socket may send each minute, beside the others."},
      {"max_channels", &RebaseConfig::max_channels, count(1, billion), "Channels that one socket may join."},
      {"presence_timeout", &RebaseConfig::presence_timeout, duration(100ms, 24h),
       "How long a presence state lasts unless it is tracked again. Clients do that every 20 s."},
      {"max_message_size", &RebaseConfig::max_message_size, size(kilobyte, 1024 * megabyte),
       "The largest frame that a client may send. While a required sign-in is missing it is at most 64KB."},
      {"max_unread", &RebaseConfig::max_unread, size(kilobyte, most_memory),
       "Output that may wait for one blocked socket. `server.max_unread` holds too."},
      {"heartbeat", &RebaseConfig::heartbeat, duration(100ms, 24h),
       "The time between pings. A socket that has not answered one by the next is dropped."},
    }),
    single_section("sse", &Config::sse, "Server-Sent Events at `/api/events`.", {
      {"enabled", &EventStreamConfig::enabled, boolean(), "Whether the streams are served."},
      {"cookie", &EventStreamConfig::cookie, cookie_name(), "The cookie that may hold a reader's token."},
      {"max_channels", &EventStreamConfig::max_channels, count(1, 1000), "Channels per stream."},
      {"heartbeat", &EventStreamConfig::heartbeat, duration(100ms, 24h),
       "The time between the comments that keep a proxy from closing a quiet stream."},
      {"max_url_token_life", &EventStreamConfig::max_url_token_life, duration(0s, 1h),
       "A token in `?token=` must expire within this time, since proxies log URLs. 0 refuses all."},
    }),
    single_section("pusher", &Config::pusher, "The Pusher protocol, which is served if there is an app.", {
      {"path", &PusherConfig::path, socket_path(), "A prefix before `/app` and `/apps`.", {"REVERB_SERVER_PATH"}},
      {"activity_timeout", &PusherConfig::activity_timeout, duration(100ms, 24h),
       "The silence after which clients are told to ping. The server pings by then too, and at the latest after 25 s.", {"REVERB_APP_ACTIVITY_TIMEOUT"}},
      {"pong_timeout", &PusherConfig::pong_timeout, timeout, "How long a client has to answer a ping."},
      {"messages_per_second", &PusherConfig::messages_per_second, count(1, billion),
       "Frames that one connection may send each second, beside subscriptions and client events. A burst may hold twice as many."},
    }),
    repeated_section("pusher.apps", &Config::pusher_apps, "A Pusher app. Its channels and users are its own.", {"id", "key", "secret"}, {
      {"id", &PusherApp::id, app_name(), "Names the app in the HTTP API. Some libraries take only digits."},
      {"key", &PusherApp::key, app_name(), "Names the app to clients, and is public."},
      {"secret", &PusherApp::secret, app_secret(), "Signs calls, subscriptions and webhooks."},
      {"enabled", &PusherApp::enabled, boolean(), "Whether its sockets and calls are served."},
      {"allowed_origins", &PusherApp::allowed_origins, list_of(origin()), "The web pages that may connect. When empty, all may."},
      {"client_events", &PusherApp::client_events, boolean(), "Whether members of private and presence channels may send each other events."},
      {"subscription_counts", &PusherApp::subscription_counts, boolean(), "Whether subscribers are told how many they are."},
      {"watchlists", &PusherApp::watchlists, boolean(), "Whether users are told when those on their watchlist come and go."},
      {"max_connections", &PusherApp::max_connections, count(1, billion), "Its sockets on each node. When unset, any number."},
      {"max_channels", &PusherApp::max_channels, count(1, billion), "Subscriptions per connection."},
      {"max_channel_name", &PusherApp::max_channel_name, count(1, 240), "Characters in a channel's name."},
      {"max_event_name", &PusherApp::max_event_name, count(1, 1000), "Characters in an event's name."},
      {"max_event_size", &PusherApp::max_event_size, size(1, 16 * megabyte), "An event's data. `hub.max_message_size` holds too, for the data as it is escaped in JSON."},
      {"max_event_channels", &PusherApp::max_event_channels, count(1, 10'000), "Channels that one event may go to."},
      {"max_batch", &PusherApp::max_batch, count(1, 10'000), "Events in one batch."},
      {"max_members", &PusherApp::max_members, count(1, billion), "Users in a presence channel."},
      {"max_member_size", &PusherApp::max_member_size, size(1, 16 * megabyte), "A member's id and information."},
      {"max_watchlist", &PusherApp::max_watchlist, count(1, 10'000), "Users that one connection watches."},
      {"client_events_per_second", &PusherApp::client_events_per_second, count(1, billion), "For each connection. A burst may hold twice as many."},
      {"cache_ttl", &PusherApp::cache_ttl, history_age, "How long a cache channel keeps its last event."},
      {"webhook_url", &PusherApp::webhook_url, http_url(), "Where its webhooks go."},
      {"webhook_events", &PusherApp::webhook_events, list_of(app_webhook_event()), "The webhooks to send. When empty, all."},
      {"webhook_batching", &PusherApp::webhook_batching, boolean(), "Whether events that wait together are sent in one request."},
    }),
    repeated_section("webhooks", &Config::webhooks, "A receiver of webhooks.", {"url", "secret"}, {
      {"url", &WebhookConfig::url, http_url(), "Where events are posted."},
      {"secret", &WebhookConfig::secret, webhook_secret(), "The key that requests are signed with."},
      {"events", &WebhookConfig::events, list_of(webhook_event()), "The events to send. When empty, all."},
      {"channels", &WebhookConfig::channels, list_of(prefix_pattern()),
       "The channels whose events are sent. When empty, all."},
    }),
    single_section("webhook_delivery", &Config::webhook_delivery, "How webhooks are sent, Pusher's included.", {
      {"timeout", &WebhookDeliveryConfig::timeout, duration(10ms, 10min), "How long a receiver may take to answer."},
      {"first_retry", &WebhookDeliveryConfig::first_retry, duration(10ms, 1h),
       "The pause after a failure. It doubles with each further one, up to a minute."},
      {"retry_for", &WebhookDeliveryConfig::retry_for, duration(0s, 7 * 24h),
       "How old events may be before a failure drops them."},
      {"leave_delay", &WebhookDeliveryConfig::leave_delay, duration(0s, 10min),
       "How long a member may be away, or a channel empty, before that is reported."},
      {"max_queue", &WebhookDeliveryConfig::max_queue, size(kilobyte, most_memory),
       "Events that may wait for one receiver. Beyond that the oldest are dropped."},
    }),
    single_section("database", &Config::database, "The PostgreSQL database of the collections. Channels need none.", {
      {"url", &DatabaseConfig::url, database_url(), "Where the database is, in libpq's URL form.", {"DATABASE_URL"}},
      {"direct_url", &DatabaseConfig::direct_url, database_url(),
       "The way past the pooler, if `url` leads through one such as PgBouncer.", {"DATABASE_DIRECT_URL"}},
      {"role", &DatabaseConfig::role, role_name(),
       "The role that users' queries run as. When unset, the login's own. Row-level security must bind it."},
      {"anon_role", &DatabaseConfig::anon_role, role_name(),
       "The role of visitors who have not signed in. When unset, they reach no table."},
      {"role_claim", &DatabaseConfig::role_claim, claim_name(),
       "The claim with which a token picks one of `allowed_roles` in place of `role`."},
      {"allowed_roles", &DatabaseConfig::allowed_roles, list_of(role_name()), "The roles that `role_claim` may name."},
      {"capture", &DatabaseConfig::capture, capture_mode(),
       "How changes are noticed. `auto` takes logical replication where it can, and else triggers.", {"REALTIME_CDC"}},
      {"pool_size", &DatabaseConfig::pool_size, count(4, 1000),
       "Connections for requests and live reads together. Snapshots, capture and the catalog have up to seven more, and identity checks three."},
      {"statement_timeout", &DatabaseConfig::statement_timeout, timeout, "How long one read may run."},
      {"time_zone", &DatabaseConfig::time_zone, time_zone(),
       "The zone in which policies, views, defaults, triggers and this file's queries run. When unset, the database's own."},
    }),
    single_section("live", &Config::live, "How live queries are kept up to date.", {
      {"shortcuts", &LiveConfig::shortcuts, boolean(),
       "Whether changes may be skipped, shared between principals and probed. With `false`, each change reads every query on its table again."},
      {"max_wait", &LiveConfig::max_wait, duration(1ms, 1min),
       "The longest that changes gather before results are read again.", {"REALTIME_REFETCH_MAX_WAIT_MS"}},
      {"recheck_interval", &LiveConfig::recheck_interval, duration(100ms, 30s),
       "How often a result is read again if it depends on something that cannot be captured, such as the clock."},
      {"recount_interval", &LiveConfig::recount_interval, duration(0s, 24h),
       "How long a large total is reused before it is counted again. 0 counts for every frame.", {"REALTIME_RECOUNT_INTERVAL_MS"}},
      {"recount_min_rows", &LiveConfig::recount_min_rows, count(0, 1000 * billion),
       "The smallest total that `recount_interval` applies to.", {"REALTIME_RECOUNT_MIN_ROWS"}},
    }),
    single_section("cluster", &Config::cluster, "Several nodes as one hub.", {
      {"backend", &ClusterConfig::backend, cluster_backend(),
       "What the nodes share. `none` says that several nodes on one database or data folder are meant to be apart.", {"REALTIME_CHANNEL_BUS"}},
      {"url", &ClusterConfig::url, redis_url(), "Where Redis or Valkey is. The backend `postgres` uses `database.url`."},
      {"ca_file", &ClusterConfig::ca_file, key_file(),
       "The certificates, in PEM, that a `rediss://` server's must lead to. When unset, the system's."},
      {"prefix", &ClusterConfig::prefix, key_prefix(), "Starts the name of every key and topic in Redis, so that clusters can share one."},
      {"lease", &ClusterConfig::lease, duration(400ms, 24s),
       "How long a node may be silent before its members leave their channels."},
      {"max_overlap", &ClusterConfig::max_overlap, duration(100ms, 24h),
       "How long nodes that are not one cluster may share a database, as in a rolling deploy, before the later one fails `/readyz`."},
    }),
    named_section("collections", &Config::collections, collection_name(),
                  "A table or view that clients may query as NAME. The heading alone is enough.", {
      {"table", &CollectionConfig::table, table_name(), "The table or view. When unset, it is NAME."},
      {"key", &CollectionConfig::key, list_of(column_name()),
       "The columns that identify a row; one may stand without brackets. When unset, the primary key."},
      {"columns", &CollectionConfig::columns, not_empty(list_of(column_name())),
       "The only columns that are served. When unset, all that the role is granted, also those that a migration adds."},
      {"hidden", &CollectionConfig::hidden, list_of(column_name()),
       "Columns that cannot be read, written, filtered, sorted or searched, even after a rename."},
      {"open", &CollectionConfig::open, boolean(),
       "Serves it although row-level security does not cover it, so that every user reads every row."},
      {"naming", &CollectionConfig::naming, naming(), "`camel` serves the column `created_at` as `createdAt`."},
    }),
    repeated_section("routes", &Config::routes, "What no built-in path takes. Each has one of `root`, `proxy_pass` and `proxy_upstreams`.", {"path"}, {
      {"path", &RouteConfig::path, route_path(), "The URL prefix. The longest that matches whole segments wins."},
      {"root", &RouteConfig::root, served_folder(),
       "The files to serve, relative to the config file's folder. It may not hold the config file."},
      {"proxy_pass", &RouteConfig::upstreams, one_item(upstream_url()),
       "The application that gets the requests and WebSockets. The request's whole path follows the URL's."},
      {"proxy_upstreams", &RouteConfig::upstreams, list_of(upstream_url()), "Several of them, which take turns."},
      {"methods", &RouteConfig::methods, list_of(http_method()), "Others get 405. `GET` includes `HEAD`. When empty, all."},
    }),
  };
  // clang-format on
}

}  // namespace

const std::vector<Section>& config_sections() {
  static const std::vector<Section> sections = make_sections();
  return sections;
}

std::optional<std::string_view> why_unsupported(std::string_view name) {
  constexpr std::string_view supervision =
      "Fanlight does not supervise processes; run the application yourself, and give its URL as a route's "
      "proxy_pass";
  static const std::map<std::string_view, std::string_view> reasons{
      {"apps", supervision},
      {"routes.app", supervision},
  };
  const auto found = reasons.find(name);
  return found == reasons.end() ? std::nullopt : std::optional{found->second};
}

std::vector<std::string> names_in_file(const Section& section, const Setting& setting) {
  std::vector<std::string> names{section.name_of(setting)};
  std::ranges::copy_if(setting.other_names, std::back_inserter(names), is_file_name);
  return names;
}

std::vector<std::string> variable_names(const Section& section, const Setting& setting) {
  if (section.is_repeated()) return {};
  std::vector<std::string> names = names_in_file(section, setting);
  for (std::string& name : names) {
    std::ranges::replace(name, '.', '_');
    name = "FANLIGHT_" + absl::AsciiStrToUpper(name);
  }
  std::ranges::remove_copy_if(setting.other_names, std::back_inserter(names), is_file_name);
  return names;
}

}  // namespace fanlight::config
