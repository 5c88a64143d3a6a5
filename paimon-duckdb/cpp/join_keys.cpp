#include "join_keys.hpp"

#include "duckdb/execution/execution_context.hpp"
#include "duckdb/execution/expression_executor.hpp"
#include "duckdb/execution/physical_plan_generator.hpp"
#include "duckdb/planner/expression/bound_cast_expression.hpp"
#include "duckdb/planner/expression/bound_reference_expression.hpp"
#include "duckdb/planner/operator/logical_comparison_join.hpp"
#include "duckdb/planner/operator/logical_extension_operator.hpp"
#include "duckdb/planner/operator/logical_get.hpp"
#include "scan.hpp"

namespace duckdb {

namespace {

class PhysicalNoteKeys : public PhysicalOperator {
public:
	PhysicalNoteKeys(PhysicalPlan &physical_plan, PhysicalOperator &input, unique_ptr<Expression> key,
	                 paimon::Change &change)
	    : PhysicalOperator(physical_plan, PhysicalOperatorType::EXTENSION, input.types, input.estimated_cardinality),
	      key(std::move(key)), change(change) {
		children.push_back(input);
	}

	string GetName() const override {
		return "PAIMON_NOTE_KEYS";
	}
	bool ParallelOperator() const override {
		return true;
	}

	OperatorResultType Execute(ExecutionContext &context, DataChunk &input, DataChunk &output, GlobalOperatorState &,
	                           OperatorState &) const override {
		Vector keys(LogicalType::BIGINT);
		ExpressionExecutor(context.client, *key).ExecuteExpression(input, keys);
		vector<int64_t> values;
		for (auto entry : keys.ValidValues<int64_t>()) {
			values.push_back(entry.GetValue());
		}
		change.note_keys({values.data(), values.size()});
		output.Reference(input);
		return OperatorResultType::NEED_MORE_INPUT;
	}

private:
	unique_ptr<Expression> key;
	paimon::Change &change;
};

struct LogicalNoteKeys : public LogicalExtensionOperator {
	explicit LogicalNoteKeys(paimon::Change &change) : change(change) {
	}

	PhysicalOperator &CreatePlan(ClientContext &context, PhysicalPlanGenerator &planner) override {
		auto key = BoundCastExpression::AddCastToType(context, std::move(expressions[0]), LogicalType::BIGINT);
		return planner.Make<PhysicalNoteKeys>(planner.CreatePlan(*children[0]), std::move(key), change);
	}
	vector<ColumnBinding> GetColumnBindings() override {
		return children[0]->GetColumnBindings();
	}
	void ResolveTypes() override {
		types = children[0]->types;
	}

	paimon::Change &change;
};

} // namespace

// A hash join has read all of its right side before the scan on its left starts.
static void NoteKeysOf(LogicalComparisonJoin &join, LogicalGet &get) {
	auto scan = PaimonScanData::Of(get);
	auto is_equality = [](JoinCondition &on) {
		return on.IsComparison() && on.GetComparisonType() == ExpressionType::COMPARE_EQUAL;
	};
	auto kind = join.join_type;
	if (!scan || !scan->is_target || !get.projection_ids.empty() ||
	    (kind != JoinType::INNER && kind != JoinType::RIGHT && kind != JoinType::SEMI) ||
	    !std::all_of(join.conditions.begin(), join.conditions.end(), is_equality)) {
		return;
	}
	auto &change = **scan->statement->change;
	for (auto &on : join.conditions) {
		if (on.GetLHS().GetExpressionClass() != ExpressionClass::BOUND_REF || on.GetRHS().IsVolatile() ||
		    !change.takes_keys(get.GetColumnIds()[on.GetLHS().Cast<BoundReferenceExpression>().Index()].GetPrimaryIndex())) {
			continue;
		}
		auto note = make_uniq<LogicalNoteKeys>(change);
		note->expressions.push_back(on.GetRHS().Copy());
		note->types = join.children[1]->types;
		note->SetEstimatedCardinality(join.children[1]->estimated_cardinality);
		note->children.push_back(std::move(join.children[1]));
		join.children[1] = std::move(note);
		return;
	}
}

void NoteJoinKeys(LogicalOperator &plan) {
	if (plan.type == LogicalOperatorType::LOGICAL_COMPARISON_JOIN &&
	    plan.children[0]->type == LogicalOperatorType::LOGICAL_GET) {
		NoteKeysOf(plan.Cast<LogicalComparisonJoin>(), plan.children[0]->Cast<LogicalGet>());
	}
	for (auto &child : plan.children) {
		NoteJoinKeys(*child);
	}
}

} // namespace duckdb
