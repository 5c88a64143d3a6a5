//! One refresh of one table: by its sources' changes if it can be, and otherwise in full.

use std::collections::HashMap;
use std::sync::atomic::Ordering;
use std::sync::{Mutex, PoisonError};

use datafusion::arrow::array::RecordBatch;
use datafusion::common::Column;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, ident, lit};
use datafusion::scalar::ScalarValue;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use paimon_core::{EditRequest, ErrorKind, Field, Mark, Pins, Schema, Table, Write, WriteMode};
use paimon_datafusion::internals::{abandon, begin_insert};

use super::build::{as_given, has_derived_key};
use super::order::FullName;
use super::{JOB, PREFIX, QUERY, Refresh, option, overwriting_all};
use crate::error::{Failure, Result};
use crate::incremental::{
    Changes, Course, Memory, Order, Position, Query, Runner, Target, Work, digest, fickle_function,
};
use crate::plan::tables_in;
use crate::syntax::PartitionSpec;
use crate::{Options, SqlSession};

/// Telling which rows have changed takes about 60 bytes for each, so a larger table is overwritten.
const MOST_COMPARED_ROWS: u64 = 32 << 20;
pub(super) const WRONG_KEY: &str =
    "its key is not known to be unique in its query, or it merges rows";

/// For each table, what its last refresh left in memory, and the position that it is right for.
#[derive(Default)]
pub(crate) struct Remembered(Mutex<HashMap<FullName, (String, Memory)>>);

pub(super) struct Planned {
    pub name: FullName,
    /// Through the statement's pins.
    pub table: Table,
    pub target: Target,
    /// Its columns are the table's.
    pub plan: LogicalPlan,
    /// Or why it is refreshed in full.
    pub query: Result<Query, String>,
    /// Whether the table's key is no longer unique in the query.
    pub has_wrong_key: bool,
}

impl Planned {
    pub(super) fn new(
        name: FullName,
        table: Table,
        target: Target,
        plan: LogicalPlan,
        mut query: Result<Query, String>,
    ) -> Self {
        let is_keyed = !table.schema().primary_keys.is_empty();
        let has_wrong_key = is_keyed && !query.as_ref().is_ok_and(|it| target.key(it).is_some());
        if has_wrong_key {
            query = query.and(Err(WRONG_KEY.to_owned()));
        }
        Self { name, table, target, plan, query, has_wrong_key }
    }
}

impl SqlSession {
    pub(super) async fn plan_refresh(&self, name: &FullName) -> Result<Planned> {
        let table = self.catalogs.table(name, overwriting_all()).await?;
        let text = option(&table, QUERY)?;
        let target = Target { keeps_digits: true, ..Target::open(&table, JOB).await? };
        let plan = self.plan_stored(text, self.catalogs.home_of(name)?, 0).await;
        let plan = plan.map_err(|it| it.within(format_args!("the query of {}", table.name())))?;
        let plan = with_columns_of(&table, plan)?;
        let query = self.followed(table.schema(), &plan);
        Ok(Planned::new(name.clone(), table, target, plan, query))
    }

    /// The query over its sources' changes, or why a table of this definition cannot have that.
    pub(super) fn followed(&self, table: &Schema, plan: &LogicalPlan) -> Result<Query, String> {
        if table
            .options
            .get(&format!("{PREFIX}logical-refresh-mode"))
            .is_some_and(|it| it == "FULL")
        {
            return Err("its REFRESH_MODE is FULL".into());
        }
        let query =
            Query::new(plan, &self.state, false).map_err(|it| format!("its query has {}", it.0))?;
        query.rereads_all().map_or(Ok(query), |what| Err(format!("its query has {what}")))
    }

    /// Differs if the table's rows may, though its sources have had no commit.
    fn signature(&self, planned: &Planned, query: &Query) -> String {
        let options = Vec::from_iter(query.sources.iter().map(|source| {
            let all = source.schema().options.iter();
            Vec::from_iter(all.filter(|(key, _)| *key != "path" && !key.starts_with(PREFIX)))
        }));
        let (text, zone) =
            (option(&planned.table, QUERY).ok(), &self.state.config_options().execution.time_zone);
        let columns = Vec::from_iter(planned.table.schema().fields.iter().map(|field| field.id));
        digest(&format!("{}\n{text:?} {zone:?} {options:?} {columns:?}", query.signature()))
    }

