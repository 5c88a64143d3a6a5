// An operator that keeps rows, in order and within DuckDB's memory limit, and then gives them out.
#pragma once

#include "duckdb/common/types/column/column_data_collection.hpp"
#include "duckdb/execution/physical_operator.hpp"
#include "duckdb/execution/physical_operator_states.hpp"

namespace duckdb {

struct CollectedRows : public GlobalSinkState {
	CollectedRows(ClientContext &context, const vector<LogicalType> &types) : rows(context, types) {
	}

	ColumnDataCollection rows;
};

struct CollectedScan : public GlobalSourceState {
	optional<ColumnDataScanState> position;
};

class CollectingOperator : public PhysicalOperator {
public:
	CollectingOperator(PhysicalPlan &physical_plan, vector<LogicalType> types, idx_t estimated_cardinality)
	    : PhysicalOperator(physical_plan, PhysicalOperatorType::EXTENSION, std::move(types), estimated_cardinality) {
	}

	bool IsSink() const override {
		return true;
	}
	bool IsSource() const override {
		return true;
	}
	unique_ptr<GlobalSinkState> GetGlobalSinkState(ClientContext &context) const override {
		return make_uniq<CollectedRows>(context, types);
	}
	unique_ptr<GlobalSourceState> GetGlobalSourceState(ClientContext &) const override {
		return make_uniq<CollectedScan>();
	}

	SinkResultType Sink(ExecutionContext &, DataChunk &chunk, OperatorSinkInput &input) const override {
		input.global_state.Cast<CollectedRows>().rows.Append(chunk);
		return SinkResultType::NEED_MORE_INPUT;
	}

protected:
	SourceResultType GetDataInternal(ExecutionContext &, DataChunk &chunk, OperatorSourceInput &input) const override {
		auto &rows = sink_state->Cast<CollectedRows>().rows;
		auto &position = input.global_state.Cast<CollectedScan>().position;
		if (!position) {
			rows.InitializeScan(position.emplace());
		}
		return rows.Scan(*position, chunk) ? SourceResultType::HAVE_MORE_OUTPUT : SourceResultType::FINISHED;
	}
};

} // namespace duckdb
