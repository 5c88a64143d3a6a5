// What DuckDB's optimiser asks of a scan, and pushes into it.
#pragma once

#include "duckdb/function/table_function.hpp"

namespace duckdb {

// Gives a scan's function its filters and statistics.
void AnswerPlanner(TableFunction &function);
// Tells the scans below `LIMIT` and top-N how many rows are needed.
void PushLimits(LogicalOperator &plan);

} // namespace duckdb
