#include "statement.hpp"

#include "copy.hpp"
#include "duckdb/parser/query_node/insert_query_node.hpp"
#include "duckdb/parser/statement/insert_statement.hpp"
#include "duckdb/parser/statement/select_statement.hpp"
#include "duckdb/planner/binder.hpp"
#include "duckdb/planner/operator/logical_create_table.hpp"
#include "duckdb/planner/operator/logical_delete.hpp"
#include "duckdb/planner/operator/logical_insert.hpp"
#include "duckdb/planner/operator/logical_merge_into.hpp"
#include "duckdb/planner/operator/logical_update.hpp"
#include "edits.hpp"
#include "finish.hpp"
#include "schema.hpp"
#include "table.hpp"

namespace duckdb {

static idx_t CountNamedColumns(Binder &parent, InsertQueryNode &insert) {
	auto query = insert.select_statement->node->Copy();
	if (!query->cte_map.map.empty() && !insert.cte_map.map.empty()) {
		return 0;
	}
	if (!insert.cte_map.map.empty()) {
		query->cte_map = insert.cte_map.Copy();
	}
	return Binder::CreateBinder(parent.context, &parent)->Bind(*query).names.size();
}

// DuckDB makes a MERGE of `INSERT OR REPLACE`. Where a plain insert does the same, that reads nothing.
static void BeforeBinding(PlannerExtensionInput &input, SQLStatement &statement) {
	if (statement.type != StatementType::INSERT_STATEMENT) {
		return;
	}
	auto &insert = *statement.Cast<InsertStatement>().node;
	if (!insert.on_conflict_info || insert.on_conflict_info->action_type != OnConflictAction::REPLACE) {
		return;
	}
	EntryLookupInfo lookup(CatalogType::TABLE_ENTRY, input.binder.BindTableName(insert.qualified_name));
	auto entry = Catalog::GetEntry(input.context, lookup, OnEntryNotFound::RETURN_NULL);
	if (!entry || !PaimonCatalog::Of(entry->ParentCatalog())) {
		return;
	}
	auto &table = entry->Cast<PaimonTable>();
	if (!table.Source().replaces_rows()) {
		return;
	}
	auto all = table.GetColumns().LogicalColumnCount();
	auto is_by_name = insert.column_order == InsertColumnOrder::INSERT_BY_NAME && insert.select_statement;
	auto given = is_by_name ? CountNamedColumns(input.binder, insert) : insert.columns.empty() ? all : insert.columns.size();
	if (given == all) {
		insert.on_conflict_info.reset();
	}
}

namespace {

struct Write {
	reference<LogicalOperator> op;
	bool returns_rows;
};

} // namespace

template <class OPERATOR>
static void AddIfOfPaimon(LogicalOperator &op, vector<Write> &writes) {
	auto &own = op.Cast<OPERATOR>();
	if (PaimonCatalog::Of(own.table.catalog)) {
		writes.push_back({op, own.return_chunk});
	}
}

static void FindWrites(LogicalOperator &op, vector<Write> &writes) {
	switch (op.type) {
	// The statement within was bound on its own.
	case LogicalOperatorType::LOGICAL_PREPARE:
	case LogicalOperatorType::LOGICAL_EXECUTE:
		return;
	case LogicalOperatorType::LOGICAL_INSERT:
		AddIfOfPaimon<LogicalInsert>(op, writes);
		break;
	case LogicalOperatorType::LOGICAL_UPDATE:
		AddIfOfPaimon<LogicalUpdate>(op, writes);
		break;
	case LogicalOperatorType::LOGICAL_DELETE:
		AddIfOfPaimon<LogicalDelete>(op, writes);
		break;
	case LogicalOperatorType::LOGICAL_MERGE_INTO:
		AddIfOfPaimon<LogicalMergeInto>(op, writes);
		break;
	case LogicalOperatorType::LOGICAL_CREATE_TABLE:
		if (!op.children.empty() && PaimonCatalog::Of(op.Cast<LogicalCreateTable>().schema.catalog)) {
			writes.push_back({op, false});
		}
		break;
	case LogicalOperatorType::LOGICAL_EXTENSION_OPERATOR:
		if (dynamic_cast<LogicalCopyToPaimon *>(&op)) {
			writes.push_back({op, false});
		}
		break;
	default:
		break;
	}
	for (auto &child : op.children) {
		FindWrites(*child, writes);
	}
}

static bool WritesBeside(LogicalOperator &op, LogicalOperator &own) {
	using Type = LogicalOperatorType;
	static const vector<Type> WRITERS {Type::LOGICAL_INSERT,     Type::LOGICAL_UPDATE,       Type::LOGICAL_DELETE,
	                                   Type::LOGICAL_MERGE_INTO, Type::LOGICAL_CREATE_TABLE, Type::LOGICAL_COPY_TO_FILE};
	return (!RefersToSameObject(op, own) && std::count(WRITERS.begin(), WRITERS.end(), op.type) > 0) ||
	       std::any_of(op.children.begin(), op.children.end(), [&](auto &child) { return WritesBeside(*child, own); });
}

// The operator whose rows are the plan's.
static LogicalOperator &Body(LogicalOperator &plan) {
	return plan.type == LogicalOperatorType::LOGICAL_MATERIALIZED_CTE ? Body(*plan.children[1]) : plan;
}

static void AfterBinding(PlannerExtensionInput &input, BoundStatement &bound) {
	vector<Write> writes;
	if (bound.plan) {
		FindWrites(*bound.plan, writes);
	}
	if (writes.empty()) {
		return;
	}
	if (writes.size() > 1) {
		throw NotImplementedException("Paimon commits one table at a time, so a statement may write to it only once");
	}
	auto &plan = bound.plan->type == LogicalOperatorType::LOGICAL_EXPLAIN ? bound.plan->children[0] : bound.plan;
	auto &op = writes[0].op.get();
	auto gives_count = !writes[0].returns_rows && RefersToSameObject(Body(*plan), op);
	auto &connection = PaimonConnection::Get(input.context);
	auto &statement = *connection.Binding();
	switch (op.type) {
	case LogicalOperatorType::LOGICAL_INSERT:
		BindInsert(op.Cast<LogicalInsert>().table.Cast<PaimonTable>(), statement);
		break;
	case LogicalOperatorType::LOGICAL_CREATE_TABLE: {
		auto &create = op.Cast<LogicalCreateTable>();
		statement.change = create.schema.Cast<PaimonSchema>().PlanCreation(input.context, create.info->Base());
		statement.creates = true;
		break;
	}
	case LogicalOperatorType::LOGICAL_EXTENSION_OPERATOR:
		statement.change = std::move(static_cast<LogicalCopyToPaimon &>(op).change);
		break;
	default:
		BindEdit(op, *plan, gives_count, statement);
	}
	if (statement.edited && input.context.transaction.IsAutoCommit() && WritesBeside(*plan, op)) {
		throw NotImplementedException("a change to a Paimon table may have to run again, so it can share its "
		                              "statement with another write only after BEGIN");
	}
	plan = make_uniq<LogicalFinish>(std::move(plan), connection.TakeBound(), gives_count);
}

PlannerExtension PaimonPlanner() {
	PlannerExtension planner;
	planner.pre_bind_function = BeforeBinding;
	planner.post_bind_function = AfterBinding;
	return planner;
}

} // namespace duckdb
