//! `INSERT INTO` and `INSERT OVERWRITE`.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, RecordBatch};
use datafusion::arrow::compute::concat;
use datafusion::arrow::datatypes::UInt64Type;
use datafusion::common::ScalarValue;
use datafusion::datasource::{MemTable, provider_as_source};
use datafusion::logical_expr::dml::InsertOp;
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{
    DmlStatement, Expr, LogicalPlan, LogicalPlanBuilder, WriteOp, ident, lit,
};
use datafusion::sql::sqlparser::ast::{self, Query, SetExpr, Spanned};
use futures::TryStreamExt;
use paimon_core::{Field, Fit, Literal, Table, WriteMode};
use paimon_datafusion::internals::{WriteTarget, nullable};

use super::SqlSession;
use super::error::{Failure, Result, no_such_column};
use super::functions::time::assigned;
use super::syntax::{Insert, PartitionSpec};

/// A constant of a `PARTITION` clause, in its column's type.
pub(super) struct PartitionValue {
    pub(super) column: String,
    pub(super) value: ArrayRef,
}

impl PartitionValue {
    pub(super) fn literal(&self) -> Result<(String, Literal)> {
        let unusable = || Failure::invalid(format!("`{}` cannot name a partition", self.column));
        Ok((self.column.clone(), Literal::from_arrow(&self.value, 0).ok_or_else(unusable)?))
    }
}

impl SqlSession {
    /// Plans the rows without DataFusion's casts, which cut values short in silence.
    pub(super) async fn plan_insert(
        &self,
        mut insert: Insert,
    ) -> Result<(Table, WriteMode, LogicalPlan)> {
        if let Some(is_dynamic) = self.settings.overwrites_dynamically.filter(|_| insert.overwrite)
        {
            let key = "dynamic-partition-overwrite".to_owned();
            insert.options.entry(key).or_insert(is_dynamic.to_string());
        }
        let table = self.catalogs.table_to_write(&insert.table, insert.options).await?;
        let fixed = self.partition_values(&table, insert.partition)?;
        for column in &insert.dynamic_partition {
            partition_column(&table, column)?;
        }
        let copies_file = insert.columns.is_none() && is_whole_file(&insert.source);
        let mut targets = target_columns(&table, insert.columns, &fixed)?;
        let source = if insert.by_name {
            let source = self.plan_source(insert.source, &targets, true).await?;
            let names = source.schema().fields().iter().map(|column| column.name().clone());
            targets = target_columns(&table, Some(names.collect()), &fixed)?;
            self.assign_times(source, &targets)?
        } else {
            self.plan_rows(insert.source, &targets).await?
        };
        if copies_file {
            check_order(&source, &targets)?;
        }
        let given = source.schema().columns().into_iter().zip(&targets);
        let mut columns: Vec<_> =
            given.map(|(column, field)| Expr::Column(column).alias(&field.name)).collect();
        for PartitionValue { column, value } in &fixed {
            columns.push(lit(ScalarValue::try_from_array(value, 0)?).alias(column));
        }
        let mode = if insert.overwrite {
            let partition = fixed.iter().map(PartitionValue::literal).collect::<Result<_>>()?;
            WriteMode::Overwrite { partition }
        } else {
            WriteMode::Append
        };
        let mut rows = LogicalPlanBuilder::from(source).project(columns)?;
        if self.settings.drops_null_rows {
            let is_required =
                |field: &&Field| !field.data_type.nullable && field.default_value.is_none();
            let required = table.schema().fields.iter().filter(is_required);
            let given = required
                .filter(|field| rows.schema().has_column_with_unqualified_name(&field.name));
            if let Some(is_whole) = conjunction(given.map(|field| ident(&field.name).is_not_null()))
            {
                rows = rows.filter(is_whole)?;
            }
        }
        Ok((table, mode, rows.build()?))
    }

