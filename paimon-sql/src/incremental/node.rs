//! A query as a tree of a few operators, whose columns have names that are unique in it.
//!
//! A column keeps its name on its way up, so a name alone says which input a key belongs to.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::common::{Column, NullEquality, UnnestOptions};
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::{
    self as logical, Expr, JoinConstraint, JoinType, LogicalPlan, LogicalPlanBuilder, SortExpr,
    ident, lit,
};
use paimon_core::{Predicate, Table};
use paimon_datafusion::PaimonTableProvider;
use paimon_datafusion::internals::translate;

use super::batches::{ADDED, in_memory};
use crate::error::{Failure, Result};

pub(super) struct Node {
    pub id: usize,
    pub op: Op,
    pub inputs: Vec<Arc<Node>>,
    pub schema: SchemaRef,
}

pub(super) enum Op {
    Scan(Scan),
    /// These columns of an endless `datagen` table.
    Generated(Vec<usize>),
    Constant(LogicalPlan),
    /// Columns, and values under new names.
    Project(Vec<Expr>),
    Filter(Expr),
    /// Arrays, each with the name of its elements.
    Unnest(Vec<(String, String)>, UnnestOptions),
    Union,
    Join(Join),
    Aggregate(Aggregate),
    /// One function over the rows of each partition.
    Window {
        partition: Vec<String>,
        call: Expr,
    },
    Top(Top),
}

pub(super) struct Scan {
    pub table: Table,
    /// Its place among the query's sources. With none, its changes are not followed.
    pub source: Option<usize>,
    pub columns: Vec<usize>,
    /// On the table's own names.
    pub filters: Vec<Expr>,
}

#[derive(Clone)]
pub(super) struct Join {
    /// `Inner`, or one of the kinds that start with `Left`.
    pub kind: JoinType,
    pub on: Vec<(String, String)>,
    pub filter: Option<Expr>,
    pub nulls: NullEquality,
    /// The column that `LeftMark` adds.
    pub mark: String,
}

pub(super) struct Aggregate {
    pub groups: Vec<String>,
    /// The first is `COUNT(*)`.
    pub calls: Vec<(Expr, Rule)>,
}

/// How an aggregate's value follows from its old one and its values over the changes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rule {
    Count,
    ExactSum,
    FloatSum,
    Min,
    Max,
    Recompute,
}

/// The first rows of each partition, in an order that has no ties unless `rank` shares places.
pub(super) struct Top {
    pub partition: Vec<String>,
    pub order: Vec<SortExpr>,
    pub count: u64,
    /// The function that numbers the rows, as the last column. `LIMIT` has none.
    pub rank: Option<Expr>,
}

impl Node {
    pub(super) fn new(id: usize, op: Op, inputs: Vec<Arc<Self>>) -> Result<Arc<Self>> {
        let empty = inputs.iter().map(|input| input.no_rows()).collect::<Result<_>>()?;
        let plan = op.over(empty)?;
        let fields = plan.schema().fields().iter();
        let schema = schema_of(fields.map(|field| (field.name(), field.data_type())));
        Ok(Arc::new(Self { id, op, inputs, schema }))
    }

    pub(super) fn no_rows(&self) -> Result<LogicalPlan> {
        in_memory(vec![RecordBatch::new_empty(self.schema.clone())])
    }

    pub(super) fn names(&self) -> Vec<String> {
        self.schema.fields().iter().map(|field| field.name().clone()).collect()
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.schema.column_with_name(name).is_some()
    }

    pub(super) fn type_of(&self, name: &str) -> Option<&DataType> {
        self.schema.column_with_name(name).map(|(_, field)| field.data_type())
    }

    /// It and all below it.
    pub(super) fn all(&self) -> Vec<&Self> {
        [self].into_iter().chain(self.inputs.iter().flat_map(|input| input.all())).collect()
    }

    /// For a projection, the input's column of which `name` is a copy, perhaps in another type.
    pub(super) fn origin(&self, name: &str) -> Option<String> {
        let (Op::Project(values), [input]) = (&self.op, &self.inputs[..]) else { return None };
        let value = values.get(self.schema.index_of(name).ok()?)?.clone().unalias();
        let is_integer =
            |column: &Column| input.type_of(&column.name).is_some_and(DataType::is_integer);
        match &value {
            Expr::Column(column) => Some(column.name.clone()),
            Expr::Cast(cast)
                if let Expr::Column(column) = &*cast.expr
                    && is_integer(column)
                    && cast.field.data_type().is_integer() =>
            {
                Some(column.name.clone())
            }
            // The adapter sees through the casts that keep every value.
            _ => match translate(&value.is_null(), &input.schema)? {
                Predicate::IsNull(name) => Some(name),
                _ => None,
            },
        }
    }

