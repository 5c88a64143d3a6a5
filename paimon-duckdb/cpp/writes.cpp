// The physical plans of `INSERT`, `UPDATE`, `DELETE` and `CREATE TABLE AS`. DuckDB builds `MERGE` out of them.
#include "catalog.hpp"
#include "definitions.hpp"
#include "duckdb/catalog/catalog_entry/table_catalog_entry.hpp"
#include "duckdb/planner/expression/list.hpp"
#include "duckdb/planner/operator/logical_create_table.hpp"
#include "duckdb/planner/operator/logical_delete.hpp"
#include "duckdb/planner/operator/logical_insert.hpp"
#include "duckdb/planner/operator/logical_update.hpp"
#include "sink.hpp"

namespace duckdb {

static SinkPlan Insertion(ClientContext &context, const ColumnList &columns, const PhysicalOperator &input) {
	SinkPlan plan;
	plan.names = columns.GetColumnNames();
	for (auto &column : columns.Logical()) {
		auto position = plan.columns.size();
		auto given = make_uniq<BoundReferenceExpression>(input.types[position], position);
		plan.columns.push_back(BoundCastExpression::AddCastToType(context, std::move(given), column.Type()));
	}
	return plan;
}

// Paimon stores the default in the place of a null, and RETURNING must show what is stored.
static void ApplyDefault(unique_ptr<Expression> &value, const ColumnDefinition &column, ClientContext &context) {
	if (!column.HasDefaultValue()) {
		return;
	}
	auto either = make_uniq<BoundOperatorExpression>(ExpressionType::OPERATOR_COALESCE, column.Type());
	either->GetChildrenMutable().push_back(std::move(value));
	either->GetChildrenMutable().push_back(make_uniq<BoundConstantExpression>(DefaultValue(context, column)));
	value = std::move(either);
}

static rust::Vec<rust::String> NeededColumns(ClientContext &context) {
	auto statement = PaimonConnection::Get(context).planning;
	return statement ? (*statement->change)->needed_columns() : rust::Vec<rust::String>();
}

PhysicalOperator &PaimonCatalog::PlanCreateTableAs(ClientContext &context, PhysicalPlanGenerator &planner,
                                                   LogicalCreateTable &op, PhysicalOperator &input) {
	return PlanSink(context, planner, op.types, Insertion(context, op.info->Base().columns, input), input);
}

PhysicalOperator &PaimonCatalog::PlanInsert(ClientContext &context, PhysicalPlanGenerator &planner, LogicalInsert &op,
                                            optional_ptr<PhysicalOperator> input) {
	auto plan = Insertion(context, op.table.GetColumns(), *input);
	for (idx_t column = 0; op.return_chunk && column < plan.columns.size(); column++) {
		ApplyDefault(plan.columns[column], op.table.GetColumn(LogicalIndex(column)), context);
		plan.returned.push_back(column);
	}
	return PlanSink(context, planner, op.types, std::move(plan), *input);
}

// The input ends with the old row's columns.
PhysicalOperator &PaimonCatalog::PlanUpdate(ClientContext &context, PhysicalPlanGenerator &planner, LogicalUpdate &op,
                                            PhysicalOperator &input) {
	SinkPlan plan;
	plan.action = SinkPlan::Action::UPDATE;
	plan.values = op.columns.size();
	plan.returned.resize(op.return_chunk ? plan.values : 0);
	for (idx_t value = 0; value < plan.values; value++) {
		auto &column = op.table.GetColumns().GetColumn(op.columns[value]);
		plan.names.push_back(column.Name().GetIdentifierName());
		plan.columns.push_back(
		    BoundCastExpression::AddCastToType(context, std::move(op.expressions[value]), column.Type()));
		if (op.return_chunk) {
			plan.returned[op.columns[value].index] = value;
		}
	}
	auto needed = NeededColumns(context);
	auto position = input.types.size() - needed.size();
	for (auto &name : needed) {
		plan.names.emplace_back(name);
		plan.columns.push_back(make_uniq<BoundReferenceExpression>(input.types[position], position));
		position++;
	}
	return PlanSink(context, planner, op.types, std::move(plan), input);
}

// Its expressions are the row's address, all columns if it returns them, and then the old row's columns.
PhysicalOperator &PaimonCatalog::PlanDelete(ClientContext &context, PhysicalPlanGenerator &planner, LogicalDelete &op,
                                            PhysicalOperator &input) {
	SinkPlan plan;
	plan.action = SinkPlan::Action::DELETE;
	for (auto &name : NeededColumns(context)) {
		plan.names.emplace_back(name);
	}
	auto needed = plan.names.size();
	plan.columns = std::move(op.expressions);
	std::rotate(plan.columns.begin(), plan.columns.end() - NumericCast<int64_t>(needed), plan.columns.end());
	if (op.return_chunk) {
		for (auto column = needed + 1; column < plan.columns.size(); column++) {
			plan.returned.push_back(column);
		}
		plan.returned.push_back(needed);
	}
	return PlanSink(context, planner, op.types, std::move(plan), input);
}

} // namespace duckdb
