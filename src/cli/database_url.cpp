#include "cli/database_url.h"

#include <map>
#include <memory>

#include <absl/strings/str_replace.h>
#include <fmt/core.h>
#include <libpq-fe.h>

#include "config/formats/formats.h"

namespace fanlight::cli {
namespace {

using UrlOptions = std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)>;

// Null if the URL is malformed.
UrlOptions url_options(const std::string& url) {
  return {PQconninfoParse(url.c_str(), nullptr), PQconninfoFree};
}

}  // namespace

std::string database_url_fault(const std::string& url) {
  const auto format = config::formats::database_url();
  if (!format.read({url})) return "it must be " + format.rule;
  const size_t last_at = url.rfind('@');
  const bool has_stray_at =
      last_at != std::string::npos && url.find_first_of("@/", url.find("//") + 2) != last_at;
  if (!has_stray_at && url_options(url)) return "";
  if (!has_stray_at && url_options(url.substr(0, url.find('?'))))
    return "what follows its ? is malformed, or has a parameter that libpq does not know, such as Prisma's "
           "schema";
  return "it is not a well-formed URL; inside a name or a password, write @ as %40, / as %2F and % as %25";
}

std::string psql_command(const std::string& url) {
  const std::map<std::string_view, char> flags{{"host", 'h'}, {"port", 'p'}, {"user", 'U'}, {"dbname", 'd'}};
  const UrlOptions options = url_options(url);
  std::string command = "psql";
  for (const PQconninfoOption* option = options.get(); option->keyword != nullptr; ++option) {
    const auto flag = flags.find(option->keyword);
    if (flag == flags.end() || option->val == nullptr) continue;
    command += fmt::format(" -{} '{}'", flag->second, absl::StrReplaceAll(option->val, {{"'", R"('\'')"}}));
  }
  return command;
}

}  // namespace fanlight::cli
