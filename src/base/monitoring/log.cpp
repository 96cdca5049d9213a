#include "base/monitoring/log.h"

#include <unistd.h>

#include <map>
#include <memory>
#include <mutex>

#include <poll.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_color_sinks.h>

#include "base/json/json.h"
#include "base/monitoring/metrics.h"
#include "base/text.h"
#include "base/time.h"

namespace fanlight::log {
namespace {

// The rate limit for each kind of line: a burst large enough for a line about every collection at the start,
// and then one line a second.
constexpr int burst_of_lines = 100;
constexpr auto time_per_line = 1s;

// A pipe that is ready for writing takes 4 KB without blocking, and JSON can double a line's length.
constexpr size_t longest_line = 1900;
constexpr int patience_with_reader_ms = 20;

const Counter dropped_lines_total{
    "fanlight_log_lines_dropped_total",
    "Log lines that were left out because too many of their kind came, or nothing read them."};

// Cuts between characters. The text must be longer than `size`.
std::string_view cut_to_size(std::string_view text, size_t size) {
  while (size > 0 && (static_cast<unsigned char>(text[size]) & 0xc0U) == 0x80U) --size;
  return text.substr(0, size);
}

class Log {
 public:
  Log() {
    logger_.set_pattern(is_terminal_ ? "%Y-%m-%dT%H:%M:%S.%eZ %^%l%$ %v"
                                     : R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l","message":%v})",
                        spdlog::pattern_time_type::utc);
  }

  void write(spdlog::level::level_enum level, std::string_view kind, std::string_view line) {
    const std::lock_guard lock{mutex_};
    Allowance& allowance = allowances_[kind];
    const Instant now = monotonic_now();
    if (allowance.spent_until > now + (burst_of_lines - 1) * time_per_line || !can_write()) {
      ++allowance.left_out;
      return dropped_lines_total.add();
    }
    allowance.spent_until = std::max(allowance.spent_until, now) + time_per_line;
    std::string text = escape_controls(line);
    if (text.size() > longest_line) text = std::string{cut_to_size(text, longest_line)} + "…";
    if (const size_t left_out = std::exchange(allowance.left_out, 0); left_out > 0)
      text += fmt::format(" ({} like it were left out)", left_out);
    logger_.log(level, is_terminal_ ? text : json_string(text));
  }

 private:
  struct Allowance {
    Instant spent_until;
    size_t left_out = 0;
  };

  // Waits briefly for whatever reads the log, and not at all once that has stalled.
  bool can_write() {
    pollfd output{.fd = STDERR_FILENO, .events = POLLOUT};
    is_stalled_ = ::poll(&output, 1, is_stalled_ ? 0 : patience_with_reader_ms) == 0;
    return !is_stalled_;
  }

  bool is_stalled_ = false;
  bool is_terminal_ = ::isatty(STDERR_FILENO) == 1;
  spdlog::logger logger_{"fanlight", std::make_shared<spdlog::sinks::stderr_color_sink_mt>()};
  std::mutex mutex_;
  std::map<std::string_view, Allowance> allowances_;
};

}  // namespace

void write(Level level, fmt::string_view kind, std::string_view line) {
  static Log only;
  const auto severity = level == Level::info      ? spdlog::level::info
                        : level == Level::warning ? spdlog::level::warn
                                                  : spdlog::level::err;
  only.write(severity, {kind.data(), kind.size()}, line);
}

}  // namespace fanlight::log
