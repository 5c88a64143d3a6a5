//! The table of results as the state of the query's last aggregate or top rows.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field as ArrowField};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::{Expr, ExprSchemable, ident, lit};
use paimon_core::{Field, Table, TypeKind};

use super::node::{Node, Op, Scan, schema_of};
use crate::error::Result;

pub(super) struct Stored {
    pub node_id: usize,
    /// The node's old rows. Its `COUNT(*)` or rank is null if the query does not use it.
    pub rows: Arc<Node>,
    /// False if a filter keeps some of the groups out of the table.
    pub is_whole: bool,
}

/// Whether a column gives back the very values of this type that it is given.
pub(super) fn keeps_values(field: &Field, given: &DataType) -> bool {
    let (kind, stored) = (&field.data_type.kind, field.data_type.to_arrow());
    let own = Field::from_arrow(&ArrowField::new("", given.clone(), true));
    field.default_value.is_none()
        && (own.is_ok_and(|own| own.data_type.kind == *kind)
            || given.is_integer() && stored.is_integer()
            || given.is_string() && matches!(kind, TypeKind::VarChar(_)))
}

impl Stored {
    /// `columns` has the position in `table` of each of the root's columns.
    pub(super) fn find(root: &Node, table: &Table, columns: &[usize]) -> Result<Option<Self>> {
        let fields = &table.schema().fields;
        let pairs = root.schema.fields().iter().zip(columns);
        let pairs = pairs.filter(|(own, at)| keeps_values(&fields[**at], own.data_type()));
        let mut held = HashMap::<_, _>::from_iter(pairs.map(|(own, at)| (own.name().clone(), *at)));
        let (mut node, mut used, mut is_whole) = (root, HashSet::new(), true);
        let optional = loop {
            match &node.op {
                Op::Project(values) => {
                    held =
                        held.iter().filter_map(|(it, at)| Some((node.origin(it)?, *at))).collect();
                    used.extend(values.iter().flat_map(Expr::column_refs).map(|it| &it.name));
                }
                Op::Filter(condition) => {
                    is_whole = false;
                    used.extend(condition.column_refs().into_iter().map(|it| &it.name));
                }
                Op::Aggregate(aggregate) => break aggregate.calls.first().map(|(count, _)| count),
                Op::Top(top) if is_whole => break top.rank.as_ref(),
                _ => return Ok(None),
            }
            node = &node.inputs[0];
        };
        let optional = optional.map(|it| it.qualified_name().1).filter(|it| !used.contains(it));
        let names = node.names();
        if names.iter().any(|name| !held.contains_key(name) && optional.as_ref() != Some(name)) {
            return Ok(None);
        }
        let mut columns = Vec::from_iter(names.iter().filter_map(|name| held.get(name).copied()));
        columns.sort_unstable();
        columns.dedup();
        let all = table.schema().to_arrow().project(&columns)?;
        let schema = schema_of(all.fields().iter().map(|field| (field.name(), field.data_type())));
        let (typed, mut values) = (DFSchema::try_from(schema.clone())?, Vec::new());
        for own in node.schema.fields() {
            let value = match held.get(own.name()) {
                Some(at) => ident(&fields[*at].name).cast_to(own.data_type(), &typed)?,
                None => lit(ScalarValue::try_new_null(own.data_type())?),
            };
            values.push(value.alias(own.name()));
        }
        let op =
            Op::Scan(Scan { table: table.clone(), source: None, columns, filters: Vec::new() });
        let scan = Arc::new(Node { id: 0, op, inputs: Vec::new(), schema });
        let rows = Node::new(0, Op::Project(values), vec![scan])?;
        Ok(Some(Self { node_id: node.id, rows, is_whole }))
    }
}
