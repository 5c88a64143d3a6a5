//! Translates Polars expressions into core's predicates, where the two mean exactly the same.

use paimon_core::{Comparison, Literal, Predicate};
use polars::prelude::{
    AnyValue, BooleanFunction, ClosedInterval, DataType, Expr, FunctionExpr, LiteralValue,
    Operator, Schema, StringFunction, TimeUnit,
};

/// The parts of a predicate that must all hold.
///
/// `sort().limit()` adds a hint that only Polars' own readers can evaluate. It arrives as
/// `Expr::Display` and is left out; the sort gives the same rows without it.
pub(crate) fn conjuncts(predicate: &Expr) -> Vec<&Expr> {
    match predicate {
        Expr::BinaryExpr { left, op: Operator::And | Operator::LogicalAnd, right } => {
            [conjuncts(left), conjuncts(right)].concat()
        }
        _ if predicate.into_iter().any(|part| matches!(part, Expr::Display { .. })) => Vec::new(),
        _ => vec![predicate],
    }
}

/// A predicate that is true, false and null for the same rows as `expr`.
pub(crate) fn translate(expr: &Expr, schema: &Schema) -> Option<Predicate> {
    match expr {
        Expr::Column(_) => {
            let column = Column::of(expr, schema).filter(|column| column.data_type.is_bool())?;
            Some(Predicate::Compare(column.name, Comparison::Eq, Literal::Boolean(true)))
        }
        Expr::BinaryExpr { left, op, right } => {
            let both = || Some(vec![translate(left, schema)?, translate(right, schema)?]);
            match op {
                Operator::And | Operator::LogicalAnd => both().map(Predicate::And),
                Operator::Or | Operator::LogicalOr => both().map(Predicate::Or),
                _ => {
                    let (forward, mirrored) = comparisons(*op)?;
                    compare(left, forward, right, schema)
                        .or_else(|| compare(right, mirrored, left, schema))
                }
            }
        }
        Expr::Function { input, function: FunctionExpr::Boolean(function) } => {
            boolean_function(function, input, schema)
        }
        Expr::Function {
            input,
            function: FunctionExpr::StringExpr(StringFunction::StartsWith),
        } => {
            let [column, prefix] = input.as_slice() else { return None };
            let column = Column::of(column, schema)?;
            match column.literal(&constant(prefix)?)? {
                Literal::String(prefix) => Some(Predicate::StartsWith(column.name, prefix)),
                _ => None,
            }
        }
        _ => None,
    }
}

fn boolean_function(
    function: &BooleanFunction,
    input: &[Expr],
    schema: &Schema,
) -> Option<Predicate> {
    let not = |predicate| Predicate::Not(Box::new(predicate));
    let is_null = |expr| {
        let column = Column::of(expr, schema).filter(|column| !column.data_type.is_nested())?;
        Some(Predicate::IsNull(column.name))
    };
    match (function, input) {
        (BooleanFunction::Not, [inner]) => translate(inner, schema).map(not),
        (BooleanFunction::IsNull, [column]) => is_null(column),
        (BooleanFunction::IsNotNull, [column]) => is_null(column).map(not),
        (BooleanFunction::IsBetween { closed }, [column, low, high]) => {
            let (above, below) = match closed {
                ClosedInterval::Both => (Comparison::GtEq, Comparison::LtEq),
                ClosedInterval::Left => (Comparison::GtEq, Comparison::Lt),
                ClosedInterval::Right => (Comparison::Gt, Comparison::LtEq),
                ClosedInterval::None => (Comparison::Gt, Comparison::Lt),
            };
            let low = compare(column, above, low, schema)?;
            Some(Predicate::And(vec![low, compare(column, below, high, schema)?]))
        }
        (BooleanFunction::IsIn { nulls_equal: false }, [column, list]) => {
            let column = Column::of(column, schema)?;
            let AnyValue::List(values) = constant(list)? else { return None };
            // Unlike SQL's IN, a null in the list matches nothing and never makes the answer null.
            let values = values.drop_nulls().rechunk();
            let values: Vec<_> =
                values.iter().map(|value| column.literal(&value)).collect::<Option<_>>()?;
            (!values.is_empty()).then_some(Predicate::In(column.name, values))
        }
        _ => None,
    }
}