    /// Plans a source whose columns go to the `targets` by position.
    pub(super) async fn plan_rows(
        &self,
        mut query: Box<Query>,
        targets: &[Field],
    ) -> Result<LogicalPlan> {
        if plain_values(&query).is_some() {
            self.expand_functions(&mut query, &Default::default()).await?;
        }
        let source = match plain_values(&query) {
            Some(values) => self.plan_values(values, targets)?,
            None => self.plan_source(query, targets, false).await?,
        };
        check_width(source.schema().fields().len(), targets, "the query")?;
        self.assign_times(source, targets)
    }

    /// Runs a plan from [`write_plan`] and returns the number of rows.
    pub(super) async fn run_write(&self, plan: &LogicalPlan) -> Result<u64> {
        let counts: Vec<_> = self.stream(plan).await?.try_collect().await?;
        let counts = counts.iter().filter_map(|c| c.column(0).as_primitive_opt::<UInt64Type>());
        Ok(counts.flat_map(|counts| counts.values()).sum())
    }

    pub(super) fn partition_values(
        &self,
        table: &Table,
        spec: PartitionSpec,
    ) -> Result<Vec<PartitionValue>> {
        ensure_distinct(spec.iter().map(|(column, _)| column))?;
        spec.into_iter()
            .map(|(column, value)| {
                // Rounded, the value would name another partition.
                let field = nullable(partition_column(table, &column)?);
                Ok(PartitionValue { column, value: self.cell(value, &field, Fit::Exact)? })
            })
            .collect()
    }

    /// Converts each cell by itself: a type common to a column's cells might not hold them all.
    fn plan_values(&self, values: &ast::Values, targets: &[Field]) -> Result<LogicalPlan> {
        let mut columns = vec![Vec::new(); targets.len()];
        for (row, number) in values.rows.iter().zip(1..) {
            let start = row.opening_token.0.span.start;
            check_width(row.content.len(), targets, &format!("row {number}"))
                .map_err(|e| e.at(start))?;
            for ((cells, cell), field) in columns.iter_mut().zip(&row.content).zip(targets) {
                let place = || Some(cell.span().start).filter(|at| at.line > 0).unwrap_or(start);
                let value = self.cell(cell.clone(), field, Fit::Assignment);
                cells.push(value.map_err(|e| e.at(place()))?);
            }
        }
        let columns = columns.iter().zip(targets).map(|(cells, field)| {
            Ok((&field.name, concat(&cells.iter().map(AsRef::as_ref).collect::<Vec<_>>())?))
        });
        let rows = RecordBatch::try_from_iter(columns.collect::<Result<Vec<_>>>()?)?;
        let rows = MemTable::try_new(rows.schema(), vec![vec![rows]])?;
        Ok(LogicalPlanBuilder::scan("values", provider_as_source(Arc::new(rows)), None)?.build()?)
    }

    fn cell(&self, cell: ast::Expr, field: &Field, fit: Fit) -> Result<ArrayRef> {
        let value = match &cell {
            // The write replaces a null by the column's default.
            cell if is_default(cell) => ScalarValue::Null,
            _ => self
                .constant(cell)
                .map_err(|e| e.within(format_args!("column `{}`", field.name)))?,
        };
        let column = field.data_type.to_arrow();
        let value = assigned(&value.to_array()?, &column, self.state.config_options())?;
        Ok(field.convert_with(&value, fit)?)
    }
}

/// Writes `rows`, whose columns have the names of the table's.
pub(super) fn write_plan(table: Table, mode: WriteMode, rows: LogicalPlan) -> LogicalPlan {
    let name = datafusion::common::TableReference::parse_str_normalized(table.name(), true);
    let operation = match mode {
        WriteMode::Overwrite { .. } => InsertOp::Overwrite,
        _ => InsertOp::Append,
    };
    let target = WriteTarget { table, mode, input_schema: rows.schema().inner().clone() };
    let target = provider_as_source(Arc::new(target));
    LogicalPlan::Dml(DmlStatement::new(name, target, WriteOp::Insert(operation), Arc::new(rows)))
}

