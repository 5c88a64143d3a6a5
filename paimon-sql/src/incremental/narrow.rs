//! Plans a node's rows at one version, and hands the keys that are wanted down to the scans.

use datafusion::arrow::array::RecordBatch;
use datafusion::common::NullEquality;
use datafusion::logical_expr::{JoinType, LogicalPlan};
use futures::future::BoxFuture;
use paimon_datafusion::internals::translate;

use super::batches::{Changes, in_memory, joined};
use super::keys::Keys;
use super::node::{Join, Node, Op, Scan, filtered, renamed};
use super::step::{Side, Step};
use crate::error::{Failure, Result};

/// Up to so many rows of one side of a join are held, to look their keys up in the other.
const MOST_DRIVING_ROWS: u64 = 1 << 18;

impl Step<'_> {
    /// The rows that have one of the keys, and no others.
    pub(super) async fn exactly(
        &self,
        node: &Node,
        side: Side,
        keys: &Keys,
    ) -> Result<LogicalPlan> {
        let rows = self.narrowed(node, side, Some(keys)).await?;
        if keys.names().is_empty() { Ok(rows) } else { filtered(rows, keys.test()) }
    }

    /// All rows that have one of the keys, and perhaps more of the node's rows.
    pub(super) fn narrowed<'s>(
        &'s self,
        node: &'s Node,
        side: Side,
        keys: Option<&'s Keys>,
    ) -> BoxFuture<'s, Result<LogicalPlan>> {
        Box::pin(async move {
            if keys.is_some_and(Keys::is_empty) {
                return node.no_rows();
            }
            let within = |has: &(dyn Fn(&str) -> bool + Sync)| {
                keys.map_or(Ok(None), |keys| keys.within(has))
            };
            if let Some(partition) = node.partition() {
                // A group must come whole, or not at all.
                let keys = within(&|name| partition.iter().any(|own| own == name))?;
                if let Some(rows) = self.remembered(node, side, keys.as_ref())? {
                    return in_memory(vec![rows]);
                }
                let input = match &keys {
                    Some(keys) => self.exactly(&node.inputs[0], side, keys).await?,
                    None => self.narrowed(&node.inputs[0], side, None).await?,
                };
                return node.op.over(vec![input]);
            }
            let keys = match (&node.op, keys) {
                (Op::Scan(scan), _) => return self.scan(node, scan, side, keys),
                (Op::Constant(rows), _) => return renamed(rows.clone(), &node.schema),
                (Op::Generated(_), _) => {
                    return Err(Failure::invalid("the earlier rows of 'datagen' are not kept"));
                }
                (Op::Join(join), Some(keys)) => return self.join_on(node, join, side, keys).await,
                (Op::Project(_), Some(keys)) => before_projection(node, keys)?,
                _ => within(&|name| node.inputs[0].has(name))?,
            };
            let mut inputs = Vec::new();
            for input in &node.inputs {
                inputs.push(self.narrowed(input, side, keys.as_ref()).await?);
            }
            node.op.over(inputs)
        })
    }

    fn scan(
        &self,
        node: &Node,
        scan: &Scan,
        side: Side,
        keys: Option<&Keys>,
    ) -> Result<LogicalPlan> {
        let table = match scan.source {
            Some(source) => scan.table.at_mark(&self.span.marks[side as usize][source])?,
            None => scan.table.clone(),
        };
        let (schema, mut lists) = (table.schema().to_arrow(), Vec::new());
        for (name, at) in node.names().iter().zip(&scan.columns) {
            let list = keys.map_or(Ok(None), |keys| keys.list(name, schema.field(*at).name()))?;
            lists.extend(list.filter(|list| translate(list, &schema).is_some()));
        }
        scan.plan(table, lists, &node.schema)
    }

    /// The side that has the keys' columns is read first, and says which of the other's are wanted.
    async fn join_on(
        &self,
        node: &Node,
        join: &Join,
        side: Side,
        keys: &Keys,
    ) -> Result<LogicalPlan> {
        let (left, right) = (&*node.inputs[0], &*node.inputs[1]);
        let of_left = keys.within(|name| left.has(name))?;
        // A key with nulls could be that of a left row with no match.
        let is_match = |keys: &Keys| {
            join.kind == JoinType::Inner
                || keys.rows().columns().iter().any(|it| it.null_count() == 0)
        };
        let of_right = keys.within(|name| right.has(name))?.filter(is_match);
        let (first, second, keys) = match (&of_left, &of_right) {
            (Some(keys), _) => (left, right, keys),
            (None, Some(keys)) => (right, left, keys),
            (None, None) => return self.narrowed(node, side, None).await,
        };
        let (mut driving, mut wanted) = (self.exactly(first, side, keys).await?, None);
        if !join.on.is_empty()
            && let Some(rows) = self.runner.collect(&driving, MOST_DRIVING_ROWS).await?
        {
            let rows = joined(&rows, &first.schema)?;
            wanted = Some(if of_left.is_some() {
                join.right_keys(&rows)
            } else {
                join.left_keys(&rows)
            }?);
            driving = in_memory(vec![rows])?;
        }
        let other = self.narrowed(second, side, wanted.as_ref()).await?;
        match of_left {
            Some(_) => join.over(driving, other),
            None => Join { kind: JoinType::Inner, ..join.clone() }.over(other, driving),
        }
    }

    /// The rows of a node that is remembered whole. Once its changes are known, those are the new.
    fn remembered(
        &self,
        node: &Node,
        side: Side,
        keys: Option<&Keys>,
    ) -> Result<Option<RecordBatch>> {
        let Some(groups) = self.memory.complete(node) else { return Ok(None) };
        let changes = match self.known.get(&node.id) {
            None if side == Side::New && self.span.changes(node) => return Ok(None),
            changes => changes.filter(|_| side == Side::Old),
        };
        let wanted = |rows: &RecordBatch| keys.map_or(Ok(rows.clone()), |keys| keys.select(rows));
        let partition = node.partition().unwrap_or_default();
        let rows = match keys.filter(|keys| keys.names().len() == partition.len()) {
            Some(keys) => groups.find(node, &Keys::of(keys.rows(), partition)?)?.0,
            None => wanted(&groups.all(node)?)?,
        };
        let Some(changes) = changes else { return Ok(Some(rows)) };
        let added = joined(&[rows, wanted(&changes.removed)?], &node.schema)?;
        Ok(Some(Changes { removed: wanted(&changes.added)?, added }.net()?.added))
    }
}

