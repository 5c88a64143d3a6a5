//! Runs a query over its sources' changes, for materialized tables and streaming SQL.
//!
//! `lower` turns the query's plan into a tree of `node`s. A `step` takes the sources from one
//! version to the next, and works out each node's changes from its inputs'. What else it needs, such
//! as the other side of a join, it reads from the tables at either version, `narrow`ed to the keys
//! that changed. `target` then writes the result's changes, in one commit with the new `position`.

mod batches;
mod fold;
mod groups;
mod keys;
mod kinds;
mod lower;
mod memory;
mod narrow;
mod node;
mod position;
mod runner;
mod step;
mod stored;
mod sums;
mod target;
mod unique;
mod writing;

use std::collections::HashMap;
use std::sync::Arc;

pub(crate) use batches::Changes;
use batches::batch_of;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{DataType, SchemaRef};
use datafusion::execution::SessionState;
use datafusion::logical_expr::{JoinType, LogicalPlan};
use futures::StreamExt;
use futures::stream::BoxStream;
pub(crate) use keys::can_be_key;
pub(crate) use kinds::{Order, as_inserts};
pub(crate) use lower::fickle_function;
use lower::{Lowering, obstacle};
pub(crate) use memory::Memory;
use node::{Node, Op, Rule, schema_of};
use paimon_core::{Field, Mark, Predicate, ScanRequest, Table};
use paimon_datafusion::internals::translate;
pub(crate) use position::{Position, digest, reader_name};
pub(crate) use runner::Runner;
pub(crate) use step::Span;
use step::{Side, Step};
use stored::Stored;
pub(crate) use target::{Course, Target, Work, has_snapshot};

use crate::error::{Failure, Result};
use crate::temporary::Endless;

pub(crate) struct Query {
    root: Arc<Node>,
    /// The query's own names and types.
    pub schema: SchemaRef,
    /// Each table once.
    pub sources: Vec<Table>,
    pub generator: Option<Endless>,
    /// The positions of columns in which no two rows are equal, the fewest first.
    pub keys: Vec<Vec<usize>>,
}

impl Query {
    /// An [`Unsupported`](paimon_core::ErrorKind) error is the bare name of what is in the way.
    pub(crate) fn new(plan: &LogicalPlan, state: &SessionState, is_stream: bool) -> Result<Self> {
        let mut lowering = Lowering::new(state, is_stream);
        let root = lowering.root(plan)?;
        if lowering.generator.is_some() {
            check_generated(&root)?;
        }
        let names = plan.schema().fields().iter().map(|field| field.name());
        let schema = schema_of(names.zip(root.schema.fields().iter().map(|it| it.data_type())));
        let positions = |key: Vec<String>| {
            let position = |name: &String| {
                root.schema
                    .index_of(name)
                    .ok()
                    .filter(|at| can_be_key(schema.field(*at).data_type()))
            };
            key.iter().map(position).collect()
        };
        let keys = unique::unique_keys(&root).into_iter().filter_map(positions).collect();
        Ok(Self { root, schema, sources: lowering.sources, generator: lowering.generator, keys })
    }

    /// How it follows its sources, for `EXPLAIN`.
    pub(crate) fn describe(&self) -> String {
        self.root.describe(0)
    }

    /// Differs if the same rows of the sources could give another result.
    pub(crate) fn signature(&self) -> String {
        let mut text = self.describe();
        for field in self.scans().flat_map(|(_, scan)| scan.used_fields()) {
            text += &format!("\n{} {:?}", field.id, field.data_type.kind);
        }
        for node in self.root.all() {
            text += &match &node.op {
                Op::Constant(rows) => format!("\n{:?}", rows.expressions()),
                Op::Join(join) => format!("\n{:?}", join.nulls),
                Op::Unnest(_, options) => format!("\n{:?}", options.null_handling),
                _ => String::new(),
            };
        }
        text
    }

    /// Whether the session's time zone may have a part in its rows.
    pub(crate) fn has_instants(&self) -> bool {
        let all = self.root.all();
        let mut types = all.iter().flat_map(|it| it.schema.fields()).map(|it| it.data_type());
        let text = self.describe();
        types.any(|it| matches!(it, DataType::Timestamp(_, Some(_))))
            || ["unix", "ltz", "Timestamp(", "_cast"].iter().any(|word| text.contains(word))
    }

    /// Whether it has far fewer rows than its sources, as a rule.
    pub(crate) fn is_summary(&self) -> bool {
        let mut node = &self.root;
        while let (Op::Project(_) | Op::Filter(_), [input]) = (&node.op, &node.inputs[..]) {
            node = input;
        }
        matches!(node.op, Op::Aggregate(_))
    }