/// The comparison that an operator makes, and the one it makes with its sides exchanged.
fn comparisons(operator: Operator) -> Option<(Comparison, Comparison)> {
    Some(match operator {
        Operator::Eq => (Comparison::Eq, Comparison::Eq),
        Operator::NotEq => (Comparison::NotEq, Comparison::NotEq),
        Operator::Lt => (Comparison::Lt, Comparison::Gt),
        Operator::LtEq => (Comparison::LtEq, Comparison::GtEq),
        Operator::Gt => (Comparison::Gt, Comparison::Lt),
        Operator::GtEq => (Comparison::GtEq, Comparison::LtEq),
        _ => return None,
    })
}

fn compare(column: &Expr, how: Comparison, value: &Expr, schema: &Schema) -> Option<Predicate> {
    let column = Column::of(column, schema)?;
    let value = column.literal(&constant(value)?)?;
    Some(Predicate::Compare(column.name, how, value))
}

fn constant(expr: &Expr) -> Option<AnyValue<'_>> {
    match expr {
        Expr::Literal(value @ (LiteralValue::Scalar(_) | LiteralValue::Dyn(_))) => {
            value.to_any_value()
        }
        // Polars names the constants that it folds.
        Expr::Alias(inner, _) => constant(inner),
        _ => None,
    }
}

/// A table column, with the type that an expression sees it as.
struct Column<'a> {
    name: String,
    data_type: &'a DataType,
}

impl<'a> Column<'a> {
    /// Looks through the casts that keep every value, which Polars adds to match a constant's type.
    fn of(expr: &'a Expr, schema: &'a Schema) -> Option<Self> {
        use DataType::{Float32, Float64, Int8, Int16, Int32, Int64};
        match expr {
            Expr::Column(name) => {
                Some(Self { name: name.to_string(), data_type: schema.get(name)? })
            }
            Expr::Cast { expr, dtype, .. } => {
                let (inner, data_type) = (Self::of(expr, schema)?, dtype.as_literal()?);
                let widens = matches!(
                    (inner.data_type, data_type),
                    (Int8, Int16 | Int32 | Int64)
                        | (Int16, Int32 | Int64)
                        | (Int32, Int64)
                        | (Float32, Float64)
                );
                (widens || inner.data_type == data_type).then_some(Self { data_type, ..inner })
            }
            _ => None,
        }
    }

    /// A constant that Polars compares with this column without rounding either side.
    fn literal(&self, value: &AnyValue<'_>) -> Option<Literal> {
        let value_type = value.dtype();
        if self.data_type.is_integer() && value_type.is_integer() {
            return value.extract().map(Literal::Int);
        }
        if let (DataType::Decimal(..), AnyValue::Decimal(unscaled, _, scale)) =
            (self.data_type, value)
        {
            return Some(Literal::Decimal {
                unscaled: *unscaled,
                scale: (*scale).try_into().ok()?,
            });
        }
        if *self.data_type != value_type {
            return None;
        }
        Some(match value {
            AnyValue::Boolean(value) => Literal::Boolean(*value),
            AnyValue::Float32(value) => Literal::Float((*value).into()),
            AnyValue::Float64(value) => Literal::Float(*value),
            AnyValue::String(text) => Literal::String(text.to_string()),
            AnyValue::StringOwned(text) => Literal::String(text.to_string()),
            AnyValue::Binary(bytes) => Literal::Bytes(bytes.to_vec()),
            AnyValue::BinaryOwned(bytes) => Literal::Bytes(bytes.clone()),
            AnyValue::Date(days) => Literal::Date(*days),
            AnyValue::Time(nanos) => Literal::Time(*nanos),
            AnyValue::Datetime(ticks, unit, _) | AnyValue::DatetimeOwned(ticks, unit, _) => {
                let nanos_per_tick = match unit {
                    TimeUnit::Milliseconds => 1_000_000,
                    TimeUnit::Microseconds => 1_000,
                    TimeUnit::Nanoseconds => 1,
                };
                Literal::Timestamp(i128::from(*ticks) * nanos_per_tick)
            }
            _ => return None,
        })
    }
}