    /// The position of a table that is only refreshed in full. `None` if its rows can change without
    /// any table changing: through a file, or the clock.
    async fn versions(&self, plan: &LogicalPlan) -> Result<Option<String>> {
        let (mut scans, mut is_steady) = (0, fickle_function(plan)?.is_none());
        let mut text = format!("{:?}", self.state.config_options().execution.time_zone);
        plan.apply_with_subqueries(|node| {
            match node {
                // Its name has a number that differs each time, and its table is named below.
                LogicalPlan::TableScan(_) => scans += 1,
                LogicalPlan::Values(_) => text += &format!("{:?}", node.expressions()),
                _ => text += &node.display().to_string(),
            }
            Ok(TreeNodeRecursion::Continue)
        })?;
        let tables = tables_in(plan)?;
        for table in &tables {
            // A system table changes with tags and consumers too.
            is_steady &= table.name().split('$').skip(1).all(|it| it.starts_with("branch_"));
            text += &format!(" {} {}", table.name(), table.fingerprint().await?);
        }
        Ok((is_steady && scans == tables.len()).then(|| digest(&text)))
    }

    /// What a refresh would do now, and the sources' marks that it would go to.
    pub(super) async fn course(
        &self,
        planned: &Planned,
        is_forced: bool,
    ) -> Result<(Course, Vec<Mark>)> {
        let Planned { target, plan, .. } = planned;
        let is_current = async || {
            let now = self.versions(plan).await?;
            Ok::<_, Failure>(!is_forced && now.is_some() && now == target.stored_text)
        };
        let query = match &planned.query {
            Ok(query) => query,
            Err(_) if is_current().await? => return Ok((Course::UpToDate, Vec::new())),
            Err(reason) => return Ok((Course::Full(reason.clone()), Vec::new())),
        };
        let to = futures::future::try_join_all(query.sources.iter().map(Table::mark)).await?;
        let course = match &target.position {
            Some(position) if position.query != self.signature(planned, query) => Course::Full(
                "its query, the definition of a source or the time zone has changed".into(),
            ),
            Some(_) if !target.is_alone().await? => {
                Course::Full("another writer has changed it".into())
            }
            _ => target.course(query, &to).await?,
        };
        Ok((course, to))
    }

    pub(super) async fn refresh_one(&self, planned: &Planned, is_forced: bool) -> Result<Refresh> {
        let Planned { name, table, target, plan, .. } = planned;
        let (course, to) = self.course(planned, is_forced).await?;
        let mut refresh = Refresh::of(table)?;
        let problem = match course {
            Course::UpToDate => return Ok(refresh),
            _ if planned.has_wrong_key && has_derived_key(table) => "no longer unique in its query",
            course => match self.carry_out(planned, course, &to).await {
                Err(_) if target.met_null_key.load(Ordering::Relaxed) && has_derived_key(table) => {
                    "NULL in a row"
                }
                done => {
                    let (rows, reason) = done?;
                    (refresh.rows, refresh.full_because) = (Some(rows), reason);
                    return Ok(refresh);
                }
            },
        };
        let reason = format!("its key ({}) is {problem}", table.schema().primary_keys.join(", "));
        // Without the options that this statement has added.
        let stored = self.catalogs.table(name, Options::new()).await?;
        if stored.creation_time().await? != table.creation_time().await?
            || option(&stored, QUERY)? != option(table, QUERY)?
        {
            return Err(Failure::new(ErrorKind::Conflict, "it was changed meanwhile"));
        }
        let rebuilt =
            self.rebuild(name, &stored, as_given(&stored), plan, planned.has_wrong_key).await;
        refresh.rows = Some(rebuilt.map_err(|failure| failure.within(&reason))?);
        tracing::warn!("{} was made anew, without its history, because {reason}", table.name());
        Ok(Refresh { full_because: Some(reason), ..refresh })
    }

