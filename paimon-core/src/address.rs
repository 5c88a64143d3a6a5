//! Where a table is or is to be, for adapters that take a path or a name and create what is missing.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema as ArrowSchema;

use crate::catalog::{Catalog, Identifier, first_schema};
use crate::draft::{Draft, Home, Progress};
use crate::error::{Error, ErrorKind, Result};
use crate::metadata::FilePublisher;
use crate::options::TableKind;
use crate::secrets::{masked_location, masked_options, masked_value};
use crate::storage::Storage;
use crate::table::Table;
use crate::transaction::{Write, WriteMode};
use crate::types::{Field, RowKind, Schema};
use crate::validate;

/// Where a table is, or is to be created.
#[derive(Clone)]
#[non_exhaustive]
pub enum TableAddress {
    /// A folder's path or URL, and the storage options that reach it, as for [`Table::open`].
    Path(String, BTreeMap<String, String>),
    /// A name in a catalog.
    Named(Arc<dyn Catalog>, Identifier),
    /// A table that is open already.
    Open(Table),
}

/// How [`TableAddress::begin_write`] writes, and what it makes of a missing table.
///
/// An existing table must have the key, the partition columns and the options that are given here.
/// What is left empty says nothing about it.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct WriteRequest {
    /// What becomes of the rows that are there.
    pub mode: WriteMode,
    /// The columns of the primary key.
    pub primary_key: Vec<String>,
    /// The partition columns.
    pub partition_by: Vec<String>,
    /// Options that the table stores.
    pub options: BTreeMap<String, String>,
    /// Options for this write alone, as for [`Table::with_options`].
    pub write_options: BTreeMap<String, String>,
    /// Lets an upsert lack columns although it erases their stored values. Rows that only delete
    /// never need this, nor do columns that the merge engine keeps.
    pub allow_missing_columns: bool,
}

impl TableAddress {
    /// Opens the table.
    pub async fn open(&self) -> Result<Table> {
        match self {
            Self::Path(location, storage) => Table::open(location, storage.clone()).await,
            Self::Named(catalog, name) => catalog.table(name).await,
            Self::Open(table) => Ok(table.clone()),
        }
    }

    /// Starts a write of batches that have these columns.
    ///
    /// A missing table gets them, all nullable but for its key, and less a [`RowKind::COLUMN`]. It
    /// is created by [`Write::commit`], so a write that fails or is killed leaves no table.
    pub async fn begin_write(&self, columns: &ArrowSchema, request: WriteRequest) -> Result<Write> {
        let table = self.open_or_draft(columns, &request).await?;
        let draft = table.draft.as_deref().cloned();
        if draft.is_none() {
            let current = table.refresh().await?;
            let context = current.writable()?;
            request.check(&context.stored.definition).map_err(|error| context.blame(error))?;
        }
        let table = match request.write_options.is_empty() {
            true => table,
            false => table.with_options(request.write_options).await?,
        };
        let protects_columns =
            !request.allow_missing_columns && matches!(request.mode, WriteMode::Append);
        let begun = Write::begin(table.writable()?, request.mode, draft).await;
        let mut write = begun.map_err(|error| table.context.blame(error))?;
        write.input.protects_columns = protects_columns;
        // So that wrong columns are refused before any row is computed, and even if none is.
        write.write(RecordBatch::new_empty(Arc::new(columns.clone()))).await?;
        Ok(write)
    }

