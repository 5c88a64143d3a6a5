// What the extension does to every statement before and after DuckDB binds it.
#pragma once

#include "duckdb/planner/planner_extension.hpp"

namespace duckdb {

PlannerExtension PaimonPlanner();

} // namespace duckdb
