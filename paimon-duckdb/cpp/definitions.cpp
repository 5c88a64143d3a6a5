#include "definitions.hpp"

#include "duckdb/catalog/catalog_entry/table_catalog_entry.hpp"
#include "duckdb/common/type_visitor.hpp"
#include "duckdb/execution/expression_executor.hpp"
#include "duckdb/parser/constraints/list.hpp"
#include "duckdb/parser/expression/cast_expression.hpp"
#include "duckdb/parser/expression/columnref_expression.hpp"
#include "duckdb/parser/expression/function_expression.hpp"
#include "duckdb/parser/parsed_data/alter_table_info.hpp"
#include "duckdb/parser/parsed_data/comment_on_column_info.hpp"
#include "duckdb/parser/parsed_data/create_table_info.hpp"
#include "duckdb/parser/parsed_expression_iterator.hpp"
#include "duckdb/planner/binder.hpp"
#include "duckdb/planner/expression_binder/constant_binder.hpp"
#include "duckdb/planner/expression_binder/table_function_binder.hpp"

namespace duckdb {

using paimon::AlterationKind;

[[noreturn]] static void Refuse(const string &what) {
	throw NotImplementedException("a Paimon table cannot have %s", what);
}

static paimon::Constant ToText(ClientContext &context, const Value &value) {
	return *ToConstant(value.CastAs(context, LogicalType::VARCHAR));
}

// Once it is bound, `now()` looks like one.
static bool IsConstant(const ParsedExpression &expression) {
	auto kind = expression.GetExpressionClass();
	auto is_constant = kind == ExpressionClass::CONSTANT || kind == ExpressionClass::CAST || kind == ExpressionClass::TYPE ||
	                   (kind == ExpressionClass::FUNCTION && expression.Cast<FunctionExpression>().IsOperator());
	ParsedExpressionIterator::EnumerateChildren(
	    expression, [&](const ParsedExpression &child) { is_constant = is_constant && IsConstant(child); });
	return is_constant;
}

static Value Evaluate(ClientContext &context, const ParsedExpression &constant, const LogicalType &type) {
	auto binder = Binder::CreateBinder(context);
	auto parsed = constant.Copy();
	auto bound = ConstantBinder(*binder, context, "DEFAULT value").Bind(parsed);
	return ExpressionExecutor::EvaluateScalar(context, *bound).CastAs(context, type);
}

Value DefaultValue(ClientContext &context, const ColumnDefinition &column) {
	return Evaluate(context, column.DefaultValue(), column.Type());
}

static paimon::Constant ToDefault(ClientContext &context, optional_ptr<const ParsedExpression> given,
                                  const LogicalType &type) {
	if (!given) {
		return ToText(context, Value());
	}
	if (!IsConstant(*given)) {
		Refuse("the default " + given->ToString() + ", which is not a constant");
	}
	auto value = Evaluate(context, *given, type);
	// DuckDB's text for these is not Paimon's.
	if (!value.IsNull() && (type.IsNested() || type.id() == LogicalTypeId::BLOB)) {
		Refuse("a default of the type " + type.ToString());
	}
	return ToText(context, value);
}

static paimon::Constant DefaultOf(ClientContext &context, const ColumnDefinition &column) {
	return ToDefault(context, column.HasDefaultValue() ? &column.DefaultValue() : nullptr, column.Type());
}

static Pairs ToOptions(ClientContext &context, const case_insensitive_map_t<unique_ptr<ParsedExpression>> &given) {
	Pairs options;
	auto binder = Binder::CreateBinder(context);
	for (auto &[key, expression] : given) {
		auto parsed = expression->Copy();
		auto bound = TableFunctionBinder(*binder, context, "WITH", "Table option").Bind(parsed);
		auto value = ExpressionExecutor::EvaluateScalar(context, *bound, true);
		if (value.IsNull()) {
			throw InvalidInputException("option '%s' is NULL", key);
		}
		options.push_back({key, value.ToString()});
	}
	return options;
}

static void CheckType(const LogicalType &type) {
	if (TypeVisitor::Contains(type, [](const LogicalType &part) {
		    return part.id() == LogicalTypeId::VARCHAR && !StringType::GetCollation(part).empty();
	    })) {
		Refuse("a collation");
	}
}

static void CheckColumn(const ColumnDefinition &column) {
	if (column.Generated()) {
		Refuse("a generated column");
	}
	if (column.CompressionType() != CompressionType::COMPRESSION_AUTO) {
		Refuse("USING COMPRESSION; set the option 'file.compression'");
	}
	CheckType(column.Type());
}

paimon::Definition ToDefinition(ClientContext &context, const CreateTableInfo &info) {
	paimon::Definition definition;
	definition.name = info.GetTableName().GetIdentifierName();
	for (auto &column : info.columns.Logical()) {
		CheckColumn(column);
		definition.columns.push_back({column.Name().GetIdentifierName(), false, DefaultOf(context, column), {}});
	}
	for (auto &constraint : info.constraints) {
		if (constraint->type == ConstraintType::NOT_NULL) {
			definition.columns[constraint->Cast<NotNullConstraint>().index.index].not_null = true;
		} else if (constraint->type == ConstraintType::UNIQUE && constraint->Cast<UniqueConstraint>().IsPrimaryKey()) {
			for (auto column : constraint->Cast<UniqueConstraint>().GetLogicalIndexes(info.columns)) {
				definition.primary_key.push_back(definition.columns[column.index].name);
			}
		} else {
			Refuse("the constraint " + constraint->ToString());
		}
	}
	for (auto &key : info.partition_keys) {
		if (key->GetExpressionClass() != ExpressionClass::COLUMN_REF) {
			Refuse("partitions by " + key->ToString() + ", which is not a column");
		}
		definition.partition_by.push_back(key->Cast<ColumnRefExpression>().GetColumnName().GetIdentifierName());
	}
	if (!info.sort_keys.empty()) {
		Refuse("SORTED BY; sort it with the procedure `compact`");
	}
	definition.options = ToOptions(context, info.options);
	return definition;
}

static TypedAlteration Of(AlterationKind kind, const vector<Identifier> &path, const Value &text = Value(),
                          bool is_lenient = false) {
	TypedAlteration change {{kind, {}, *ToConstant(text), {}, is_lenient}, {}, {}};
	for (auto &step : path) {
		change.alteration.path.push_back(step.GetIdentifierName());
	}
	return change;
}

static TypedAlteration Addition(ClientContext &context, const vector<Identifier> &parent,
                                const ColumnDefinition &column, bool is_lenient) {
	CheckColumn(column);
	auto change = Of(AlterationKind::AddColumn, parent, Value(), is_lenient);
	change.alteration.text = DefaultOf(context, column);
	change.names = {column.Name().GetIdentifierName()};
	change.types = {column.Type()};
	return change;
}

static TypedAlteration Retyping(const ChangeColumnTypeInfo &info) {
	// Without USING, DuckDB supplies the cast of the column itself.
	auto &how = *info.expression;
	auto is_plain = how.GetExpressionClass() == ExpressionClass::CAST && !how.Cast<CastExpression>().IsTryCast() &&
	                how.Cast<CastExpression>().Child().Equals(ColumnRefExpression(info.column_path));
	if (!is_plain) {
		throw NotImplementedException("Paimon changes a type without rewriting its files, so it takes no USING");
	}
	CheckType(info.target_type);
	auto change = Of(AlterationKind::SetType, info.column_path);
	change.names = {info.column_path.back().GetIdentifierName()};
	change.types = {info.target_type};
	return change;
}

static TypedAlteration OfTable(ClientContext &context, TableCatalogEntry &table, AlterTableInfo &info) {
	switch (info.alter_table_type) {
	case AlterTableType::ADD_COLUMN: {
		auto &add = info.Cast<AddColumnInfo>();
		return Addition(context, {}, add.new_column, add.if_column_not_exists);
	}
	case AlterTableType::ADD_FIELD: {
		auto &add = info.Cast<AddFieldInfo>();
		return Addition(context, add.column_path, add.new_field, add.if_field_not_exists);
	}
	case AlterTableType::REMOVE_COLUMN: {
		auto &drop = info.Cast<RemoveColumnInfo>();
		return Of(AlterationKind::DropColumn, {drop.removed_column}, Value(), drop.if_column_exists);
	}
	case AlterTableType::REMOVE_FIELD: {
		auto &drop = info.Cast<RemoveFieldInfo>();
		return Of(AlterationKind::DropColumn, drop.column_path, Value(), drop.if_column_exists);
	}
	case AlterTableType::RENAME_COLUMN: {
		auto &rename = info.Cast<RenameColumnInfo>();
		return Of(AlterationKind::RenameColumn, {rename.old_name}, Value(rename.new_name.GetIdentifierName()));
	}
	case AlterTableType::RENAME_FIELD: {
		auto &rename = info.Cast<RenameFieldInfo>();
		return Of(AlterationKind::RenameColumn, rename.column_path, Value(rename.new_name.GetIdentifierName()));
	}
	case AlterTableType::ALTER_COLUMN_TYPE:
		return Retyping(info.Cast<ChangeColumnTypeInfo>());
	case AlterTableType::SET_NOT_NULL:
		return Of(AlterationKind::SetNotNull, info.Cast<SetNotNullInfo>().column_path);
	case AlterTableType::DROP_NOT_NULL:
		return Of(AlterationKind::DropNotNull, info.Cast<DropNotNullInfo>().column_path);
	case AlterTableType::SET_DEFAULT: {
		auto &set = info.Cast<SetDefaultInfo>();
		auto change = Of(AlterationKind::SetDefault, set.column_path);
		auto &column = table.GetColumn(table.GetColumnIndex(set.column_path[0]));
		change.alteration.text = ToDefault(context, set.expression.get(), column.Type());
		return change;
	}
	case AlterTableType::SET_TABLE_OPTIONS: {
		auto change = Of(AlterationKind::SetOptions, {});
		change.alteration.options = ToOptions(context, info.Cast<SetTableOptionsInfo>().table_options);
		return change;
	}
	case AlterTableType::RESET_TABLE_OPTIONS: {
		auto change = Of(AlterationKind::ResetOptions, {});
		for (auto &key : info.Cast<ResetTableOptionsInfo>().table_options) {
			change.alteration.options.push_back({key.GetIdentifierName(), {}});
		}
		return change;
	}
	default:
		throw NotImplementedException("Paimon has no such change: %s", info.ToString());
	}
}

TypedAlteration ToAlteration(ClientContext &context, TableCatalogEntry &table, AlterInfo &info) {
	switch (info.type) {
	case AlterType::ALTER_TABLE:
		return OfTable(context, table, info.Cast<AlterTableInfo>());
	case AlterType::SET_COMMENT:
		return Of(AlterationKind::SetComment, {}, info.Cast<SetCommentInfo>().comment_value);
	case AlterType::SET_COLUMN_COMMENT: {
		auto &comment = info.Cast<SetColumnCommentInfo>();
		return Of(AlterationKind::SetComment, {comment.column_name}, comment.comment_value);
	}
	default:
		throw NotImplementedException("Paimon has no such change: %s", info.ToString());
	}
}

} // namespace duckdb
