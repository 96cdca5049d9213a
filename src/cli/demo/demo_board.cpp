#include "cli/demo/demo_board.h"

#include <absl/strings/str_split.h>

#include "base/embedded.h"
#include "base/monitoring/log.h"
#include "base/text.h"
#include "cli/database_url.h"
#include "drivers/postgres/session.h"

namespace fanlight::cli {

Result<void> install_board(const std::string& url, config::Config& config) {
  postgres::Batch schema;
  for (const auto statement : absl::StrSplit(std::string{embedded_files().at("demo/board.sql")}, ";\n\n"))
    schema.add({std::string{statement}});
  if (const auto error = postgres::run_and_wait(url, std::move(schema)).error)
    return fail("cannot install the demo's tables: " + escape_controls(error->message));
  config.database = {.url = url, .role = "fanlight_demo"};
  config.collections = {{.name = "tasks", .table = "fanlight_demo.tasks"},
                        {.name = "members", .table = "fanlight_demo.members"}};
  log::info(R"(to write from outside, run: {} -c "insert into fanlight_demo.tasks (owner, team, title) )"
            R"sql(values ('psql', 'amber', 'Written in SQL')")sql",
            psql_command(url));
  return {};
}

}  // namespace fanlight::cli
