#include "drivers/postgres/connections/address.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>

#include <fmt/core.h>
#include <libpq-fe.h>
#include <openssl/x509.h>

#include "base/text.h"

namespace fanlight::postgres {
namespace {

// These tune another program's pool or driver, and say nothing of where or how to connect.
constexpr auto foreign_parameters = std::to_array<std::string_view>(
    {// Prisma
     "connection_limit", "pool_timeout", "socket_timeout", "statement_cache_size", "max_connection_lifetime",
     "max_idle_connection_lifetime",
     // Supabase through Vercel, and node-postgres
     "supa", "workaround", "uselibpqcompat",
     // Rails, Doctrine and Ecto
     "pool", "encoding", "checkout_timeout", "reaping_frequency", "prepared_statements", "serverVersion",
     "charset", "pool_size",
     // pgx, JDBC and asyncpg
     "pool_max_conns", "pool_min_conns", "pool_max_conn_lifetime", "pool_max_conn_idle_time",
     "default_query_exec_mode", "prepareThreshold", "prepared_statement_cache_size"});

// By name. Values are percent-encoded in a URL's, and plain in libpq's.
using UrlParameters = std::map<std::string, std::string, std::less<>>;

// Every option that this libpq knows, with what the URL says of it. Nothing if it cannot parse the URL.
std::optional<UrlParameters> libpq_options(const std::string& url) {
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> parsed{
      PQconninfoParse(url.c_str(), nullptr), PQconninfoFree};
  if (!parsed) return std::nullopt;
  UrlParameters options;
  for (const PQconninfoOption* option = parsed.get(); option->keyword != nullptr; ++option)
    options[option->keyword] = option->val == nullptr ? "" : option->val;
  return options;
}

// libpq takes everything up to an @ for the login, unless a / comes first.
size_t query_start(std::string_view url) {
  const size_t scheme_end = url.find("://");
  if (scheme_end == std::string_view::npos) return url.size();
  const size_t stop = url.find_first_of("@/", scheme_end + 3);
  const bool has_login = stop != std::string_view::npos && url[stop] == '@';
  return std::min(url.find('?', has_login ? stop : 0), url.size());
}

std::string percent_encoded(std::string_view text) {
  std::string encoded;
  for (const char byte : text) encoded += fmt::format("%{:02X}", static_cast<unsigned char>(byte));
  return encoded;
}

// libpq knows sslrootcert=system from version 16 on. Before that it needs the file's name.
std::string system_certificates() {
  if (PQlibVersion() >= 160000) return "system";
  if (const char* named = ::secure_getenv(X509_get_default_cert_file_env())) return percent_encoded(named);
  std::error_code ignored;
  const char* usual = X509_get_default_cert_file();
  return percent_encoded(std::filesystem::exists(usual, ignored) ? usual
                                                                 : "/etc/ssl/certs/ca-certificates.crt");
}

std::string take_parameter(UrlParameters& parameters, const std::string& name) {
  auto taken = parameters.extract(name);
  return taken ? std::move(taken.mapped()) : "";
}

// Says in libpq's words what Prisma and node-postgres mean. The result is never weaker than what was asked.
Result<void> translate_tls(UrlParameters& parameters) {
  const std::string ssl = take_parameter(parameters, "ssl");
  if (ssl == "true" || ssl == "1" || ssl == "require" || ssl == "no-verify") {
    parameters.try_emplace("sslmode", "require");
  } else if (!ssl.empty() && ssl != "false" && ssl != "0") {
    return fail("the parameter ssl of the database's URL must be true or false; use sslmode for the rest");
  }
  const std::string accepted = take_parameter(parameters, "sslaccept");
  if (accepted == "strict") {
    parameters["sslmode"] = "verify-full";
    parameters.try_emplace("sslrootcert", "system");
  } else if (!accepted.empty() && accepted != "accept_invalid_certs") {
    return fail("the parameter sslaccept of the database's URL must be strict or accept_invalid_certs");
  }
  if (const auto mode = parameters.find("sslmode"); mode != parameters.end() && mode->second == "no-verify")
    mode->second = "require";

  const auto roots = parameters.find("sslrootcert");
  if (roots == parameters.end() || roots->second != "system") return {};
  // Anyone can get a certificate from a public authority, so only its host name proves anything.
  if (parameters.try_emplace("sslmode", "verify-full").first->second != "verify-full")
    return fail("the parameter sslrootcert=system of the database's URL needs sslmode=verify-full");
  roots->second = system_certificates();
  return {};
}

Result<UrlParameters> split_parameters(std::string_view query) {
  UrlParameters parameters;
  for (const std::string_view pair : split(query, '&')) {
    if (pair.empty()) continue;
    const size_t equals = pair.find('=');
    const auto name = percent_decode(pair.substr(0, equals));
    if (!name || equals == std::string_view::npos) return fail(std::string{malformed_url});
    parameters[*name] = pair.substr(equals + 1);
  }
  return parameters;
}

std::vector<Address::Host> hosts_in(std::string_view names, std::string_view ports) {
  const auto each_port = split(ports, ',');
  std::vector<Address::Host> hosts;
  for (const std::string_view name : split(names, ',')) {
    const std::string_view port = each_port.size() > hosts.size() ? each_port[hosts.size()] : ports;
    hosts.push_back({std::string{name}, std::string{port}});
  }
  return hosts;
}

}  // namespace

// Parameters override the hosts and ports before the ?.
void Address::try_first(std::string_view name, std::string_view port) {
  const auto found = std::ranges::find_if(
      hosts, [&](const Host& host) { return host.name == name && (host.port == port || host.port.empty()); });
  if (found == hosts.end() || found == hosts.begin()) return;
  std::ranges::rotate(hosts, found);
  std::string names;
  std::string ports;
  for (const Host& host : hosts) {
    names += "," + percent_encoded(host.name);
    ports += "," + host.port;
  }
  host_order = fmt::format("&host={}&port={}", names.substr(1), ports.substr(1));
}

Result<Address> Address::parse(std::string_view written) {
  Address address{.url = std::string{written.substr(0, query_start(written))}};
  const std::string_view query = written.substr(std::min(address.url.size() + 1, written.size()));
  auto parameters = split_parameters(query);
  auto options = libpq_options(address.url);
  if (!parameters || !options) return fail(std::string{malformed_url});

  address.names_pooler = take_parameter(*parameters, "pgbouncer") == "true";
  if (const std::string schema = take_parameter(*parameters, "schema");
      !schema.empty() && schema != "public") {
    return fail(
        "the parameter schema of the database's URL is Prisma's; remove it, and name the schema in each "
        "collection's table");
  }
  if (auto translated = translate_tls(*parameters); !translated) return fail(translated.error());
  if ((*options)["host"].find(',') != std::string::npos)
    parameters->try_emplace("target_session_attrs", "primary");

  char separator = '?';
  for (const auto& [name, value] : *parameters) {
    if (std::ranges::count(foreign_parameters, name) > 0) continue;
    if (!options->contains(name) && name != "requiressl") {
      // Before an @, the name may be a part of a password that has a / and a ? in it.
      if (query.find('@') != std::string_view::npos) return fail(std::string{malformed_url});
      return fail(fmt::format("the parameter {} of the database's URL is not known to libpq {}; remove it",
                              escape_controls(name), PQlibVersion() / 10000));
    }
    address.url += fmt::format("{}{}={}", std::exchange(separator, '&'), name, value);
  }

  options = libpq_options(address.url);
  if (!options) return fail(std::string{malformed_url});
  for (const char* part : {"host", "port", "dbname"})
    address.may_be_misread |= (*options)[part].find('@') != std::string::npos;
  const std::string& wanted = (*options)["target_session_attrs"];
  address.allows_standby = !wanted.empty() && wanted != "primary" && wanted != "read-write";
  if (!wanted.empty() && !address.allows_standby && (*options)["hostaddr"].empty())
    address.hosts = hosts_in((*options)["host"], (*options)["port"]);
  return address;
}

}  // namespace fanlight::postgres
