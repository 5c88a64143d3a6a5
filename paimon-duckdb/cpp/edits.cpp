#include "edits.hpp"

#include "duckdb/parser/constraints/unique_constraint.hpp"
#include "duckdb/planner/expression/list.hpp"
#include "duckdb/planner/expression_iterator.hpp"
#include "duckdb/planner/logical_operator_visitor.hpp"
#include "duckdb/planner/operator/logical_comparison_join.hpp"
#include "duckdb/planner/operator/logical_delete.hpp"
#include "duckdb/planner/operator/logical_empty_result.hpp"
#include "duckdb/planner/operator/logical_get.hpp"
#include "duckdb/planner/operator/logical_merge_into.hpp"
#include "duckdb/planner/operator/logical_projection.hpp"
#include "duckdb/planner/operator/logical_update.hpp"
#include "scan.hpp"
#include "table.hpp"

namespace duckdb {

using Operators = vector<reference<LogicalOperator>>;

// Leaves in `path` the operators from `op` down to the scan with that index.
static bool FindScan(LogicalOperator &op, TableIndex index, Operators &path) {
	path.push_back(op);
	if (op.type == LogicalOperatorType::LOGICAL_GET && op.Cast<LogicalGet>().table_index == index) {
		return true;
	}
	for (auto &child : op.children) {
		if (FindScan(*child, index, path)) {
			return true;
		}
	}
	path.pop_back();
	return false;
}

// Whether it chooses the same rows each time, and each without regard to the others.
static bool IsRepeatable(LogicalOperator &op) {
	auto is_steady = op.type != LogicalOperatorType::LOGICAL_LIMIT && op.type != LogicalOperatorType::LOGICAL_SAMPLE;
	LogicalOperatorVisitor::EnumerateExpressions(op, [&](unique_ptr<Expression> *expression) {
		is_steady = is_steady && !(*expression)->IsVolatile() && !(*expression)->HasSubquery();
	});
	return is_steady && std::all_of(op.children.begin(), op.children.end(), [](auto &own) { return IsRepeatable(*own); });
}

static unique_ptr<Expression> ColumnOf(LogicalGet &get, column_t id) {
	auto &ids = get.GetColumnIds();
	auto known = std::find_if(ids.begin(), ids.end(), [&](auto &own) { return own.GetPrimaryIndex() == id; });
	auto position = known == ids.end() ? get.AddColumnId(id) : ProjectionIndex(NumericCast<idx_t>(known - ids.begin()));
	return make_uniq<BoundColumnRefExpression>(get.GetColumnType(ColumnIndex(id)),
	                                           ColumnBinding(get.table_index, position));
}

static paimon::Assignment ToAssignment(TableCatalogEntry &table, const vector<PhysicalIndex> &columns) {
	paimon::Assignment assignment;
	for (auto column : columns) {
		assignment.columns.push_back(table.GetColumns().GetColumn(column).Name().GetIdentifierName());
	}
	return assignment;
}

// Whether an insertion's key is the one that its source row looked for in the table.
static bool InsertsOwnKey(LogicalMergeInto &merge, BoundMergeIntoAction &insert, const Operators &path) {
	auto key = merge.table.GetPrimaryKey();
	auto &above = path[path.size() - 2].get();
	if (!key || above.type != LogicalOperatorType::LOGICAL_COMPARISON_JOIN) {
		return false;
	}
	auto &projection = merge.children[0]->Cast<LogicalProjection>();
	auto &conditions = above.Cast<LogicalComparisonJoin>().conditions;
	auto columns = key->Cast<UniqueConstraint>().GetLogicalIndexes(merge.table.GetColumns());
	return std::all_of(columns.begin(), columns.end(), [&](LogicalIndex column) {
		auto &given = *insert.expressions[column.index];
		auto &definition = merge.table.GetColumn(column);
		if (given.GetExpressionType() != ExpressionType::BOUND_COLUMN_REF || definition.HasDefaultValue() ||
		    !(definition.Type().IsIntegral() || definition.Type() == LogicalType::VARCHAR ||
		      definition.Type() == LogicalType::DATE)) {
			return false;
		}
		auto &value = projection.GetExpression(given.Cast<BoundColumnRefExpression>().Binding());
		auto stored = ColumnOf(path.back().get().Cast<LogicalGet>(), column.index);
		return std::any_of(conditions.begin(), conditions.end(), [&](JoinCondition &on) {
			return on.IsComparison() && on.GetComparisonType() == ExpressionType::COMPARE_EQUAL &&
			       ((on.GetLHS().Equals(value) && on.GetRHS().Equals(*stored)) ||
			        (on.GetRHS().Equals(value) && on.GetLHS().Equals(*stored)));
		});
	});
}

static optional_ptr<BoundMergeIntoAction> OnlyAction(LogicalMergeInto &merge, MergeActionCondition condition,
                                                     MergeActionType type) {
	auto found = merge.actions.find(condition);
	auto is_only = found != merge.actions.end() && found->second.size() == 1 && !found->second[0]->condition &&
	               found->second[0]->action_type == type;
	return is_only ? found->second[0].get() : nullptr;
}

// Whether it joins on the key alone, and a source row gives the same new row whether it matches or not.
static bool IsUpsert(LogicalMergeInto &merge, const Operators &path) {
	auto update = OnlyAction(merge, MergeActionCondition::WHEN_MATCHED, MergeActionType::MERGE_UPDATE);
	auto insert = OnlyAction(merge, MergeActionCondition::WHEN_NOT_MATCHED_BY_TARGET, MergeActionType::MERGE_INSERT);
	if (merge.actions.size() != 2 || !update || !insert || !InsertsOwnKey(merge, *insert, path)) {
		return false;
	}
	auto key = merge.table.GetPrimaryKey()->Cast<UniqueConstraint>().GetLogicalIndexes(merge.table.GetColumns());
	auto &projection = merge.children[0]->Cast<LogicalProjection>();
	auto target = path.back().get().Cast<LogicalGet>().table_index;
	auto source_column = [&](const Expression &given) -> optional_ptr<const Expression> {
		if (given.GetExpressionType() != ExpressionType::BOUND_COLUMN_REF) {
			return nullptr;
		}
		auto &value = projection.GetExpression(given.Cast<BoundColumnRefExpression>().Binding());
		unordered_set<TableIndex> tables;
		LogicalJoin::GetExpressionBindings(value, tables);
		return tables.count(target) || value.IsVolatile() ? nullptr : &value;
	};
	for (auto &column : merge.table.GetColumns().Logical()) {
		auto set = std::find(update->columns.begin(), update->columns.end(), column.Physical());
		if (set == update->columns.end() && std::count(key.begin(), key.end(), column.Logical()) > 0) {
			continue;
		}
		if (set == update->columns.end() || column.HasDefaultValue()) {
			return false;
		}
		auto updated = source_column(*update->expressions[NumericCast<idx_t>(set - update->columns.begin())]);
		auto inserted = source_column(*insert->expressions[column.Logical().index]);
		if (!updated || !inserted || !updated->Equals(*inserted)) {
			return false;
		}
	}
	return path[path.size() - 2].get().Cast<LogicalComparisonJoin>().conditions.size() == key.size();
}

static void DescribeMerge(LogicalMergeInto &merge, const Operators &path, paimon::EditPlan &edit) {
	edit.repeats = paimon::Repeats::Refused;
	edit.is_upsert = IsUpsert(merge, path);
	for (auto &[condition, actions] : merge.actions) {
		for (auto &action : actions) {
			switch (action->action_type) {
			case MergeActionType::MERGE_UPDATE:
				edit.updates.push_back(ToAssignment(merge.table, action->columns));
				break;
			case MergeActionType::MERGE_DELETE:
				edit.deletes = true;
				break;
			case MergeActionType::MERGE_INSERT:
				edit.is_by_key = edit.is_by_key && InsertsOwnKey(merge, *action, path);
				break;
			case MergeActionType::MERGE_ERROR:
				edit.is_by_key = false;
				break;
			default:
				break;
			}
		}
	}
}

void BindInsert(PaimonTable &table, PaimonStatement &statement) {
	auto &scanned = statement.scanned;
	auto own = std::find_if(scanned.begin(), scanned.end(), [&](auto &source) {
		return (*source)->is_same_table(table.Source());
	});
	if (own == scanned.end() || !table.HasPrimaryKey()) {
		statement.change = table.Source().insert();
		return;
	}
	// Rows that are made from the table's own would otherwise replace a rival's newer ones.
	statement.edited = *own;
	statement.change = table.Source().edit({{}, false, paimon::Repeats::Impossible, true, false, false});
}

void BindEdit(LogicalOperator &op, LogicalOperator &plan, bool gives_count, PaimonStatement &statement) {
	auto is_delete = op.type == LogicalOperatorType::LOGICAL_DELETE;
	// DuckDB has put the row's address last.
	auto &carried = is_delete ? op.expressions : op.children[0]->expressions;
	Operators path;
	if (!FindScan(op, carried.back()->Cast<BoundColumnRefExpression>().Binding().table_index, path)) {
		throw NotImplementedException("this statement does not scan the Paimon table that it changes");
	}
	auto &get = path.back().get().Cast<LogicalGet>();
	auto &scan = *PaimonScanData::Of(get);
	auto &table = scan.entry->Cast<PaimonTable>();
	scan.is_target = true;
	statement.edited = scan.source;

	paimon::EditPlan edit {{}, is_delete, paimon::Repeats::Impossible, false, gives_count && IsRepeatable(plan), false};
	edit.reads_table_again = std::any_of(statement.scanned.begin(), statement.scanned.end(), [&](auto &other) {
		return other != scan.source && statement.Edits(**other);
	});
	if (std::any_of(path.begin(), path.end(), [](auto &own) { return own.get().children.size() > 1; })) {
		edit.repeats = is_delete ? paimon::Repeats::Skipped : paimon::Repeats::Refused;
	}
	if (op.type == LogicalOperatorType::LOGICAL_UPDATE) {
		edit.updates.push_back(ToAssignment(table, op.Cast<LogicalUpdate>().columns));
	} else if (!is_delete) {
		DescribeMerge(op.Cast<LogicalMergeInto>(), path, edit);
	}
	statement.change = table.Source().edit(edit);

	auto &columns = table.GetColumns();
	for (idx_t id = 0; is_delete && op.Cast<LogicalDelete>().return_chunk && id < columns.LogicalColumnCount(); id++) {
		carried.push_back(ColumnOf(get, id));
	}
	for (auto &name : (*statement.change)->needed_columns()) {
		auto is_stored = columns.ColumnExists(ToName(name));
		carried.push_back(ColumnOf(get, is_stored ? columns.GetColumn(ToName(name)).Logical().index : AddressColumn()));
	}
	if ((*statement.change)->is_blind()) {
		auto &sides = path[path.size() - 2].get().children;
		auto &own = sides[0].get() == &get ? sides[0] : sides[1];
		own = make_uniq<LogicalEmptyResult>(std::move(own));
	}
}

} // namespace duckdb
