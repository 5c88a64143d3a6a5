//! Opens the table of a run, and creates or alters it for an event.

use std::sync::Arc;

use anyhow::{Result, ensure};
use paimon_core::{DataType, Field, Schema};

use super::lines::View;
use super::sink::Sink;
use crate::events::target::{Growth, Target, settle_keys};

impl Sink {
    pub(super) fn view(&self) -> Arc<View> {
        self.view.lock().clone()
    }

    pub(super) fn change_view(&self, change: impl FnOnce(&mut View)) {
        change(Arc::make_mut(&mut *self.view.lock()));
    }

    /// Says whether its columns have changed. Every row must be committed.
    pub(super) async fn reopen(&mut self) -> Result<bool> {
        let seen = self.view().target.clone();
        self.lake.close_table(self.id).await;
        let Some(table) = self.lake.find(self.id).await? else {
            ensure!(seen.schema.fields.is_empty(), "table {} was dropped", self.name);
            return Ok(false);
        };
        self.definition.check(&self.name, table.schema())?;
        let target = Arc::new(Target::of(table.schema(), |name| Some(name.into()))?);
        self.lake.propose(self.id, target.declaration(Vec::new(), Vec::new())).await??;
        let has_changed = target.schema.fields != seen.schema.fields;
        self.change_view(|view| view.target = target);
        Ok(has_changed)
    }

    /// The inner error is the fault of the event that asked for it.
    pub(super) async fn grow(&mut self, growth: Growth, key: Vec<String>) -> Result<Result<()>> {
        self.commit().await?;
        // Someone else has changed it, so the event is judged again.
        if self.reopen().await? {
            return Ok(Ok(()));
        }
        let target = self.view().target.clone();
        if target.schema.fields.is_empty() {
            return self.create(growth, key).await;
        }
        let outcome =
            self.lake.propose(self.id, target.declaration(growth.clone(), Vec::new())).await?;
        // A try whose reply was lost, or someone else, may have made the change.
        if !self.reopen().await? {
            return Ok(outcome);
        }
        for (name, kind) in growth {
            tracing::info!("{}: column `{name}` is {kind} from line {}", self.name, self.line());
        }
        Ok(Ok(()))
    }

    async fn create(&mut self, mut columns: Growth, key: Vec<String>) -> Result<Result<()>> {
        let define = |columns: &Growth| {
            let field =
                |(name, kind): &(String, _)| Field::new(name, DataType::new(Clone::clone(kind)));
            let schema = self.definition.define(Schema::new(columns.iter().map(field)));
            if schema.primary_keys.is_empty() {
                schema.with_primary_keys(key.clone())
            } else {
                schema
            }
        };
        let Schema { primary_keys, partition_keys, .. } = define(&columns);
        ensure!(
            !primary_keys.is_empty(),
            "table {} does not exist; give --primary-key to create it",
            self.name
        );
        if let Err(fault) = settle_keys(&mut columns, primary_keys.iter().chain(&partition_keys)) {
            return Ok(Err(fault));
        }
        let schema = define(&columns);
        Target::of(&schema, |name| Some(name.into()))?;
        self.lake.create_table(self.id, schema).await?;
        ensure!(self.reopen().await?, "table {} was dropped as it was created", self.name);
        Ok(Ok(()))
    }
}