    /// The first rows of a table.
    pub(super) async fn fill(&self, planned: &Planned) -> Result<u64> {
        let sources = planned.query.iter().flat_map(|query| &query.sources);
        let to = futures::future::try_join_all(sources.map(Table::mark)).await?;
        Ok(self.write(planned, Course::Full(String::new()), &to).await?.0)
    }

    /// Gives the rows written, and why it was a full refresh. Later readers see what it leaves.
    async fn carry_out(
        &self,
        planned: &Planned,
        course: Course,
        to: &[Mark],
    ) -> Result<(u64, Option<String>)> {
        let (rows, reason, text) = self.write(planned, course, to).await?;
        let now = Target::open(&planned.table.with_pins(&Pins::default())?, JOB).await?;
        if now.stored_text != Some(text) {
            return Err(Failure::new(ErrorKind::Conflict, "other processes keep refreshing it"));
        }
        planned.table.pin(&now.mark);
        self.release_dropped(planned.target.position.as_ref(), now.position.as_ref()).await;
        Ok((rows, reason))
    }

    /// Also gives the position that it has committed.
    async fn write(
        &self,
        planned: &Planned,
        course: Course,
        to: &[Mark],
    ) -> Result<(u64, Option<String>, String)> {
        let Planned { name, target, plan, .. } = planned;
        let (query, span) = match (&planned.query, course) {
            (Ok(query), Course::Incremental(span)) => (query, Ok(span)),
            (Ok(query), Course::Full(reason)) => (query, Err(reason)),
            (query, _) => {
                let text = self.versions(plan).await?.unwrap_or_default();
                let rows = self.overwrite(target, plan, Vec::new(), &text).await?;
                return Ok((rows, query.as_ref().err().cloned(), text));
            }
        };
        let position = target.next_position(query, to, &name[1..].join(".")).await?;
        let position = Position { query: self.signature(planned, query), ..position };
        let (text, runner) = (position.to_text(), Runner::new(&self.state));
        let remembered = || self.remembered.0.lock().unwrap_or_else(PoisonError::into_inner);
        let known =
            remembered().remove(name).filter(|it| Some(&it.0) == target.stored_text.as_ref());
        let mut memory = known.map(|(_, memory)| memory).unwrap_or_default();
        let work = match span {
            Ok(span) => target.work(query, &runner, &span, &mut memory).await?,
            Err(reason) => Work::All(reason),
        };
        let applied = match work {
            Work::Changes(changes) => {
                let rows = apply(target, query, &changes, &text).await?;
                rows.ok_or_else(|| "a row that should leave it is not there".to_owned())
            }
            Work::All(reason) => Err(reason),
        };
        let (rows, reason) = match applied {
            Ok(rows) => {
                remembered().insert(name.clone(), (text.clone(), memory));
                (rows, None)
            }
            Err(reason) => (replace(target, query, &runner, to, &text).await?, Some(reason)),
        };
        target.hold(query, &position, to).await;
        Ok((rows, reason, text))
    }

    /// `REFRESH PARTITION`. The other partitions may be behind, so the next refresh is a full one.
    pub(crate) async fn refresh_partition(
        &self,
        name: &[String],
        partition: PartitionSpec,
    ) -> Result<u64> {
        let Planned { target, plan, .. } = self.plan_refresh(&self.full_name(name)?).await?;
        let rows = self.overwrite(&target, &plan, partition, "").await?;
        self.release_dropped(target.position.as_ref(), None).await;
        Ok(rows)
    }

    /// Runs the query as any other, on a cluster too.
    async fn overwrite(
        &self,
        target: &Target,
        plan: &LogicalPlan,
        partition: PartitionSpec,
        position: &str,
    ) -> Result<u64> {
        let values = self.partition_values(&target.table, partition)?;
        let mut rows = LogicalPlanBuilder::from(plan.clone());
        for value in &values {
            let (column, value) =
                (ident(&value.column), ScalarValue::try_from_array(&value.value, 0)?);
            rows = rows.filter(if value.is_null() {
                column.is_null()
            } else {
                column.eq(lit(value))
            })?;
        }
        let partition = values.iter().map(|value| value.literal()).collect::<Result<_>>()?;
        let mut write = begin_insert(&target.table, WriteMode::Overwrite { partition }).await?;
        let fed = async {
            let batches = self.stream(&rows.build()?).await?.map_err(Failure::from);
            write_all(batches.map(|it| target.fitted(&it?)).boxed(), &mut write).await
        };
        let fed = fed.await;
        commit(target, write, fed, position).await
    }
}

