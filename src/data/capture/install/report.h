#pragma once

#include <map>
#include <string>

#include "data/capture/install/plan.h"

namespace fanlight::data {

// Logs how each table is captured and why: once, and again whenever that changes.
class CaptureReport {
 public:
  explicit CaptureReport(config::CaptureMode mode) : mode_{mode} {}

  void tell(const CapturePlan& plan);

  // A repeated failure is logged only once, until a plan has nothing left to install.
  void tell(const postgres::DatabaseError& error);

 private:
  config::CaptureMode mode_;
  std::map<postgres::Oid, std::string> told_;
  std::string warning_;
  std::string failure_;
};

[[nodiscard]] bool is_captured_as_asked(const TablePlan& table, config::CaptureMode mode);
[[nodiscard]] bool leaves_tables_unguarded(const CapturePlan& plan);
[[nodiscard]] std::string stranded_warning(const CapturePlan& plan);

inline constexpr std::string_view unguarded_warning =
    "published tables are unguarded: a migration that drops a primary key makes updates of that table "
    "fail until a node notices. Run `fanlight setup` once as a superuser to prevent that";

inline constexpr std::string_view missing_rights_advice =
    "run the SQL from `fanlight setup --print` as an owner of the tables who has CREATE on the database";

}  // namespace fanlight::data
