#pragma once

#include <string_view>

#include <fmt/core.h>

// The server's log, on standard error: text on a terminal, and otherwise one JSON object a line. Control
// characters are escaped. No caller passes a token, a secret or a row. Lines that nothing reads are dropped,
// so that a stalled reader stops no thread.
namespace fanlight::log {

enum class Level : char { info, warning, error };

// `kind` must be a string literal. Each kind has its own rate limit, so that a flood of one does not hide the
// others.
void write(Level level, fmt::string_view kind, std::string_view line);

template <class... Values>
void info(fmt::format_string<Values...> format, Values&&... values) {
  write(Level::info, format, fmt::format(format, std::forward<Values>(values)...));
}

template <class... Values>
void warning(fmt::format_string<Values...> format, Values&&... values) {
  write(Level::warning, format, fmt::format(format, std::forward<Values>(values)...));
}

template <class... Values>
void error(fmt::format_string<Values...> format, Values&&... values) {
  write(Level::error, format, fmt::format(format, std::forward<Values>(values)...));
}

}  // namespace fanlight::log
