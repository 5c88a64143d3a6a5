// DuckDB tells a scan only the range of a join's keys once they are more than a few. These tell an edit all of them.
#pragma once

#include "connection.hpp"
#include "duckdb/planner/logical_operator.hpp"

namespace duckdb {

// For an optimised plan whose columns are resolved.
void NoteJoinKeys(LogicalOperator &plan);

} // namespace duckdb
