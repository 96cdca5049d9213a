// Runs a Capture for the tests in this folder: `fanlight_capture_probe URL MODE`. It prints each callback as
// a line of JSON, and takes the lines `watch OID...` and `catch_up NUMBER` until its input ends.
#include <iostream>
#include <sstream>
#include <thread>

#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include "base/json/json.h"
#include "data/capture/capture.h"

namespace fanlight {
namespace {

void print(const std::string& line) { std::cout << line << '\n' << std::flush; }

void append_row(std::string* out, const data::RowChange& row) {
  constexpr std::array kinds{"inserted", "updated", "deleted"};
  *out += fmt::format(R"(["{}",{}])", kinds.at(static_cast<size_t>(row.kind)), json_string(row.key));
}

void print_commit(const data::Commit& commit) {
  const auto append_table = [](std::string* out, const data::TableChange& change) {
    *out += fmt::format(R"({{"table":{},"whole":{},"rows":[{}]}})", change.table, change.is_whole,
                        absl::StrJoin(change.rows, ",", append_row));
  };
  print(fmt::format(R"({{"xid":{},"tables":[{}]}})", commit.transaction,
                    absl::StrJoin(commit.tables, ",", append_table)));
}

void print_coverage(postgres::Oid table, data::Coverage coverage) {
  constexpr std::array names{"pending", "none", "full"};
  print(fmt::format(R"({{"table":{},"coverage":"{}"}})", table, names.at(static_cast<size_t>(coverage))));
}

void obey(data::Capture& capture, const std::string& line) {
  std::istringstream words{line};
  std::string command;
  words >> command;
  std::set<postgres::Oid> numbers{std::istream_iterator<postgres::Oid>{words}, {}};
  if (command == "watch") return capture.watch(std::move(numbers));
  capture.catch_up([number = *numbers.begin()] { print(fmt::format(R"({{"caughtUp":{}}})", number)); });
}

void run_probe(const std::string& url, const std::string& mode) {
  const std::map<std::string, config::CaptureMode> modes{{"auto", config::CaptureMode::automatic},
                                                         {"wal", config::CaptureMode::wal},
                                                         {"trigger", config::CaptureMode::trigger},
                                                         {"off", config::CaptureMode::off}};
  net::Loop loop;
  const auto capture = data::start_capture(loop, {.url = url, .capture = modes.at(mode)},
                                           {.on_commit = print_commit, .on_coverage = print_coverage});
  // Reading would otherwise flush the output, from the wrong thread.
  std::cin.tie(nullptr);
  const std::jthread reader{[&] {
    for (std::string line; std::getline(std::cin, line);)
      loop.post([&capture, line] { obey(*capture, line); });
    loop.post([&loop] { loop.stop(); });
  }};
  loop.run();
}

}  // namespace
}  // namespace fanlight

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  fanlight::run_probe(argv[1], argv[2]);
}
