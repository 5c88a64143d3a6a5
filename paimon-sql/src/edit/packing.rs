//! Keeps the plan of an edit narrow, however wide its tables are.
//!
//! DataFusion finds a column by comparing its name with all others, in each step of each pass. So
//! the columns of a wide table that are only handed on travel through the plan as one struct.

use std::collections::{BTreeMap, HashSet};
use std::ops::ControlFlow;
use std::sync::Arc;

use datafusion::arrow::array::{AsArray, RecordBatch};
use datafusion::functions::core::expr_fn::r#struct;
use datafusion::logical_expr::{self as logical, LogicalPlan, Projection};
use datafusion::sql::sqlparser::ast::{Expr, Query, SelectItem, Visit, Visitor};

use super::scope::{Side, plain_name};
use crate::error::{Failure, Result};
use crate::syntax::build::{aliased, named};
use crate::syntax::{Action, Mutation};

/// With no more columns than this, looking up names costs less than packing.
const NARROW: usize = 64;
/// Starts the names of the columns that an edit's plan adds.
const OWN_PREFIX: &str = "paimon ";

/// Where each output of the query is in the plan's rows: a column, and its part if it is packed.
pub(super) struct Places(Vec<(usize, Option<usize>)>);

/// The parts of a query that yields the same as one with all columns.
pub(super) struct Packed<const N: usize> {
    pub inputs: [LogicalPlan; N],
    pub items: Vec<SelectItem>,
    pub places: Places,
}

/// For a query of `outputs` from the `sides`, whose other expressions are `conditions`.
pub(super) fn pack<'a, const N: usize>(
    sides: [&Side; N],
    outputs: Vec<Expr>,
    conditions: impl IntoIterator<Item = &'a Expr>,
) -> Result<Packed<N>> {
    let origins: Vec<_> = outputs.iter().map(|output| origin(&sides, output)).collect();
    let mut used = Names::default();
    conditions.into_iter().for_each(|condition| used.add(condition));
    let computed = outputs.iter().zip(&origins).filter(|(_, origin)| origin.is_none());
    computed.for_each(|(output, _)| used.add(output));
    // The error for an unknown name suggests another, and needs all columns for that.
    let is_known = |name: &String| sides.iter().any(|side| side.knows(name));
    let is_sound = used.outer.iter().all(|name| is_known(name) || name.starts_with(OWN_PREFIX));
    let is_wide = |side: &Side| is_sound && side.rows.schema().fields().len() > NARROW;

    // Each is a column's position in its side, with its part of that side's struct.
    let mut carried = [(); N].map(|()| BTreeMap::new());
    let (mut values, mut places) = (Vec::new(), Vec::new());
    for (output, origin) in outputs.into_iter().zip(origins) {
        match origin.filter(|(side, _)| is_wide(sides[*side])) {
            Some((side, column)) => {
                let next = carried[side].len();
                places.push((Some(side), *carried[side].entry(column).or_insert(next)));
            }
            None => {
                places.push((None, values.len()));
                values.push(output);
            }
        }
    }
    let packs_values = values.len() > NARROW;
    if packs_values {
        values = vec![Expr::Struct { values, fields: Vec::new() }];
    }
    let (mut inputs, mut columns) = (sides.map(|side| side.rows.clone()), [0; N]);
    for (at, side) in sides.into_iter().enumerate().filter(|(_, side)| is_wide(side)) {
        let name = format!("{OWN_PREFIX}packed {at}");
        inputs[at] = narrowed(&side.rows, &used, &carried[at], &name)?;
        columns[at] = values.len();
        values.extend((!carried[at].is_empty()).then(|| named(&name)));
    }
    let place = |(side, position): (Option<usize>, usize)| match side {
        Some(side) => (columns[side], Some(position)),
        None if packs_values => (0, Some(position)),
        None => (position, None),
    };
    let items = values.into_iter().enumerate().map(|(at, value)| aliased(value, format!("#{at}")));
    let places = Places(places.into_iter().map(place).collect());
    Ok(Packed { inputs, items: items.collect(), places })
}

impl Places {
    /// The plan's rows, with a column for each output.
    pub(super) fn unpack(&self, rows: &RecordBatch) -> Result<RecordBatch> {
        let output = |&(column, part): &(usize, Option<usize>)| {
            let column = rows.columns().get(column)?;
            let array = part.map_or(Some(column), |at| column.as_struct_opt()?.columns().get(at));
            Some(("", array?.clone()))
        };
        let outputs: Option<Vec<_>> = self.0.iter().map(output).collect();
        let outputs = outputs.ok_or_else(|| Failure::invalid("the plan has lost a column"))?;
        Ok(RecordBatch::try_from_iter(outputs)?)
    }
}

/// The side and the position of the column that an expression is, if that is beyond doubt.
fn origin(sides: &[&Side], expr: &Expr) -> Option<(usize, usize)> {
    let (table, name) = plain_name(expr)?;
    let mut all = sides
        .iter()
        .enumerate()
        .flat_map(|(at, side)| side.positions(table, name).map(move |column| (at, column)));
    all.next().filter(|_| all.next().is_none())
}

/// The columns that are `used`, and a struct of those that are `carried`.
fn narrowed(
    rows: &LogicalPlan,
    used: &Names,
    carried: &BTreeMap<usize, usize>,
    name: &str,
) -> Result<LogicalPlan> {
    let schema = rows.schema();
    let kept = schema.iter().filter(|(_, field)| used.all.contains(field.name()));
    let mut columns: Vec<_> = kept.map(logical::Expr::from).collect();
    let mut parts = Vec::from_iter(carried);
    parts.sort_unstable_by_key(|(_, part)| **part);
    if !parts.is_empty() {
        let parts = parts.into_iter().map(|(column, _)| schema.qualified_field(*column).into());
        columns.push(r#struct(parts.collect()).alias(name));
    }
    Ok(LogicalPlan::Projection(Projection::try_new(columns, Arc::new(rows.clone()))?))
}

/// The names in a statement's conditions and values.
pub(super) fn names_in(mutation: &Mutation) -> HashSet<String> {
    let mut names = Names::default();
    mutation.source.iter().for_each(|source| names.add(&source.on));
    for clause in &mutation.clauses {
        clause.condition.iter().for_each(|condition| names.add(condition));
        if let Action::Update(Some(set)) = &clause.action {
            set.iter().for_each(|(_, value)| names.add(value));
        }
    }
    names.all
}

/// The names in some expressions.
#[derive(Default)]
struct Names {
    all: HashSet<String>,
    /// The first two parts of those outside subqueries, which mostly are a table and a column.
    outer: HashSet<String>,
    depth: usize,
}

impl Names {
    fn add(&mut self, expr: &Expr) {
        let _ = expr.visit(self);
    }
}

impl Visitor for Names {
    type Break = ();

    fn pre_visit_query(&mut self, _: &Query) -> ControlFlow<()> {
        self.depth += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &Query) -> ControlFlow<()> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<()> {
        let parts = match expr {
            Expr::Identifier(name) => std::slice::from_ref(name),
            Expr::CompoundIdentifier(parts) => parts,
            _ => return ControlFlow::Continue(()),
        };
        let names = || parts.iter().map(|part| part.value.clone());
        self.all.extend(names());
        self.outer.extend(names().take(2).filter(|_| self.depth == 0));
        ControlFlow::Continue(())
    }
}
