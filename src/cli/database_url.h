#pragma once

#include <string>

// Database URLs from the command line, which may hold a password.
namespace fanlight::cli {

// What is wrong with the URL, without ever quoting it; empty for a good URL. libpq's own errors quote the
// text. It also mistakes part of a password with an unescaped `@` or `/` for the host or the port, which
// later errors then name.
[[nodiscard]] std::string database_url_fault(const std::string& url);

// A shell command that opens psql on that database. It leaves the password out.
[[nodiscard]] std::string psql_command(const std::string& url);

}  // namespace fanlight::cli