    /// The columns within whose values it works, if its rows depend on each other.
    pub(super) fn partition(&self) -> Option<&[String]> {
        match &self.op {
            Op::Aggregate(Aggregate { groups: partition, .. })
            | Op::Window { partition, .. }
            | Op::Top(Top { partition, .. }) => Some(partition),
            _ => None,
        }
    }

    /// One line for each operator.
    pub(super) fn describe(&self, depth: usize) -> String {
        let line = format!("{}{}", "  ".repeat(depth), self);
        let inputs = self.inputs.iter().map(|input| input.describe(depth + 1));
        Vec::from_iter([line].into_iter().chain(inputs)).join("\n")
    }
}

pub(super) fn schema_of<'a>(
    columns: impl Iterator<Item = (&'a String, &'a DataType)>,
) -> SchemaRef {
    let fields = columns.map(|(name, data_type)| Field::new(name, data_type.clone(), true));
    Arc::new(Schema::new(Vec::from_iter(fields)))
}

pub(super) fn projected(rows: LogicalPlan, values: Vec<Expr>) -> Result<LogicalPlan> {
    Ok(LogicalPlan::Projection(logical::Projection::try_new(values, rows.into())?))
}

pub(super) fn filtered(rows: LogicalPlan, condition: Expr) -> Result<LogicalPlan> {
    Ok(LogicalPlan::Filter(logical::Filter::try_new(condition, rows.into())?))
}

/// The same columns under the names of `schema`.
pub(super) fn renamed(rows: LogicalPlan, schema: &Schema) -> Result<LogicalPlan> {
    let pairs = rows.schema().iter().zip(schema.fields());
    let values = pairs.map(|(column, field)| Expr::from(column).alias(field.name())).collect();
    projected(rows, values)
}

/// Each column as `change` has it, or else as it is.
fn changed(rows: LogicalPlan, change: impl Fn(&str) -> Option<Expr>) -> Result<LogicalPlan> {
    let names = rows.schema().fields().iter().map(|field| field.name());
    let values = names.map(|name| change(name).unwrap_or_else(|| ident(name))).collect();
    projected(rows, values)
}

impl Scan {
    /// Those that it gives, and those that it tests.
    pub(super) fn used_fields(&self) -> Vec<&paimon_core::Field> {
        let tested = Vec::from_iter(self.filters.iter().flat_map(Expr::column_refs));
        let is_used = |(at, field): &(usize, &paimon_core::Field)| {
            self.columns.contains(at) || tested.iter().any(|column| column.name == field.name)
        };
        self.table.schema().fields.iter().enumerate().filter(is_used).map(|it| it.1).collect()
    }

    /// Reads `table`, which is its own at some version, with `more` filters.
    pub(super) fn plan(
        &self,
        table: Table,
        more: Vec<Expr>,
        schema: &Schema,
    ) -> Result<LogicalPlan> {
        let source = provider_as_source(Arc::new(PaimonTableProvider::new(table)));
        let (columns, filters) =
            (Some(self.columns.clone()), [self.filters.clone(), more].concat());
        let rows = LogicalPlanBuilder::scan_with_filters("source", source, columns, filters)?;
        renamed(rows.build()?, schema)
    }
}