    /// Why any change at all has it go through all rows twice, if it does.
    pub(crate) fn rereads_all(&self) -> Option<&'static str> {
        let is_whole =
            |node: &&Node| matches!(&node.op, Op::Window { partition, .. } if partition.is_empty());
        self.root.all().iter().any(is_whole).then_some("a window function without PARTITION BY")
    }

    fn scans(&self) -> impl Iterator<Item = (&Node, &node::Scan)> {
        self.root.all().into_iter().filter_map(|node| match &node.op {
            Op::Scan(scan) => Some((node, scan)),
            _ => None,
        })
    }

    /// Fails if a source is no longer what the query was planned on.
    pub(crate) async fn check_sources(&self) -> Result<()> {
        for (_, scan) in Vec::from_iter(self.scans()) {
            let now = scan.table.refresh().await?;
            let is_lost = |used: &&Field| {
                let is_nested = used.data_type.to_arrow().is_nested();
                let is_same = |it: &Field| {
                    it.id == used.id && (!is_nested || it.data_type.kind == used.data_type.kind)
                };
                !now.schema().fields.iter().any(is_same)
            };
            if let Some(Field { name, .. }) = scan.used_fields().into_iter().find(is_lost) {
                return Err(Failure::invalid(format!(
                    "table {} has lost or changed `{name}`",
                    now.name()
                )));
            }
        }
        Ok(())
    }

    /// Plans the sources' differences. The error is `NotFound` if their history is gone.
    pub(crate) async fn span(&self, from: Vec<Mark>, to: Vec<Mark>) -> Result<Span> {
        let mut scans = HashMap::new();
        for (node, scan) in Vec::from_iter(self.scans()) {
            let Some(source) = scan.source.filter(|at| from[*at] != to[*at]) else { continue };
            let (mut request, schema) = (ScanRequest::default(), scan.table.schema().to_arrow());
            request.columns =
                Some(scan.columns.iter().map(|at| schema.field(*at).name().clone()).collect());
            let filters = scan.filters.iter().map(|filter| translate(filter, &schema));
            let filters = filters.collect::<Option<_>>().ok_or_else(|| obstacle("this filter"))?;
            request.filter = Some(Predicate::And(filters));
            let difference = scan.table.difference(&from[source], &to[source], request).await?;
            scans.extend((!difference.splits().is_empty()).then_some((node.id, difference)));
        }
        Ok(Span { marks: [from, to], scans, generated: None })
    }

    /// How its rows change in a span. After an error, `memory` is of no more use.
    pub(crate) async fn changes(
        &self,
        runner: &Runner,
        span: &Span,
        memory: &mut Memory,
    ) -> Result<Changes> {
        self.changes_with(runner, span, memory, None, u64::MAX).await
    }

    async fn changes_with(
        &self,
        runner: &Runner,
        span: &Span,
        memory: &mut Memory,
        stored: Option<&Stored>,
        most_rows: u64,
    ) -> Result<Changes> {
        let mut step = Step { runner, span, stored, memory, most_rows, known: HashMap::new() };
        let Changes { removed, added } = step.changes(&self.root).await?;
        let [removed, added] = [removed, added].map(|rows| named(&rows, &self.schema));
        Ok(Changes { removed: removed?, added: added? })
    }

    /// For a table whose `key` several rows may share: the rows that still have a key which one has
    /// left, and which none has come to.
    pub(crate) async fn survivors(
        &self,
        runner: &Runner,
        span: &Span,
        changes: &Changes,
        key: &[usize],
    ) -> Result<RecordBatch> {
        let (own, names) = (&self.root.schema, self.root.names());
        let names = Vec::from_iter(key.iter().map(|at| names[*at].clone()));
        let left = keys::Keys::of(&named(&changes.removed, own)?, &names)?;
        let taken = left.rows_in(&named(&changes.added, own)?)?;
        let left = left.only(&batches::mask(taken.iter().map(Option::is_none)))?;
        let (memory, known) = (&mut Memory::default(), HashMap::new());
        let step = Step { runner, span, stored: None, memory, most_rows: u64::MAX, known };
        let plan = step.exactly(&self.root, Side::New, &left).await?;
        named(&step.rows_of(&plan, &self.root).await?, &self.schema)
    }

    /// All its rows, with each source at its mark.
    pub(crate) async fn rows(
        &self,
        runner: &Runner,
        marks: &[Mark],
    ) -> Result<BoxStream<'static, Result<RecordBatch>>> {
        let span = &Span { marks: [Vec::new(), marks.to_vec()], ..Span::default() };
        let (memory, known) = (&mut Memory::default(), HashMap::new());
        let step = Step { runner, span, stored: None, memory, most_rows: u64::MAX, known };
        let batches = runner.stream(&step.narrowed(&self.root, Side::New, None).await?).await?;
        let schema = self.schema.clone();
        Ok(batches.map(move |batch| named(&batch?, &schema)).boxed())
    }
}

impl Span {
    pub(crate) fn of_generated(rows: RecordBatch) -> Self {
        Self { generated: Some(rows), ..Self::default() }
    }
}

fn named(rows: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    batch_of(schema, rows.columns().to_vec(), rows.num_rows())
}

/// Generated rows are in no table, so nothing above them may have to look back at them. Says
/// whether the node's rows never leave.
fn check_generated(node: &Node) -> Result<bool> {
    let is_generated = |node: &Node| node.all().iter().any(|it| matches!(it.op, Op::Generated(_)));
    let inputs = Vec::from_iter(node.inputs.iter().filter(|input| is_generated(input)));
    let refusal = |what| Err(obstacle(format!("{what} over a 'datagen' table that has no end")));
    let only_grows = match inputs[..] {
        [] => return Ok(true),
        [input] => check_generated(input)?,
        _ => return refusal("a join or a UNION"),
    };
    let mut partition = node.partition().unwrap_or_default().iter();
    let has_keys = partition.all(|name| node.type_of(name).is_some_and(can_be_key));
    match &node.op {
        Op::Union => refusal("UNION"),
        Op::Join(join) if join.kind != JoinType::Inner && !is_generated(&node.inputs[0]) => {
            refusal("this outer join")
        }
        Op::Window { .. } => refusal("a window function"),
        Op::Aggregate(all) if all.calls.iter().any(|(_, rule)| *rule == Rule::Recompute) => {
            refusal("an aggregate other than COUNT, SUM, AVG, MIN and MAX")
        }
        Op::Aggregate(_) | Op::Top(_) if !only_grows => refusal("grouping what is grouped"),
        Op::Aggregate(_) | Op::Top(_) if !has_keys => refusal("grouping by floats or collections"),
        Op::Aggregate(_) | Op::Top(_) => Ok(false),
        _ => Ok(only_grows),
    }
}
