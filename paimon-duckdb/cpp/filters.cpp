#include "filters.hpp"

#include "duckdb/planner/expression/bound_between_expression.hpp"
#include "duckdb/planner/expression/list.hpp"
#include "duckdb/planner/expression_iterator.hpp"
#include "duckdb/planner/filter/expression_filter.hpp"

namespace duckdb {

using paimon::Operator;

static paimon::Expression Node(Operator op, std::initializer_list<paimon::Expression> operands = {}) {
	return {op, 0, *ToConstant(Value()), operands};
}

// The digits after the point of an integer or a decimal, or of a timestamp's seconds.
static int Digits(const LogicalType &type) {
	switch (type.id()) {
	case LogicalTypeId::DECIMAL:
		return DecimalType::GetScale(type);
	case LogicalTypeId::TIMESTAMP_MS:
		return 3;
	case LogicalTypeId::TIMESTAMP:
	case LogicalTypeId::TIMESTAMP_TZ:
		return 6;
	case LogicalTypeId::TIMESTAMP_NS:
	case LogicalTypeId::TIMESTAMP_TZ_NS:
		return 9;
	default:
		return type.IsIntegral() ? 0 : -1;
	}
}

// Whether each value either survives the cast unchanged or fails it.
static bool Widens(const LogicalType &from, const LogicalType &to) {
	auto is_zoned = [](const LogicalType &type) {
		return type.id() == LogicalTypeId::TIMESTAMP_TZ || type.id() == LogicalTypeId::TIMESTAMP_TZ_NS;
	};
	if (from.id() == LogicalTypeId::FLOAT) {
		return to.id() == LogicalTypeId::DOUBLE;
	}
	return Digits(from) >= 0 && Digits(from) <= Digits(to) && from.IsNumeric() == to.IsNumeric() &&
	       is_zoned(from) == is_zoned(to);
}

// An operator, and whether the expression is its negation.
static pair<Operator, bool> OperatorOf(const Expression &expression) {
	switch (expression.GetExpressionType()) {
	case ExpressionType::CONJUNCTION_AND:
		return {Operator::And, false};
	case ExpressionType::CONJUNCTION_OR:
		return {Operator::Or, false};
	case ExpressionType::OPERATOR_NOT:
		return {Operator::Not, false};
	case ExpressionType::COMPARE_EQUAL:
		return {Operator::Equal, false};
	case ExpressionType::COMPARE_NOTEQUAL:
		return {Operator::NotEqual, false};
	case ExpressionType::COMPARE_LESSTHAN:
		return {Operator::Less, false};
	case ExpressionType::COMPARE_LESSTHANOREQUALTO:
		return {Operator::LessOrEqual, false};
	case ExpressionType::COMPARE_GREATERTHAN:
		return {Operator::Greater, false};
	case ExpressionType::COMPARE_GREATERTHANOREQUALTO:
		return {Operator::GreaterOrEqual, false};
	case ExpressionType::OPERATOR_IS_NULL:
	case ExpressionType::OPERATOR_IS_NOT_NULL:
		return {Operator::IsNull, expression.GetExpressionType() == ExpressionType::OPERATOR_IS_NOT_NULL};
	case ExpressionType::COMPARE_NOT_DISTINCT_FROM:
	case ExpressionType::COMPARE_DISTINCT_FROM:
		return {Operator::NotDistinctFrom, expression.GetExpressionType() == ExpressionType::COMPARE_DISTINCT_FROM};
	case ExpressionType::COMPARE_IN:
	case ExpressionType::COMPARE_NOT_IN:
		return {Operator::In, expression.GetExpressionType() == ExpressionType::COMPARE_NOT_IN};
	default:
		break;
	}
	if (expression.GetExpressionClass() != ExpressionClass::BOUND_FUNCTION) {
		return {Operator::Opaque, false};
	}
	auto &call = expression.Cast<BoundFunctionExpression>();
	if (BoundCastExpression::IsCast(call)) {
		// TRY_CAST makes nulls of its own.
		auto widens = !BoundCastExpression::IsTryCast(call) &&
		              Widens(BoundCastExpression::SourceType(call), call.GetReturnType());
		return {widens ? Operator::Widen : Operator::Opaque, false};
	}
	auto &name = call.Function().GetName();
	return {name == "prefix" || name == "starts_with" ? Operator::Prefix : Operator::Opaque, false};
}

static paimon::Expression Column(const ColumnIndex &column) {
	auto node = Node(column.IsVirtualColumn() ? Operator::Opaque : Operator::Column);
	node.column = column.GetPrimaryIndex();
	return node;
}

static paimon::Expression Between(const BoundFunctionExpression &between, const vector<ColumnIndex> &columns) {
	auto input = ToFilter(BoundBetweenExpression::Input(between), columns);
	auto above = BoundBetweenExpression::LowerInclusive(between) ? Operator::GreaterOrEqual : Operator::Greater;
	auto below = BoundBetweenExpression::UpperInclusive(between) ? Operator::LessOrEqual : Operator::Less;
	return Node(Operator::And, {Node(above, {input, ToFilter(BoundBetweenExpression::LowerBound(between), columns)}),
	                            Node(below, {input, ToFilter(BoundBetweenExpression::UpperBound(between), columns)})});
}

paimon::Expression ToFilter(const Expression &expression, const vector<ColumnIndex> &columns) {
	if (auto wrapped = ExpressionFilter::GetOptionalFilterChild(expression)) {
		return ToFilter(*wrapped, columns);
	}
	switch (expression.GetExpressionType()) {
	case ExpressionType::BOUND_COLUMN_REF:
		return Column(columns[expression.Cast<BoundColumnRefExpression>().Binding().column_index]);
	case ExpressionType::BOUND_REF:
		return Column(columns[expression.Cast<BoundReferenceExpression>().Index()]);
	case ExpressionType::COMPARE_BETWEEN:
		return Between(expression.Cast<BoundFunctionExpression>(), columns);
	case ExpressionType::VALUE_CONSTANT: {
		auto constant = ToConstant(expression.Cast<BoundConstantExpression>().GetValue());
		return constant ? paimon::Expression {Operator::Constant, 0, *constant, {}} : Node(Operator::Opaque);
	}
	default:
		break;
	}
	auto [op, is_negated] = OperatorOf(expression);
	auto node = Node(op);
	if (op != Operator::Opaque) {
		ExpressionIterator::EnumerateChildren(
		    expression, [&](const Expression &operand) { node.operands.push_back(ToFilter(operand, columns)); });
	}
	return is_negated ? Node(Operator::Not, {node}) : node;
}

} // namespace duckdb
