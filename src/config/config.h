#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/channel_name.h"
#include "base/sizes.h"
#include "base/time.h"

// The settings after validation, with their defaults. A thread that follows reloads has a copy of its
// own, and the original never changes. Their names, ranges and descriptions are in the table of settings.
namespace fanlight::config {

// The longest duration that any setting may have.
inline constexpr std::chrono::seconds century = 36500 * 24h;

struct ServerConfig {
  std::string host = "127.0.0.1";
  size_t port = 8080;
  size_t threads = 0;  // 0: one per usable core
  std::string control_token;
  bool trust_loopback = false;
  std::filesystem::path data_dir = "data";
  std::vector<std::string> allowed_origins;
  std::vector<std::string> trusted_proxies;  // each as IpRange reads it
  size_t max_connections = 100'000;
  Duration keep_alive_timeout = 75s;
  Duration read_timeout = 30s;
  Duration write_timeout = 60s;
  size_t max_unread = 64 * megabyte;
  size_t max_unread_total = 256 * megabyte;
  size_t max_unfinished_total = 128 * megabyte;
  std::optional<Duration> drain;
  std::filesystem::path tls_certificate;  // empty: no TLS
  std::filesystem::path tls_key;
  size_t max_tunnels = 1024;
};

struct AuthConfig {
  std::string secret;
  std::vector<std::string> claims;  // those that reach SQL; empty: all but those that change with every token
  std::string service_key;
  std::string impersonator_role;  // empty: only the service key impersonates
  std::string account_query;
  Duration recheck_interval = 25s;
  Duration revocation_ttl = century;
  std::vector<std::string> previous_secrets;
  std::string jwks_url;
  Duration jwks_refresh = 10min;
  Duration jwks_cooldown = 10s;  // between fetches that an unknown key causes
  std::filesystem::path key_file;
  std::string issuer;
  std::vector<std::string> audience;
  std::string user_claim;  // empty: `sub` or `uid`
  std::string roles_claim = "roles";
};

// Data requests in each window. 0 is no limit.
struct RateLimitConfig {
  Duration window = 15min;
  size_t per_user = 1000;
  size_t per_key = 1000;
  size_t per_address = 300;
};

struct HubConfig {
  std::vector<std::string> public_channels;
  size_t history = 100;
  Duration history_ttl = 5min;
  size_t max_history_per_channel = megabyte;
  size_t max_history_total = 256 * megabyte;
  size_t max_message_size = 64 * kilobyte;
  size_t max_channels = 100'000;
  Duration access_recheck = 30s;
};

// Whom a channel rule lets in.
struct Audience {
  enum class Kind : char { nobody, anyone, signed_in, role, sql };

  Kind kind = Kind::nobody;
  std::string text;   // the role, or the query
  bool open = false;  // the query may read tables that row-level security does not cover
};

struct ChannelRule {
  RulePattern match;
  std::optional<Audience> subscribe;
  std::optional<Audience> publish;
  std::optional<Audience> presence;
  std::optional<size_t> history;
  std::optional<Duration> history_ttl;
  std::optional<size_t> limit;
  std::optional<Duration> ttl;

  [[nodiscard]] bool decides_retention() const { return limit || ttl; }
  [[nodiscard]] bool retains() const { return decides_retention() && limit != 0U; }

  [[nodiscard]] bool has_audience(Audience::Kind kind) const {
    const auto is_it = [kind](const std::optional<Audience>& audience) {
      return audience && audience->kind == kind;
    };
    return is_it(subscribe) || is_it(publish) || is_it(presence);
  }
};

struct RealWebConfig {
  bool enabled = true;
  std::string path = "/realweb";
  size_t max_channels = 100;
  size_t messages_per_second = 50;
  Duration heartbeat = 25s;
  size_t send_queue = 1024;
};

struct RebaseConfig {
  bool enabled = true;
  std::string path = "/";
  std::optional<bool> require_auth;  // unset: unless there is a database.anon_role
  std::optional<size_t> max_sockets_per_user;
  size_t max_subscriptions = 1000;
  size_t max_query_text = 4 * megabyte;
  size_t max_live_rows = 64 * megabyte;
  std::optional<size_t> requests_per_minute;
  size_t channel_frames_per_minute = 7200;
  size_t max_channels = 1000;
  Duration presence_timeout = 30s;
  size_t max_message_size = 10 * megabyte;
  size_t max_unread = 16 * megabyte;
  Duration heartbeat = 30s;

