// The operator that hands rows to a statement's change, from all of DuckDB's threads.
#pragma once

#include "connection.hpp"
#include "duckdb/execution/physical_plan_generator.hpp"

namespace duckdb {

struct SinkPlan {
	enum class Action { INSERT, UPDATE, DELETE };

	Action action = Action::INSERT;
	// Over the input. Those that have names are handed on, and they come first.
	vector<unique_ptr<Expression>> columns;
	vector<string> names;
	// How many of an update's columns are new values. The rest are the old row.
	idx_t values = 0;
	// The columns for `RETURNING`, if it has that.
	vector<idx_t> returned;
};

PhysicalOperator &PlanSink(ClientContext &context, PhysicalPlanGenerator &planner, const vector<LogicalType> &types,
                           SinkPlan plan, PhysicalOperator &input);

} // namespace duckdb