impl Op {
    /// The operator on these inputs. The column [`ADDED`] of an input is carried along, and an
    /// aggregate groups by it too.
    pub(super) fn over(&self, inputs: Vec<LogicalPlan>) -> Result<LogicalPlan> {
        let mut inputs = inputs.into_iter();
        let lacking = || Failure::new(paimon_core::ErrorKind::Internal, "an input is missing");
        let rows = inputs.next().ok_or_else(lacking)?;
        let flag = rows.schema().has_column_with_unqualified_name(ADDED).then(|| ident(ADDED));
        match self {
            Self::Scan(_) | Self::Generated(_) | Self::Constant(_) => Ok(rows),
            Self::Project(values) => projected(rows, values.iter().cloned().chain(flag).collect()),
            Self::Filter(condition) => filtered(rows, condition.clone()),
            Self::Unnest(arrays, options) => {
                let columns = arrays.iter().map(|(array, _)| Column::from_name(array)).collect();
                let rows = LogicalPlanBuilder::from(rows);
                let rows = rows.unnest_columns_with_options(columns, options.clone())?.build()?;
                changed(rows, |name| {
                    let (array, element) = arrays.iter().find(|(array, _)| array == name)?;
                    Some(ident(array).alias(element))
                })
            }
            Self::Union if inputs.len() == 0 => Ok(rows),
            Self::Union => {
                let all = [rows].into_iter().chain(inputs).map(Arc::new).collect();
                Ok(LogicalPlan::Union(logical::Union::try_new_with_loose_types(all)?))
            }
            Self::Join(join) => join.over(rows, inputs.next().ok_or_else(lacking)?),
            Self::Aggregate(Aggregate { groups, calls }) => {
                let groups = groups.iter().map(ident).chain(flag).collect();
                let calls = calls.iter().map(|(call, _)| call.clone()).collect();
                Ok(LogicalPlan::Aggregate(logical::Aggregate::try_new(rows.into(), groups, calls)?))
            }
            Self::Window { call, .. } => windowed(rows, call),
            Self::Top(Top { rank: Some(rank), count, .. }) => {
                filtered(windowed(rows, rank)?, ident(rank.qualified_name().1).lt_eq(lit(*count)))
            }
            Self::Top(Top { order, count, .. }) => {
                let (fetch, input) = (Some(*count as usize), Arc::new(rows));
                Ok(match order.is_empty() {
                    true => LogicalPlanBuilder::from(input).limit(0, fetch)?.build()?,
                    false => LogicalPlan::Sort(logical::Sort { expr: order.clone(), input, fetch }),
                })
            }
        }
    }
}

fn windowed(rows: LogicalPlan, call: &Expr) -> Result<LogicalPlan> {
    Ok(LogicalPlan::Window(logical::Window::try_new(vec![call.clone()], rows.into())?))
}

impl Join {
    pub(super) fn over(&self, left: LogicalPlan, right: LogicalPlan) -> Result<LogicalPlan> {
        let on = self.on.iter().map(|(left, right)| (ident(left), ident(right))).collect();
        let rows = LogicalPlan::Join(logical::Join::try_new(
            left.into(),
            right.into(),
            on,
            self.filter.clone(),
            self.kind,
            JoinConstraint::On,
            self.nulls,
            false,
        )?);
        match self.kind {
            JoinType::LeftMark => {
                changed(rows, |name| (name == "mark").then(|| ident(name).alias(&self.mark)))
            }
            _ => Ok(rows),
        }
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fn list<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
            Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(", ")
        }
        match &self.op {
            Op::Scan(Scan { table, filters, .. }) => {
                write!(f, "Changes of {}: {}", table.name(), list(self.names()))?;
                filters.iter().try_for_each(|filter| write!(f, ", where {filter}"))
            }
            Op::Generated(_) => write!(f, "Generated rows: {}", list(self.names())),
            Op::Constant(rows) => write!(f, "Constant: {}", rows.display()),
            Op::Project(values) => write!(f, "Columns: {}", list(values)),
            Op::Filter(condition) => write!(f, "Filter: {condition}"),
            Op::Unnest(arrays, _) => write!(f, "Unnest: {}", list(arrays.iter().map(|it| &it.0))),
            Op::Union => write!(f, "Union"),
            Op::Join(Join { kind, on, filter, .. }) => {
                let keys = on.iter().map(|(left, right)| format!("{left} = {right}"));
                write!(f, "{kind} join: {}", list(keys.chain(filter.iter().map(Expr::to_string))))
            }
            Op::Aggregate(Aggregate { groups, calls }) => {
                let shown = calls.iter().map(|(call, rule)| match rule {
                    Rule::Count | Rule::ExactSum => format!("{call} by deltas"),
                    Rule::Min | Rule::Max => format!("{call} recomputed when its row leaves"),
                    Rule::FloatSum | Rule::Recompute => format!("{call} recomputed"),
                });
                write!(f, "Groups of [{}]: {}", list(groups), list(shown))
            }
            Op::Window { call, .. } => write!(f, "Changed partitions recomputed: {call}"),
            Op::Top(Top { partition, order, count, rank }) => {
                write!(f, "First {count} of each [{}] by {}", list(partition), list(order))?;
                rank.iter().try_for_each(|rank| write!(f, ": {rank}"))
            }
        }
    }
}
