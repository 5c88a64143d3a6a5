//! `UPDATE`, `DELETE` and `MERGE INTO`: a query chooses the rows, and core's edit changes them.

mod apply;
mod query;
mod scope;

use std::time::Duration;

use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::execute_stream;
use futures::TryStreamExt;
use paimon_core::{Edit, EditRequest, ErrorKind, Table};
use paimon_datafusion::internals::reserve_buffer;

use super::SqlSession;
use super::error::{Failure, Result};
use super::insert::{column, ensure_distinct};
use super::plan::tables_in;
use super::syntax::{Action, Mutation};
use apply::Applier;
use query::Choice;

/// Each lost attempt means that a rival committed, so this many are lost only under a stampede.
const MAX_ATTEMPTS: u64 = 100;

impl SqlSession {
    /// Runs the statement again whenever another writer changed what it read.
    pub(super) async fn mutate(&self, mutation: &Mutation) -> Result<u64> {
        let mut attempt = 1;
        loop {
            match self.attempt(mutation).await {
                Err(Failure(error))
                    if error.kind() == ErrorKind::Conflict && attempt < MAX_ATTEMPTS =>
                {
                    let pause = rand::random_range(0..20 * attempt.min(25));
                    tokio::time::sleep(Duration::from_millis(pause)).await;
                    attempt += 1;
                }
                finished => return finished,
            }
        }
    }

    /// The query that chooses the statement's rows.
    pub(super) async fn plan_mutation(&self, mutation: &Mutation) -> Result<LogicalPlan> {
        Ok(self.begin(mutation).await?.1.plan)
    }

    async fn attempt(&self, mutation: &Mutation) -> Result<u64> {
        let (mut edit, choice) = self.begin(mutation).await?;
        let _buffer = reserve_buffer(edit.inserts(), &self.state.task_ctx())?;
        if let Err(failure) = self.feed(&mut edit, choice, mutation).await {
            if let Err(error) = edit.abort().await {
                tracing::warn!("files of a failed statement were left behind: {error}");
            }
            return Err(failure);
        }
        Ok(edit.commit().await?.rows)
    }

    async fn begin(&self, mutation: &Mutation) -> Result<(Edit, Choice)> {
        let table = self.catalogs.table(&mutation.table, mutation.options.clone()).await?;
        let mut edit = table.begin_edit(request(&table, mutation)?).await?;
        let choice = self.choose(&table, &edit, mutation).await?;
        let is_target =
            |other: &Table| other.name().split('$').next() == table.name().split('$').next();
        if tables_in(&choice.plan)?.iter().any(is_target) {
            edit.depend_on_whole_table();
        }
        Ok((edit, choice))
    }

    async fn feed(&self, edit: &mut Edit, choice: Choice, mutation: &Mutation) -> Result<()> {
        let mut state = self.state.clone();
        if choice.follows_source_order {
            let optimizer = &mut state.config_mut().options_mut().optimizer;
            optimizer.enable_round_robin_repartition = false;
            optimizer.repartition_file_scans = false;
        }
        let blame = super::files::blame(&choice.plan)?;
        let physical = state.create_physical_plan(&choice.plan).await?;
        let mut batches = execute_stream(physical, state.task_ctx())?.map_err(blame);
        let mut applier = Applier::new(edit, choice.layout, mutation);
        while let Some(batch) = batches.try_next().await? {
            applier.apply(&batch).await?;
        }
        Ok(())
    }
}

fn request(table: &Table, mutation: &Mutation) -> Result<EditRequest> {
    let mut request = EditRequest::default();
    for clause in &mutation.clauses {
        let columns = assigned_columns(table, &clause.action)?;
        match clause.action {
            Action::Update(_) => request.updates.push(columns),
            Action::Delete => request.deletes = true,
            Action::Insert { .. } => {}
        }
    }
    // `MERGE` may set a key to itself, as `UPDATE SET *` does.
    let is_key = |name: &&String| table.schema().primary_keys.contains(name);
    match request.updates.iter().flatten().find(is_key) {
        Some(key) if mutation.source.is_none() => Err(Failure::invalid(format!(
            "cannot UPDATE: column `{key}` is in the primary key; delete the row and insert another"
        ))),
        _ => Ok(request),
    }
}

/// In the order of the action's values.
fn assigned_columns(table: &Table, action: &Action) -> Result<Vec<String>> {
    let names: Vec<_> = match action {
        Action::Delete => Vec::new(),
        Action::Update(Some(set)) => set.iter().map(|(name, _)| name.clone()).collect(),
        Action::Insert { columns: Some(names), .. } => names.clone(),
        _ => table.schema().fields.iter().map(|field| field.name.clone()).collect(),
    };
    ensure_distinct(names.iter())?;
    names.iter().try_for_each(|name| column(table, name).map(drop))?;
    Ok(names)
}
