//! The table that events go to: opens it, and creates or alters it for them.

use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use paimon_core::{
    Catalog, DataType, Error, ErrorKind, Field, Identifier, Patience, Schema, SchemaChange, Table,
    TypeKind, Write, WriteMode,
};
use paimon_files::{TableDefinition, column_named};
use parking_lot::Mutex;

use super::sources::SourceTables;
use super::target::{Growth, Target};

/// Unless the table says otherwise. A stream fills any buffer, and gains little from a larger one.
const WRITE_BUFFER: usize = 64 << 20;

pub(super) struct Destination {
    catalog: Arc<dyn Catalog>,
    pub name: Identifier,
    definition: TableDefinition,
    pub target: Arc<Mutex<Arc<Target>>>,
    pub open: Option<(Table, Write)>,
    pub patience: Patience,
}

impl Destination {
    /// Storage that fails now is not waited for, since its address may be wrong.
    pub(super) async fn open(
        catalog: Arc<dyn Catalog>,
        name: Identifier,
        definition: TableDefinition,
        sources: SourceTables,
    ) -> Result<Self> {
        let target = Arc::new(Mutex::new(Arc::new(Target { sources, ..Target::default() })));
        let patience = Patience::unlimited();
        let mut destination = Self { catalog, name, definition, target, open: None, patience };
        destination.open_with(Patience::default()).await?;
        Ok(destination)
    }

    pub(super) fn follow(&self, source_table: Option<String>) {
        let target = Target { followed: source_table, ..Target::clone(&self.target()) };
        *self.target.lock() = Arc::new(target);
    }

    /// Creates or alters the table. The inner error is the fault of the event that asked for it.
    pub(super) async fn grow(
        &mut self,
        growth: Growth,
        key: Vec<String>,
        line: u64,
    ) -> Result<Result<()>> {
        let seen = self.target();
        self.reopen().await?;
        // Someone else has changed it, so the event is judged again.
        if self.target().schema.fields != seen.schema.fields {
            return Ok(Ok(()));
        }
        if self.open.is_none() {
            return self.create(growth, key).await;
        }
        let change = |(name, kind): &(String, TypeKind)| {
            let data_type = DataType::new(kind.clone());
            match column_named(&seen.schema, name) {
                Some(_) => SchemaChange::SetType {
                    path: vec![name.clone()],
                    data_type,
                    keep_nullability: true,
                },
                None => SchemaChange::AddColumn {
                    parent: Vec::new(),
                    field: Field::new(name, data_type),
                    position: None,
                },
            }
        };
        let changes = Vec::from_iter(growth.iter().map(change));
        match self.patience.wait_out(|| self.alter(&changes)).await {
            Err(error)
                if matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::AlreadyExists) =>
            {
                // A try whose reply was lost, or someone else, may have made the change.
                self.reopen().await?;
                let has_changed = self.target().schema.fields != seen.schema.fields;
                return Ok(if has_changed { Ok(()) } else { Err(error.into()) });
            }
            altered => altered?,
        }
        for (name, kind) in growth {
            tracing::info!("{}: column `{name}` is {kind} from line {line}", self.name);
        }
        self.reopen().await.map(Ok)
    }

    /// An unknown outcome passes for an outage, since no column is added twice.
    async fn alter(&self, changes: &[SchemaChange]) -> Result<(), Error> {
        self.catalog.alter_table(&self.name, changes).await.map_err(|error| match error.kind() {
            ErrorKind::OutcomeUnknown => Error::new(ErrorKind::Storage, error.to_string()),
            _ => error,
        })
    }

    async fn create(&mut self, columns: Growth, key: Vec<String>) -> Result<Result<()>> {
        let fields = columns.into_iter().map(|(name, kind)| Field::new(name, DataType::new(kind)));
        let mut schema = self.definition.define(Schema::new(fields));
        if schema.primary_keys.is_empty() {
            schema.primary_keys = key;
        }
        ensure!(
            !schema.primary_keys.is_empty(),
            "table {} does not exist; give --primary-key to create it",
            self.name
        );
        for name in schema.primary_keys.iter().chain(&schema.partition_keys) {
            match schema.fields.iter_mut().find(|field| field.name == *name) {
                // It could not be widened later.
                Some(Field {
                    data_type: DataType { kind: kind @ TypeKind::VarChar(_), .. },
                    ..
                }) => *kind = TypeKind::STRING,
                Some(_) => {}
                None => {
                    return Ok(Err(anyhow!(
                        "it has no value for `{name}`, which the new table needs"
                    )));
                }
            }
        }
        self.target().with_schema(&schema)?;
        let unless_there = |error: Error| match error.kind() {
            ErrorKind::AlreadyExists => Ok(()),
            _ => Err(error),
        };
        self.catalog.create_database(&self.name.database).await.or_else(unless_there)?;
        self.catalog.create_table(&self.name, schema).await.map(drop).or_else(unless_there)?;
        self.reopen().await?;
        ensure!(self.open.is_some(), "table {} was dropped as it was created", self.name);
        Ok(Ok(()))
    }

    async fn reopen(&mut self) -> Result<()> {
        self.open_with(self.patience.clone()).await
    }

    async fn open_with(&mut self, patience: Patience) -> Result<()> {
        let table = match patience.wait_out(|| self.catalog.table(&self.name)).await {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                ensure!(self.target().schema.fields.is_empty(), "table {} was dropped", self.name);
                return Ok(());
            }
            found => found?,
        };
        self.definition.check(&self.name, table.schema())?;
        let mut write = patience.wait_out(|| table.begin_write(WriteMode::Append)).await?;
        write.set_patience(self.patience.clone());
        write.retract_stored_rows();
        if !table.schema().options.contains_key("write-buffer-size") {
            write.set_buffer_size(WRITE_BUFFER);
        }
        let target = self.target().with_schema(table.schema())?;
        *self.target.lock() = Arc::new(target);
        self.open = Some((table, write));
        Ok(())
    }

    pub(super) fn target(&self) -> Arc<Target> {
        self.target.lock().clone()
    }
}
