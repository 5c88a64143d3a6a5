//! `UPDATE`, `DELETE` and `MERGE INTO`: a query chooses the rows, and core's edit changes them.

mod apply;
mod by_key;
mod fields;
mod packing;
mod query;
mod scope;

use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::execute_stream;
use futures::TryStreamExt;
use paimon_core::{Edit, EditRequest, ErrorKind, Finished, Table};
use paimon_datafusion::internals::reserve_buffer;

use super::SqlSession;
use super::error::{Failure, Result};
use super::insert::{column, ensure_distinct};
use super::plan::tables_in;
use super::syntax::{Action, Mutation, Name};
use apply::Applier;
use query::Choice;
pub(super) use scope::Side;

/// How often a statement is planned anew because the table's definition has changed under it.
const MOST_DEFINITIONS: usize = 10;

impl SqlSession {
    pub(super) async fn mutate(&self, mutation: &Mutation) -> Result<u64> {
        let open = || self.catalogs.table_to_write(&mutation.table, mutation.options.clone());
        let mut table = open().await?;
        for _ in 1..MOST_DEFINITIONS {
            match self.edit(&table, mutation).await {
                Err(Failure(error)) if error.kind() == ErrorKind::Conflict => {
                    let earlier = std::mem::replace(&mut table, open().await?);
                    if earlier.schema() == table.schema() {
                        return Err(Failure(error));
                    }
                }
                finished => return finished,
            }
        }
        self.edit(&table, mutation).await
    }

    /// The query that chooses the statement's rows.
    pub(super) async fn plan_mutation(&self, mutation: &Mutation) -> Result<LogicalPlan> {
        let table = self.catalogs.table_to_write(&mutation.table, mutation.options.clone()).await?;
        let edit = table.begin_edit(request(&table, mutation)?).await?;
        Ok(self.choose(&table, &edit, mutation).await?.plan)
    }

    /// Runs the statement as often as the edit asks for it.
    async fn edit(&self, table: &Table, mutation: &Mutation) -> Result<u64> {
        let mut edit = table.begin_edit(request(table, mutation)?).await?;
        let _buffer = reserve_buffer(edit.inserts(), &self.state.task_ctx())?;
        loop {
            match self.pass(table, &mut edit, mutation).await {
                Ok(()) => match edit.finish().await? {
                    Finished::Committed(summary) => return Ok(summary.rows),
                    Finished::Again(next) => edit = *next,
                },
                // With most of the target left out, a clause may meet rows that were not meant for it.
                Err(_) if edit.rows().keys().is_some() => edit.start_over().await?,
                Err(failure) => {
                    if let Err(error) = edit.abort().await {
                        tracing::warn!("files of a failed statement were left behind: {error}");
                    }
                    return Err(failure);
                }
            }
        }
    }

    async fn pass(&self, table: &Table, edit: &mut Edit, mutation: &Mutation) -> Result<()> {
        let choice = self.choose(table, edit, mutation).await?;
        let is_target =
            |other: &Table| other.name().split('$').next() == table.name().split('$').next();
        if tables_in(&choice.plan)?.iter().any(is_target) {
            edit.depend_on_whole_table();
        } else if choice.is_by_key && by_key::is_repeatable(&choice.plan)? {
            edit.decide_by_key();
        }
        self.feed(table, edit, choice, mutation).await
    }

    async fn feed(
        &self,
        table: &Table,
        edit: &mut Edit,
        choice: Choice,
        mutation: &Mutation,
    ) -> Result<()> {
        let mut state = self.state.clone();
        if choice.follows_source_order {
            let optimizer = &mut state.config_mut().options_mut().optimizer;
            optimizer.enable_round_robin_repartition = false;
            optimizer.repartition_file_scans = false;
        }
        let blame = super::files::blame(&choice.plan)?;
        let physical = state.create_physical_plan(&choice.plan).await?;
        let mut batches = execute_stream(physical, state.task_ctx())?.map_err(blame);
        let mut applier =
            Applier::new(edit, choice.layout, mutation, table, self.state.config_options());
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
        Action::Update(Some(set)) => {
            let mut seen = std::collections::HashSet::new();
            let is_first = |path: &&Name| seen.insert(path[0].clone()) || path.len() == 1;
            set.iter().map(|(path, _)| path).filter(is_first).map(|path| path[0].clone()).collect()
        }
        Action::Insert { columns: Some(names), .. } => names.clone(),
        _ => table.schema().fields.iter().map(|field| field.name.clone()).collect(),
    };
    ensure_distinct(names.iter())?;
    names.iter().try_for_each(|name| column(table, name).map(drop))?;
    Ok(names)
}