pub(super) fn is_default(value: &ast::Expr) -> bool {
    matches!(value, ast::Expr::Identifier(word) if word.to_string().eq_ignore_ascii_case("DEFAULT"))
}

fn plain_values(query: &Query) -> Option<&ast::Values> {
    let plain = query.order_by.is_none() && query.limit_clause.is_none() && query.fetch.is_none();
    match query.body.as_ref() {
        SetExpr::Values(values) if plain => Some(values),
        SetExpr::Query(inner) if plain => plain_values(inner),
        _ => None,
    }
}

/// Whether the query starts with `SELECT * FROM 'file'`.
fn is_whole_file(query: &Query) -> bool {
    let Some(select) = query.body.as_select() else { return false };
    let is_file = |from: &ast::TableWithJoins| matches!(&from.relation, ast::TableFactor::Table { name, .. } if name.to_string().starts_with('\''));
    matches!(select.projection[..], [ast::SelectItem::Wildcard(_)])
        && select.from.iter().any(is_file)
}

/// `INSERT` goes by position, but nobody means to put a file's `b` into the column `a` beside `b`.
fn check_order(file: &LogicalPlan, targets: &[Field]) -> Result<()> {
    let same = |field: &Field, name: &str| field.name.eq_ignore_ascii_case(name);
    let names = file.schema().fields().iter().map(|column| column.name());
    for (name, target) in names.zip(targets).filter(|(name, target)| !same(target, name)) {
        if targets.iter().any(|other| same(other, name)) {
            return Err(Failure::invalid(format!(
                "the file's column `{name}` would go into the table's `{}`; name the columns in \
                 the table's order after SELECT",
                target.name
            )));
        }
    }
    Ok(())
}

/// The columns that the source fills, in its order.
pub(super) fn target_columns(
    table: &Table,
    listed: Option<Vec<String>>,
    fixed: &[PartitionValue],
) -> Result<Vec<Field>> {
    let fixed = fixed.iter().map(|value| &value.column);
    let names = listed.unwrap_or_else(|| {
        let all = table.schema().fields.iter().map(|field| field.name.clone());
        all.filter(|name| !fixed.clone().any(|column| column == name)).collect()
    });
    ensure_distinct(names.iter().chain(fixed))?;
    names.iter().map(|name| column(table, name).map(nullable)).collect()
}

fn check_width(given: usize, targets: &[Field], source: &str) -> Result<()> {
    if given == targets.len() {
        return Ok(());
    }
    let names = targets.iter().map(|field| field.name.as_str()).collect::<Vec<_>>().join(", ");
    let wanted = targets.len();
    Err(Failure::invalid(format!(
        "the INSERT takes {wanted} values ({names}), but {source} has {given}"
    )))
}

pub(super) fn ensure_distinct<'a>(mut columns: impl Iterator<Item = &'a String>) -> Result<()> {
    let mut seen = std::collections::HashSet::new();
    let repeated = columns.find(|name| !seen.insert(*name));
    repeated.map_or(Ok(()), |name| Err(Failure::invalid(format!("column `{name}` is given twice"))))
}

pub(super) fn column<'a>(table: &'a Table, name: &str) -> Result<&'a Field> {
    let fields = &table.schema().fields;
    fields.iter().find(|field| field.name == name).ok_or_else(|| {
        no_such_column(name, name, fields.iter().map(|f| f.name.as_str())).within(table.name())
    })
}

fn partition_column<'a>(table: &'a Table, name: &str) -> Result<&'a Field> {
    let field = column(table, name)?;
    if !table.schema().partition_keys.contains(&field.name) {
        return Err(Failure::invalid(format!("{} is not partitioned by `{name}`", table.name())));
    }
    Ok(field)
}
