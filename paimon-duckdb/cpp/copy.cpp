#include "copy.hpp"

#include "catalog.hpp"
#include "duckdb/main/client_context.hpp"
#include "duckdb/parser/statement/copy_statement.hpp"
#include "duckdb/planner/binder.hpp"
#include "duckdb/planner/expression/bound_columnref_expression.hpp"
#include "sink.hpp"

namespace duckdb {

PhysicalOperator &LogicalCopyToPaimon::CreatePlan(ClientContext &context, PhysicalPlanGenerator &planner) {
	SinkPlan plan;
	plan.columns = std::move(expressions);
	plan.names = names;
	return PlanSink(context, planner, types, std::move(plan), planner.CreatePlan(*children[0]));
}

static paimon::Arguments ReadOptions(ClientContext &context, const CopyInfo &info) {
	paimon::Arguments arguments;
	for (auto &[name, values] : info.options) {
		auto parameter = paimon::copy_parameter(Text(name));
		auto is_flag = parameter.kind == paimon::Kind::Flag;
		if (values.empty() ? !is_flag : values.size() > 1 && parameter.kind != paimon::Kind::Names) {
			throw InvalidInputException("the option %s takes one value", StringUtil::Upper(name.GetIdentifierName()));
		}
		auto value = values.empty() ? Value(true) : values.size() == 1 ? values[0] : Value::LIST(values);
		AddArgument(context, arguments.declared, parameter, value);
	}
	AddArgument(context, arguments.declared, {"table", paimon::Kind::Path}, Value(info.file_path));
	return arguments;
}

static BoundStatement Plan(Binder &binder, CopyStatement &statement) {
	auto &context = binder.context;
	auto arguments = ReadOptions(context, *statement.info);
	auto &target = arguments.declared.back().constant.bytes;
	auto query = binder.Bind(*statement.info->select_statement->Copy());
	auto names = IdentifiersToStrings(query.names);
	auto change = PaimonConnection::Get(context).Session(context, arguments)->copy(
	    string(target.begin(), target.end()), *ArrowColumns(context, names, query.types).Import(), arguments);

	binder.SetAlwaysRequireRebind();
	auto named = Identifier(string(change->catalog()));
	if (!named.empty() || !context.transaction.IsAutoCommit()) {
		auto &catalog = named.empty() ? PaimonCatalog::ForPaths(context) : Catalog::GetCatalog(context, named);
		binder.GetStatementProperties().RegisterDBModify(catalog, context, DatabaseModificationType::INSERT_DATA);
	}
	auto copy = make_uniq<LogicalCopyToPaimon>(std::move(change), std::move(names), binder.GenerateTableIndex());
	auto bindings = query.plan->GetColumnBindings();
	for (idx_t column = 0; column < query.types.size(); column++) {
		copy->expressions.push_back(make_uniq<BoundColumnRefExpression>(query.types[column], bindings[column]));
	}
	copy->children.push_back(std::move(query.plan));

	BoundStatement bound;
	bound.plan = std::move(copy);
	bound.names = {"Count"};
	bound.types = {LogicalType::BIGINT};
	return bound;
}

//! DuckDB takes bare names for an option only if it is declared as a list of texts.
static void DeclareOptions(ClientContext &, CopyOptionsInput &input) {
	for (auto &parameter : paimon::copy_parameters()) {
		auto type = parameter.kind == paimon::Kind::Names ? LogicalType::LIST(LogicalType::VARCHAR) : LogicalType::ANY;
		input.options[Identifier(string(parameter.name))] = CopyOption(type, CopyOptionMode::WRITE_ONLY);
	}
}

CopyFunction PaimonCopyFunction() {
	CopyFunction function(PaimonCatalog::TYPE);
	function.copy_options = DeclareOptions;
	function.plan = Plan;
	return function;
}

} // namespace duckdb
