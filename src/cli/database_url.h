#pragma once

#include <string>

// Database URLs from the command line, which may hold a password.
namespace fanlight::cli {

// Empty for a good URL. libpq's own complaints quote the text, and it takes part of a password with a bare
// `@` or `/` for the host or the port, which later errors name. This never quotes it.
[[nodiscard]] std::string database_url_fault(const std::string& url);

// A shell command that opens psql on that database. It leaves the password out.
[[nodiscard]] std::string psql_command(const std::string& url);

}  // namespace fanlight::cli