  // The default is large enough for a client that reconnects to open all its subscriptions again.
  [[nodiscard]] size_t request_budget() const {
    return requests_per_minute.value_or(2 * std::max<size_t>(max_subscriptions, 1000));
  }
};

struct EventStreamConfig {
  bool enabled = true;
  std::string cookie = "fanlight_token";
  size_t max_channels = 100;
  Duration heartbeat = 20s;
  Duration max_url_token_life = 5min;
};

struct PusherApp {
  std::string id;
  std::string key;
  std::string secret;
  bool enabled = true;
  std::vector<std::string> allowed_origins;  // empty: all
  bool client_events = false;
  bool subscription_counts = false;
  bool watchlists = false;
  std::optional<size_t> max_connections;
  size_t max_channels = 1000;  // for each connection
  size_t max_channel_name = 164;
  size_t max_event_name = 200;
  size_t max_event_size = 10 * kilobyte;
  size_t max_event_channels = 100;
  size_t max_batch = 10;
  size_t max_members = 100;
  size_t max_member_size = kilobyte;
  size_t max_watchlist = 100;
  size_t client_events_per_second = 10;
  Duration cache_ttl = 30min;
  std::string webhook_url;
  std::vector<std::string> webhook_events;  // empty: all
  bool webhook_batching = false;
};

struct PusherConfig {
  std::string path;  // before /app and /apps
  Duration activity_timeout = 120s;
  Duration pong_timeout = 30s;
  size_t messages_per_second = 100;
};

struct WebhookConfig {
  std::string url;
  std::string secret;
  std::vector<std::string> events;    // empty: all
  std::vector<std::string> channels;  // patterns; empty: all
};

// How webhooks are sent, Pusher's included.
struct WebhookDeliveryConfig {
  Duration timeout = 10s;
  Duration first_retry = 1s;
  Duration retry_for = 5min;
  Duration leave_delay = 3s;
  size_t max_queue = 16 * megabyte;
};

enum class CaptureMode : char { automatic, wal, trigger, off };

struct DatabaseConfig {
  std::string url;         // empty if there is no database
  std::string direct_url;  // set only if `url` leads through a pooler
  std::string role;        // empty: the login's own
  std::string time_zone;   // empty: the database's own
  std::string anon_role;   // empty: visitors reach no table
  std::string role_claim;
  std::vector<std::string> allowed_roles;  // what role_claim may name
  CaptureMode capture = CaptureMode::automatic;
  size_t pool_size = 20;
  Duration statement_timeout = 10s;

  [[nodiscard]] const std::string& unpooled_url() const { return direct_url.empty() ? url : direct_url; }
};

struct LiveConfig {
  bool shortcuts = true;
  Duration max_wait = 1s;
  Duration recheck_interval = 25s;
  Duration recount_interval = 0s;
  size_t recount_min_rows = 100'000;
};

struct ClusterConfig {
  enum class Backend : char { none, postgres, redis };

  std::optional<Backend> backend;   // unset: none, and no other node may use the database
  std::string url;                  // of Redis
  std::filesystem::path ca_file;    // for rediss://; empty: the system's
  std::string prefix = "fanlight";  // of keys in Redis
  Duration lease = 20s;
  Duration max_overlap = 1min;

  [[nodiscard]] bool is_on() const { return backend.value_or(Backend::none) != Backend::none; }
};

struct CollectionConfig {
  enum class Naming : char { as_is, camel };

  std::string name;
  std::string table;                 // `name` or `schema.name`; empty: the collection's name
  std::vector<std::string> key;      // column names; empty: the primary key
  std::vector<std::string> columns;  // empty: all that are granted and not hidden
  std::vector<std::string> hidden;   // column names
  bool open = false;
  Naming naming = Naming::as_is;
};

struct RouteConfig {
  std::string path;            // starts with `/`; ends with one only if that is all of it
  std::filesystem::path root;  // an existing folder, as a canonical path; empty for a proxy
  std::vector<std::string> upstreams;
  std::vector<std::string> methods;  // empty: all
};

struct Config {
  ServerConfig server;
  AuthConfig auth;
  RateLimitConfig rate_limit;
  HubConfig hub;
  std::vector<ChannelRule> channels;
  RealWebConfig realweb;
  RebaseConfig rebase;
  EventStreamConfig sse;
  PusherConfig pusher;
  std::vector<PusherApp> pusher_apps;
  std::vector<WebhookConfig> webhooks;
  WebhookDeliveryConfig webhook_delivery;
  DatabaseConfig database;
  LiveConfig live;
  ClusterConfig cluster;
  std::vector<CollectionConfig> collections;
  std::vector<RouteConfig> routes;

  // A lone node has no other node to send its clients to, so by default it does not drain, and its
  // replacement can start at once.
  [[nodiscard]] Duration drain_time() const { return server.drain.value_or(cluster.is_on() ? 10s : 0s); }

  [[nodiscard]] bool requires_sign_in() const {
    return rebase.require_auth.value_or(database.anon_role.empty());
  }
};

}  // namespace fanlight::config
