//! Whether a statement decides each primary key on its own, so that after a conflict it can run
//! again for only the keys that the rival changed.

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, ScalarValue};
use datafusion::logical_expr::{self as logical, LogicalPlan, LogicalPlanBuilder};
use datafusion::sql::sqlparser::ast::{BinaryOperator, Expr};
use paimon_core::Table;

use super::assigned_columns;
use super::scope::{Side, plain_name};
use crate::error::Result;
use crate::syntax::{Action, Clause};

/// A longer list costs more to plan than reading the whole source does.
const LONGEST_LIST: usize = 10_000;

/// The columns of a `MERGE`'s source that `ON` equates with columns of the primary key.
pub(super) struct KeyPairs(Vec<(String, Column)>);

impl KeyPairs {
    pub(super) fn of(table: &Table, on: &Expr, target: &LogicalPlan, source: &LogicalPlan) -> Self {
        let (mut pairs, mut conjuncts) = (Vec::new(), vec![on]);
        while let Some(conjunct) = conjuncts.pop() {
            match conjunct {
                Expr::Nested(inner) => conjuncts.push(inner),
                Expr::BinaryOp { left, op: BinaryOperator::And, right } => {
                    conjuncts.extend([&**left, right]);
                }
                Expr::BinaryOp { left, op: BinaryOperator::Eq, right } => {
                    let pair = |own, other| resolve(own, target).zip(resolve(other, source));
                    pairs.extend(pair(left, right).or_else(|| pair(right, left)));
                }
                _ => {}
            }
        }
        pairs.retain(|((own, own_type), (_, other_type))| {
            table.schema().primary_keys.contains(&own.name) && compare_exactly(own_type, other_type)
        });
        Self(pairs.into_iter().map(|((own, _), (other, _))| (own.name, other)).collect())
    }

    /// Whether a source row can match and insert only the key that it has.
    pub(super) fn cover_inserts(
        &self,
        table: &Table,
        clauses: &[Clause],
        source: &LogicalPlan,
    ) -> Result<bool> {
        let side = Side::of(source.clone(), "source");
        for clause in clauses {
            let Action::Insert { values, .. } = &clause.action else { continue };
            let columns = assigned_columns(table, &clause.action)?;
            let is_paired = |key: &String| {
                let value = match values {
                    Some(values) => values.get(columns.iter().position(|c| c == key)?)?.clone(),
                    None => side.column(key).ok()?,
                };
                let field = table.schema().fields.iter().find(|field| field.name == *key)?;
                let pair = (key.clone(), resolve(&value, source)?.0);
                Some(field.default_value.is_none() && self.0.contains(&pair))
            };
            if !table.schema().primary_keys.iter().all(|key| is_paired(key) == Some(true)) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// At least the source rows that can match one of the `keys`.
    pub(super) fn narrow(
        &self,
        source: LogicalPlan,
        keys: Option<RecordBatch>,
    ) -> Result<LogicalPlan> {
        let mut rows = LogicalPlanBuilder::from(source);
        let keys = keys.filter(|keys| keys.num_rows() <= LONGEST_LIST);
        for (key, column) in &self.0 {
            let Some(array) = keys.as_ref().and_then(|keys| keys.column_by_name(key)) else {
                continue;
            };
            let value = |row| ScalarValue::try_from_array(array, row).map(logical::lit);
            let values = (0..array.len()).map(value).collect::<Result<_, _>>()?;
            rows = rows.filter(logical::Expr::Column(column.clone()).in_list(values, false))?;
        }
        Ok(rows.build()?)
    }
}

/// Whether it chooses the same rows each time.
pub(super) fn is_repeatable(plan: &LogicalPlan) -> Result<bool> {
    let mut is_steady = true;
    plan.apply_with_subqueries(|node| {
        is_steady &= !matches!(node, LogicalPlan::Limit(_));
        node.apply_expressions(|expr| {
            is_steady &= !expr.exists(|part| Ok(part.is_volatile_node()))?;
            Ok(TreeNodeRecursion::Continue)
        })
    })?;
    Ok(is_steady)
}

/// The one column of `rows` that an expression is the plain name of.
fn resolve(expr: &Expr, rows: &LogicalPlan) -> Option<(Column, DataType)> {
    let (table, name) = plain_name(expr)?;
    let mut named = rows.schema().iter().filter(|(own, field)| {
        *field.name() == name && table.is_none_or(|t| own.is_some_and(|own| own.table() == t))
    });
    let only = named.next().filter(|_| named.next().is_none())?;
    Some((Column::from(only), only.1.data_type().clone()))
}

/// Whether values that compare as equal are stored as the same key.
fn compare_exactly(key: &DataType, other: &DataType) -> bool {
    let is_text = |kind| matches!(kind, &DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View);
    key == other && !key.is_floating()
        || key.is_integer() && other.is_integer()
        || is_text(key) && is_text(other)
}