fn before_projection(node: &Node, keys: &Keys) -> Result<Option<Keys>> {
    let names = keys.names().into_iter().filter_map(|name| Some((node.origin(&name)?, name)));
    let names = Vec::from_iter(names);
    if names.iter().all(|(origin, name)| origin == name) {
        return keys.within(|name| names.iter().any(|(kept, _)| kept == name));
    }
    let columns = names.iter().map(|(to, from)| (&**from, &**to, node.inputs[0].type_of(to)));
    Keys::renamed(keys.rows(), columns).map(Some)
}

/// Whether keys in these columns spare a scan below `node` most of its files or pages.
pub(super) fn is_laid_out_by(node: &Node, names: &[String]) -> bool {
    let names = names.iter().filter(|name| node.has(name));
    let names = match &node.op {
        Op::Scan(Scan { table, columns, .. }) => {
            let schema = table.schema();
            let mut stored = names.filter_map(|name| columns.get(node.schema.index_of(name).ok()?));
            return stored.any(|at| {
                table.leading_key() == Some(*at)
                    || schema.partition_keys.contains(&schema.fields[*at].name)
            });
        }
        Op::Project(_) => Vec::from_iter(names.filter_map(|name| node.origin(name))),
        _ => Vec::from_iter(names.cloned()),
    };
    node.inputs.iter().any(|input| is_laid_out_by(input, &names))
}

impl Join {
    /// The keys of the right rows that these left rows can match.
    pub(super) fn right_keys(&self, left: &RecordBatch) -> Result<Keys> {
        self.matchable(Keys::renamed(left, self.on.iter().map(|(l, r)| (&**l, &**r, None)))?)
    }

    pub(super) fn left_keys(&self, right: &RecordBatch) -> Result<Keys> {
        self.matchable(Keys::renamed(right, self.on.iter().map(|(l, r)| (&**r, &**l, None)))?)
    }

    fn matchable(&self, keys: Keys) -> Result<Keys> {
        if self.nulls == NullEquality::NullEqualsNull { Ok(keys) } else { keys.without_nulls() }
    }
}
