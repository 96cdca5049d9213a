#include "base/text.h"
#include "config/formats/rules.h"
#include "config/redis_url.h"

// Formats for the names and URLs of things in PostgreSQL and Redis.
namespace fanlight::config::formats {
namespace {

// PostgreSQL would truncate a name longer than 63 bytes, and so might find another object.
bool is_sql_name(std::string_view name) {
  return !name.empty() && name.size() <= 63 && name.find('\0') == std::string_view::npos;
}

// Drops any final semicolon, so that the query can be used inside another.
std::optional<std::string> parse_query(std::string_view text) {
  const std::string_view sql = trim(text.substr(0, text.find_last_not_of("; \t\r\n") + 1));
  return sql.empty() ? std::nullopt : std::optional{std::string{sql}};
}

}  // namespace

Format<std::string> database_url() {
  const auto is_valid = [](std::string_view url) {
    return (url.starts_with("postgres://") || url.starts_with("postgresql://")) &&
           std::ranges::none_of(url, absl::ascii_iscntrl);
  };
  return text_where("a URL that starts with postgres:// or postgresql://", is_valid, true);
}

Format<std::string> query() { return by_rule<std::string>("an SQL query", parse_query, std::identity{}); }

// SET ROLE takes "none" for the login's own role, which may bypass every policy.
Format<std::string> role_name() {
  return text_where(R"(a role's name of 1 to 63 bytes, other than "none")",
                    [](std::string_view name) { return is_sql_name(name) && name != "none"; });
}

Format<std::string> time_zone() {
  return text_where("a name from pg_timezone_names, such as UTC or Europe/Oslo", is_sql_name);
}

Format<std::string> qualified_name() {
  const auto is_valid = [](std::string_view name) {
    const auto parts = split(name, '.');
    return parts.size() <= 2 && std::ranges::all_of(parts, is_sql_name);
  };
  return text_where("NAME or SCHEMA.NAME, without SQL's quotes", is_valid);
}

Format<std::string> column_name() { return text_where("a column's name of 1 to 63 bytes", is_sql_name); }

static bool is_served_name(std::string_view name) {
  const auto fits = [](char byte) {
    return !absl::ascii_isascii(byte) || is_alphanumeric_or({&byte, 1}, "-_");
  };
  return is_sql_name(name) && std::ranges::all_of(name, fits);
}

Format<std::string> collection_name() {
  return text_where("a name of letters, digits, - and _ in at most 63 bytes (`table` may name any table)",
                    is_served_name);
}

Format<std::string> function_name() {
  return text_where(
      "a name of letters, digits, - and _ in at most 63 bytes (`function` may name any function)",
      is_served_name);
}

Format<CollectionConfig::Naming> naming() { return one_of<CollectionConfig::Naming>({"as_is", "camel"}); }

Format<std::vector<RelationPin>> relation_pins() {
  const std::string rule =
      R"(a table of names, each set to "COLUMN", "COLUMN -> COLLECTION", "COLLECTION.COLUMN" or "COLLECTION via JUNCTION")";
  const auto read = [rule](const WrittenValue& written) -> Result<std::vector<RelationPin>> {
    if (written.shape != WrittenValue::Shape::table) return fail(breach(rule, written));
    std::vector<RelationPin> pins;
    for (size_t index = 0; index + 1 < written.items.size(); index += 2) {
      const std::string& name = written.items[index];
      const std::string& text = written.items[index + 1];
      if (!is_served_name(name))
        return fail(breach("named with letters, digits, - and _ in at most 63 bytes", {name}));
      auto pin = RelationPin::parse(name, text);
      if (!pin) return fail(breach(rule, {text}));
      pins.push_back(std::move(*pin));
    }
    return pins;
  };
  const auto show = [](const std::vector<RelationPin>& pins) {
    return absl::StrJoin(
        pins, "; ", [](std::string* out, const RelationPin& pin) { *out += pin.name + " = " + pin.text(); });
  };
  return {rule, read, show};
}

Format<CaptureMode> capture_mode() { return one_of<CaptureMode>({"auto", "wal", "trigger", "off"}); }

// Rebase's word for no cluster is "memory".
Format<ClusterConfig::Backend> cluster_backend() {
  auto format = one_of<ClusterConfig::Backend>({"none", "postgres", "redis"});
  format.read = [read = format.read](const WrittenValue& written) {
    return written.text == "memory" ? ClusterConfig::Backend::none : read(written);
  };
  return format;
}

Format<std::string> redis_url() {
  const auto is_valid = [](std::string_view url) { return parse_redis_url(std::string{url}).has_value(); };
  return text_where("a URL such as redis://HOST or rediss://USER:PASSWORD@HOST:PORT/DATABASE", is_valid,
                    true);
}

Format<std::string> key_prefix() {
  const auto is_valid = [](std::string_view text) {
    return !text.empty() && text.size() <= 64 && is_alphanumeric_or(text, "-_.");
  };
  return text_where("1 to 64 letters, digits, - _ and .", is_valid);
}

}  // namespace fanlight::config::formats
