// DuckDB's bound expressions as those of the bridge.
#pragma once

#include "duckdb/common/column_index.hpp"
#include "duckdb/planner/expression.hpp"
#include "values.hpp"

namespace duckdb {

// `columns` are those of the scan, which the expression refers to by their positions.
paimon::Expression ToFilter(const Expression &expression, const vector<ColumnIndex> &columns);

} // namespace duckdb