    /// The table that [`TableAddress::begin_write`] would write to. If it is missing, this is a
    /// [draft](Catalog::draft_table), whose rows may join those of a rival that creates it first.
    pub async fn open_or_draft(
        &self,
        columns: &ArrowSchema,
        request: &WriteRequest,
    ) -> Result<Table> {
        let mut table = match self.open().await {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                match self.draft(request.definition(columns)?).await {
                    Ok(draft) => draft.ok_or(error)?,
                    Err(taken) if taken.kind() == ErrorKind::AlreadyExists => {
                        self.open().await.map_err(|_| taken)?
                    }
                    Err(error) => return Err(error),
                }
            }
            other => other?,
        };
        table.draft =
            table.draft.as_deref().cloned().map(|draft| Arc::new(Draft::among_rivals(draft)));
        Ok(table)
    }

    /// `None` for a branch or a system table, which no write creates.
    async fn draft(&self, definition: Schema) -> Result<Option<Table>> {
        if TableKind::of(&definition.options) != TableKind::Paimon {
            return Err(Error::unsupported(
                "a write cannot create a format table or an object table",
            ));
        }
        Ok(match self {
            Self::Path(location, storage) => {
                let folder = Storage::connect(location, storage)?;
                let name = folder.locate("");
                if name.rsplit('/').next().is_some_and(|name| name.contains('$')) {
                    return Ok(None);
                }
                let schema = first_schema(&name, &folder, definition).await?;
                let table = Table::under(name, folder, Arc::new(FilePublisher), schema)?;
                Some(table.into_draft(Home::Folder, Progress::Missing).await?)
            }
            Self::Named(catalog, name) if !name.table.contains('$') => {
                Some(catalog.draft_table(name, definition).await?)
            }
            _ => None,
        })
    }
}

/// Leaves out the storage options, which include secrets.
impl fmt::Debug for TableAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Path(location, _) => {
                f.debug_tuple("Path").field(&masked_location(location)).finish_non_exhaustive()
            }
            Self::Named(_, name) => f.debug_tuple("Named").field(name).finish_non_exhaustive(),
            Self::Open(table) => f.debug_tuple("Open").field(&table.name()).finish(),
        }
    }
}

impl fmt::Debug for WriteRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WriteRequest")
            .field("mode", &self.mode)
            .field("primary_key", &self.primary_key)
            .field("partition_by", &self.partition_by)
            .field("options", &masked_options(&self.options))
            .field("write_options", &masked_options(&self.write_options))
            .finish_non_exhaustive()
    }
}

impl WriteRequest {
    fn definition(&self, columns: &ArrowSchema) -> Result<Schema> {
        let columns = columns.fields().iter().filter(|column| column.name() != RowKind::COLUMN);
        // That today's rows have no nulls says nothing about later ones.
        let fields = columns.map(|c| Field::from_arrow(&c.as_ref().clone().with_nullable(true)));
        Ok(self.applied_to(fields.collect::<Result<_>>()?))
    }

    fn applied_to(&self, fields: Vec<Field>) -> Schema {
        let schema = Schema { fields, options: self.options.clone(), ..Schema::default() };
        schema.with_primary_keys(&self.primary_key).with_partition_keys(&self.partition_by)
    }

    fn check(&self, table: &Schema) -> Result<()> {
        let asked = validate::with_keys_declared(self.applied_to(Vec::new()))?;
        for (what, asked, actual) in [
            ("primary key", &asked.primary_keys, &table.primary_keys),
            ("partitioning", &asked.partition_keys, &table.partition_keys),
        ] {
            if !asked.is_empty() && asked != actual {
                let has = match actual.is_empty() {
                    true => format!("no {what}"),
                    false => format!("the {what} ({})", actual.join(", ")),
                };
                let asked = asked.join(", ");
                return Err(Error::invalid(format!("it exists with {has}, not ({asked})")));
            }
        }
        for (key, asked) in &asked.options {
            let has = match table.options.get(key) {
                Some(actual) if actual == asked => continue,
                Some(actual) => format!("with '{key}' = '{}'", masked_value(key, actual)),
                None => format!("without the option '{key}'"),
            };
            let asked = masked_value(key, asked);
            return Err(Error::invalid(format!(
                "it exists {has}, so it cannot be given '{asked}'; alter the table, \
                 or use `write_options` for this write alone"
            )));
        }
        Ok(())
    }
}
