#pragma once

#include "base/result.h"
#include "base/text.h"
#include "config/config.h"
#include "data/catalog/catalog_reader.h"

// For commands that look at the database once.
namespace fanlight::cli {

[[nodiscard]] inline auto database_failure(std::string_view message) {
  return fail("database: " + escape_controls(message));
}

[[nodiscard]] inline Result<data::Catalog> read_catalog_and_wait(const config::DatabaseConfig& config,
                                                                 data::CatalogRequest request) {
  net::Loop loop;
  postgres::DatabaseSession session{
      loop, {.url = config.unpooled_url(), .keeps_statements = false, .patience = 10s}};
  data::CatalogReader reader{std::move(request)};
  auto outcome = loop.run_until(reader.read(session));
  if (!outcome)
    return fail("cannot read the database's catalog: " + escape_controls(outcome.error().message));
  return std::move(outcome->catalog);
}

}  // namespace fanlight::cli