/// `SELECT *` gains the columns that its source does, and the table keeps those that it has.
pub(super) fn with_columns_of(table: &Table, plan: LogicalPlan) -> Result<LogicalPlan> {
    let (fields, found) = (&table.schema().fields, plan.schema().columns());
    let by_name = fields.iter().map(|field| found.iter().find(|it| it.name == field.name).cloned());
    // A column that was renamed is found by its place, as long as the others have kept theirs.
    let is_in_place = |(column, field): (&Column, &Field)| {
        column.name == field.name || found.iter().all(|it| it.name != field.name)
    };
    let are_in_place = found.len() == fields.len() && found.iter().zip(fields).all(is_in_place);
    let columns = by_name.collect::<Option<Vec<_>>>().or(are_in_place.then_some(found));
    let columns = columns.ok_or_else(|| {
        Failure::invalid(format!("the query of {} no longer gives its columns", table.name()))
    })?;
    let named =
        columns.into_iter().zip(fields).map(|(it, field)| Expr::Column(it).alias(&field.name));
    Ok(LogicalPlanBuilder::from(plan).project(named)?.build()?)
}

/// Gives how many they were.
async fn write_all(mut rows: BoxStream<'_, Result<RecordBatch>>, write: &mut Write) -> Result<u64> {
    let mut written = 0;
    while let Some(batch) = rows.try_next().await? {
        written += batch.num_rows() as u64;
        write.write(batch).await?;
    }
    Ok(written)
}

async fn commit(target: &Target, write: Write, fed: Result<u64>, position: &str) -> Result<u64> {
    match fed {
        Ok(_) => {
            _ = write.commit_with_position(JOB, target.stored_text.as_deref(), position).await?
        }
        Err(_) => abandon(write).await,
    }
    fed
}

/// `None`, with nothing committed, if the table lacks a row that the changes take back.
async fn apply(
    target: &Target,
    query: &Query,
    changes: &Changes,
    position: &str,
) -> Result<Option<u64>> {
    let (changes, key) = (target.fitted_changes(changes)?, target.key(query));
    if key.is_some() || changes.removed.num_rows() == 0 {
        let order = if target.table.logs_its_input() { Order::Paired } else { Order::Upserts };
        let rows = match key {
            Some(key) => changes.with_kinds(Some(&key), order)?,
            None => changes.added,
        };
        let (mut write, count) =
            (begin_insert(&target.table, WriteMode::Append).await?, rows.num_rows());
        let fed = write.write(rows).await.map(|()| count as u64).map_err(Failure::from);
        return commit(target, write, fed, position).await.map(Some);
    }
    let mut request = EditRequest::default();
    request.deletes = true;
    // An edit moves the pins that it is begun through.
    let mut edit = target.table.with_pins(&Pins::default())?.begin_edit(request).await?;
    if !target.remove(&changes.removed, &mut edit).await? {
        return Ok(None);
    }
    edit.inserts().write(changes.added).await?;
    Ok(Some(edit.commit_with_position(JOB, target.stored_text.as_deref(), position).await?.rows))
}

/// A full refresh. A table with a key gets only the rows that differ.
async fn replace(
    target: &Target,
    query: &Query,
    runner: &Runner,
    to: &[Mark],
    position: &str,
) -> Result<u64> {
    let key = target.key(query).filter(|_| target.mark.records() <= MOST_COMPARED_ROWS);
    let is_added = key.is_some() || target.mark.records() == 0;
    let mode =
        if is_added { WriteMode::Append } else { WriteMode::Overwrite { partition: Vec::new() } };
    let mut write = begin_insert(&target.table, mode).await?;
    let fed = async {
        let rows = query.rows(runner, to).await?;
        match &key {
            Some(key) => target.write_difference(query, key, rows, &mut write).await,
            None => write_all(rows.map(|it| target.fitted(&it?)).boxed(), &mut write).await,
        }
    };
    let fed = fed.await;
    commit(target, write, fed, position).await
}
