#include "planning.hpp"

#include "duckdb/catalog/catalog_entry/table_catalog_entry.hpp"
#include "duckdb/function/partition_stats.hpp"
#include "duckdb/planner/expression/bound_columnref_expression.hpp"
#include "duckdb/planner/operator/logical_get.hpp"
#include "duckdb/planner/operator/logical_limit.hpp"
#include "duckdb/planner/operator/logical_projection.hpp"
#include "duckdb/planner/operator/logical_top_n.hpp"
#include "duckdb/storage/statistics/base_statistics.hpp"
#include "duckdb/storage/statistics/node_statistics.hpp"
#include "duckdb/storage/statistics/numeric_stats.hpp"
#include "filters.hpp"
#include "scan.hpp"

namespace duckdb {

// A filter that the scan applies exactly leaves the plan.
static void PushFilters(ClientContext &, LogicalGet &get, FunctionData *bound, vector<unique_ptr<Expression>> &filters) {
	auto &data = bound->Cast<PaimonScanData>();
	vector<unique_ptr<Expression>> kept;
	for (auto &filter : filters) {
		auto narrowed = (*data.source)->narrowed(ToFilter(*filter, get.GetColumnIds()));
		data.source = make_shared_ptr<rust::Box<paimon::Source>>(std::move(narrowed.source));
		if (!narrowed.is_exact) {
			kept.push_back(std::move(filter));
		}
	}
	filters = std::move(kept);
}

static unique_ptr<NodeStatistics> Cardinality(ClientContext &, const FunctionData *bound) {
	return make_uniq<NodeStatistics>((*bound->Cast<PaimonScanData>().source)->estimate().rows);
}

static vector<PartitionStatistics> ExactCount(ClientContext &, GetPartitionStatsInput &input) {
	auto &data = input.bind_data->Cast<PaimonScanData>();
	auto estimate = (*data.source)->estimate();
	if (!estimate.is_exact || data.statement->Edits(**data.source)) {
		return {};
	}
	PartitionStatistics whole;
	whole.count = estimate.rows;
	whole.count_type = CountType::COUNT_EXACT;
	return {whole};
}

static unique_ptr<BaseStatistics> Statistics(ClientContext &, const FunctionData *bound, column_t column) {
	auto &data = bound->Cast<PaimonScanData>();
	if (column >= data.columns->GetTypes().size() || data.statement->Edits(**data.source)) {
		return nullptr;
	}
	auto &type = data.columns->GetTypes()[column];
	auto range = (*data.source)->range(column);
	auto min = ToValue(range.min, type), max = ToValue(range.max, type);
	if (min.IsNull() || max.IsNull()) {
		return nullptr;
	}
	auto statistics = BaseStatistics::CreateUnknown(type);
	NumericStats::SetMin(statistics, min);
	NumericStats::SetMax(statistics, max);
	statistics.SetDistinctCount(range.distinct);
	if (!range.has_nulls) {
		statistics.Set(StatsInfo::CANNOT_HAVE_NULL_VALUES);
	}
	return statistics.ToUnique();
}

static InsertionOrderPreservingMap<string> Describe(TableFunctionToStringInput &input) {
	auto &data = input.bind_data->Cast<PaimonScanData>();
	InsertionOrderPreservingMap<string> lines;
	if (data.entry) {
		lines["Table"] = data.entry->name.GetIdentifierName();
	}
	if (auto filter = (*data.source)->shown_filter(); !filter.empty()) {
		lines["Paimon Filter"] = string(filter);
	}
	if (data.needs.limit > 0) {
		lines[data.needs.is_sorted ? "Top" : "Limit"] = to_string(data.needs.limit);
	}
	return lines;
}

void AnswerPlanner(TableFunction &function) {
	function.pushdown_complex_filter = PushFilters;
	function.cardinality = Cardinality;
	function.get_partition_stats = ExactCount;
	function.statistics = Statistics;
	function.to_string = Describe;
}

// `order` is the first of a top-N's, if `op` is one.
static void PushLimit(LogicalOperator &op, idx_t rows, optional_ptr<const BoundOrderByNode> order) {
	optional_ptr<const Expression> key = order ? order->expression.get() : nullptr;
	auto is_column = [&] {
		return !key || key->GetExpressionType() == ExpressionType::BOUND_COLUMN_REF;
	};
	auto below = op.children[0].get();
	for (; below->type == LogicalOperatorType::LOGICAL_PROJECTION && is_column(); below = below->children[0].get()) {
		if (key) {
			key = below->Cast<LogicalProjection>().GetExpression(key->Cast<BoundColumnRefExpression>().Binding());
		}
	}
	if (below->type != LogicalOperatorType::LOGICAL_GET || !is_column()) {
		return;
	}
	auto &get = below->Cast<LogicalGet>();
	auto data = PaimonScanData::Of(get);
	if (!data) {
		return;
	}
	if (key) {
		auto &column = get.GetColumnIndex(key->Cast<BoundColumnRefExpression>().Binding());
		if (column.IsVirtualColumn()) {
			return;
		}
		data->needs.is_sorted = true;
		data->needs.sort_column = column.GetPrimaryIndex();
		data->needs.descending = order->type == OrderType::DESCENDING;
		data->needs.nulls_first = order->null_order == OrderByNullType::NULLS_FIRST;
	}
	data->needs.limit = rows;
}

void PushLimits(LogicalOperator &plan) {
	if (plan.type == LogicalOperatorType::LOGICAL_TOP_N) {
		auto &top = plan.Cast<LogicalTopN>();
		PushLimit(plan, top.limit + top.offset, top.orders[0]);
	} else if (plan.type == LogicalOperatorType::LOGICAL_LIMIT) {
		auto &limit = plan.Cast<LogicalLimit>();
		auto has_offset = limit.offset_val.Type() != LimitNodeType::UNSET;
		if (limit.limit_val.Type() == LimitNodeType::CONSTANT_VALUE &&
		    (!has_offset || limit.offset_val.Type() == LimitNodeType::CONSTANT_VALUE)) {
			auto offset = has_offset ? limit.offset_val.GetConstantValue() : 0;
			PushLimit(plan, limit.limit_val.GetConstantValue() + offset, nullptr);
		}
	}
	for (auto &child : plan.children) {
		PushLimits(*child);
	}
}

} // namespace duckdb
