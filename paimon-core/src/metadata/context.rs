//! What every operation on a table needs to know of it.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use hashbrown::HashMap;
use parking_lot::Mutex;

use super::{Controls, Layout, SnapshotPublisher, schemas};
use crate::error::{Error, Result};
use crate::format::file_index::IndexWriter;
use crate::lsm::TreeFile;
use crate::merge::Merger;
use crate::options::{
    ChangelogProducer, MergeEngine, Reading, TableKind, TableOptions, with_columns_renamed,
};
use crate::predicate::Filter;
use crate::spec::partition::PartitionNaming;
use crate::spec::{AvroCodec, BucketId, DataFile, SnapshotFile, TableSchema};
use crate::storage::{FileNames, Storage};
use crate::types::convert::rules;
use crate::types::{Datum, Literal, Schema, binary_row};
use crate::validate;

/// A table under one of its schemas, with the caller's dynamic options applied.
pub(crate) struct Context {
    /// As messages show it.
    pub name: String,
    pub storage: Storage,
    pub publisher: Arc<dyn SnapshotPublisher>,
    pub stored: Arc<TableSchema>,
    pub dynamic_options: BTreeMap<String, String>,
    /// What [`Table::at`](crate::Table::at) or the like has set, as opposed to an option.
    pub chosen: Option<Reading>,
    pub controls: Controls,
    pub schema: Schema,
    pub options: TableOptions,
    pub layout: Layout,
    pub merger: Merger,
    pub partitions: PartitionNaming,
    other_schemas: KnownSchemas,
    this: Weak<Self>,
}

type KnownSchemas = Arc<Mutex<HashMap<i64, Arc<TableSchema>>>>;

/// The parts of a [`Context`] from which the rest follows.
pub(crate) struct Recipe {
    pub name: String,
    pub storage: Storage,
    pub publisher: Arc<dyn SnapshotPublisher>,
    pub stored: Arc<TableSchema>,
    pub dynamic_options: BTreeMap<String, String>,
    pub chosen: Option<Reading>,
    pub controls: Controls,
}

/// Leaves out the dynamic options, which the schema has in their masked form.
impl std::fmt::Debug for Context {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut shown = f.debug_struct("Context");
        shown.field("name", &self.name).field("schema", &self.schema).finish_non_exhaustive()
    }
}

impl Context {
    pub(crate) fn new(
        name: String,
        storage: Storage,
        publisher: Arc<dyn SnapshotPublisher>,
        stored: Arc<TableSchema>,
        dynamic_options: BTreeMap<String, String>,
    ) -> Result<Arc<Self>> {
        let (chosen, controls) = Default::default();
        Self::of(Recipe { name, storage, publisher, stored, dynamic_options, chosen, controls })
    }

    pub(crate) fn of(recipe: Recipe) -> Result<Arc<Self>> {
        Self::knowing(recipe, KnownSchemas::default())
    }

    fn knowing(recipe: Recipe, other_schemas: KnownSchemas) -> Result<Arc<Self>> {
        let Recipe { name, storage, publisher, stored, dynamic_options, chosen, controls } = recipe;
        let mut schema = stored.definition.clone();
        schema.options.retain(|key, value| key != "branch" || Some(&**value) != storage.branch());
        schema.options.extend(publisher.options());
        schema.options.extend(dynamic_options.clone());
        let options = TableOptions::new(schema.options.clone())?.choosing(chosen.clone());
        let layout = Layout::new(&schema, &options)?;
        let partitions = PartitionNaming {
            fields: layout.partition.iter().map(|column| schema.fields[*column].clone()).collect(),
            default_name: options.partition_default_name().to_owned(),
            is_legacy: options.partition_legacy_name(),
        };
        let merger = Merger::new(&schema, &options)?;
        Ok(Arc::new_cyclic(|this| Self {
            merger,
            this: this.clone(),
            other_schemas,
            name,
            storage,
            publisher,
            stored,
            dynamic_options,
            chosen,
            controls,
            schema,
            options,
            layout,
            partitions,
        }))
    }

    #[expect(clippy::expect_used, reason = "a context exists only inside its `Arc`")]
    pub(super) fn shared(&self) -> Arc<Self> {
        self.this.upgrade().expect("a context outlived its handle")
    }

    pub(crate) fn with(
        &self,
        stored: Arc<TableSchema>,
        dynamic_options: BTreeMap<String, String>,
    ) -> Result<Arc<Self>> {
        Self::of(Recipe { stored, dynamic_options, ..self.recipe() })
    }

    pub(crate) fn with_controls(&self, controls: Controls) -> Result<Arc<Self>> {
        Self::knowing(Recipe { controls, ..self.recipe() }, self.other_schemas.clone())
    }

    pub(crate) fn for_stream(&self, patience: crate::runtime::Patience) -> Result<Arc<Self>> {
        let mut storage = self.storage.with_small_cache();
        storage.patience = patience;
        let controls = Controls { pins: None, ..self.controls.clone() };
        Self::of(Recipe { storage, controls, ..self.recipe() })
    }

    pub(crate) fn recipe(&self) -> Recipe {
        Recipe {
            name: self.name.clone(),
            storage: self.storage.clone(),
            publisher: self.publisher.clone(),
            stored: self.stored.clone(),
            dynamic_options: self.dynamic_options.clone(),
            chosen: self.chosen.clone(),
            controls: self.controls.clone(),
        }
    }

    /// The same table under its newest schema. An error if it was dropped meanwhile.
    pub(crate) async fn refreshed(self: &Arc<Self>) -> Result<Arc<Self>> {
        if self.controls.is_pending {
            return Ok(self.clone());
        }
        let (own, next) = (schemas::path(self.stored.id), schemas::path(self.stored.id + 1));
        let (own, has_newer) =
            futures::try_join!(self.storage.read_if_exists(&own), self.storage.exists(&next))?;
        if own.and_then(|json| TableSchema::from_json(&json).ok()).as_ref() != Some(&self.stored) {
            return Err(Error::not_found("it was dropped or replaced after it was opened"));
        }
        match has_newer {
            true => match schemas::latest(&self.storage).await? {
                Some(latest) => self.with(Arc::new(latest), self.dynamic_options.clone()),
                None => Err(Error::not_found("it was dropped after it was opened")),
            },
            false => Ok(self.clone()),
        }
    }

    /// For reading a snapshot that is newer than this schema: these columns, under the options
    /// that the snapshot was written with, which may for instance have turned on deletion vectors.
    pub(crate) async fn for_snapshot(
        self: &Arc<Self>,
        snapshot: Option<&SnapshotFile>,
    ) -> Result<Arc<Self>> {
        let Some(newer) = snapshot.map(|s| s.schema_id).filter(|id| *id > self.stored.id) else {
            return Ok(self.clone());
        };
        let newer = &self.schema_at(newer).await?.definition;
        let mut stored = (*self.stored).clone();
        for field in &self.schema.fields {
            let now = newer.fields.iter().find(|now| now.id == field.id);
            if now.is_some_and(|now| !rules::reads_unchanged(now.kind(), field.kind())) {
                return Err(Error::conflict(format!(
                    "column `{}` changed its type after the table was opened; open it again",
                    field.name
                )));
            }
        }
        let name_here = |name: &str| {
            let id = newer.fields.iter().find(|field| field.name == name)?.id;
            self.schema.fields.iter().find(|field| field.id == id).map(|field| field.name.as_str())
        };
        stored.definition.options = with_columns_renamed(&newer.options, name_here);
        let context = self.with(Arc::new(stored), self.dynamic_options.clone())?;
        context.options.check_readable()?;
        Ok(context)
    }

    pub(crate) async fn schema_at(&self, id: i64) -> Result<Arc<TableSchema>> {
        if id == self.stored.id {
            return Ok(self.stored.clone());
        }
        if let Some(known) = self.other_schemas.lock().get(&id) {
            return Ok(known.clone());
        }
        let schema = Arc::new(schemas::read(&self.storage, id).await?);
        self.other_schemas.lock().insert(id, schema.clone());
        Ok(schema)
    }

    pub(crate) fn kind(&self) -> TableKind {
        TableKind::of(&self.schema.options)
    }

    /// Refuses a table whose new files could not be what its definition asks for.
    pub(crate) fn check_writable(&self) -> Result<()> {
        self.options.check_writable()?;
        validate::check_writable_types(&self.schema)?;
        validate::check_iceberg(&self.schema, &self.options)?;
        IndexWriter::new(&self.schema, &self.options).map(drop)
    }

    /// Names the table in an error that is about to reach the caller.
    pub(crate) fn blame(&self, error: Error) -> Error {
        error.within(format_args!("table {}", self.name))
    }

    pub(crate) fn all_columns(&self) -> Vec<usize> {
        (0..self.schema.fields.len()).collect()
    }

    pub(crate) fn partition_values(&self, partition: &[u8]) -> Result<Vec<Datum>> {
        binary_row::decode(partition, &self.layout.partition_kinds)
    }

    /// Holds for the partitions that have these values.
    pub(crate) fn partition_filter(&self, values: &[(String, Literal)]) -> Result<Filter> {
        let test = |(name, value): &(String, Literal)| {
            let column = self.schema.index_of(name)?;
            if !self.layout.partition.contains(&column) {
                return Err(Error::invalid(format!("`{name}` is not a partition column")));
            }
            Ok(Filter::equal_to(column, value.stored_in(&self.schema.fields[column])?))
        };
        Ok(Filter::all(values.iter().map(test).collect::<Result<Vec<_>>>()?))
    }

    pub(crate) fn bucket_folder(&self, id: &BucketId) -> Result<String> {
        let partition = self.partitions.path(&self.partition_values(&id.partition)?)?;
        let bucket = match id.bucket {
            -2 => "bucket-postpone".to_owned(),
            number => format!("bucket-{number}"),
        };
        let parts = [self.options.data_file_path_directory().unwrap_or(""), &partition, &bucket];
        Ok(parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("/"))
    }

    pub(crate) fn manifest_codec(&self) -> Result<AvroCodec> {
        AvroCodec::from_name(self.options.manifest_compression())
    }

    pub(crate) fn top_level(&self) -> i32 {
        let trigger = self.options.num_sorted_run_compaction_trigger();
        self.options.num_levels().map_or(trigger, |levels| levels - 1).max(1) as i32
    }

    pub(crate) fn target_file_size(&self) -> u64 {
        let default = if self.layout.has_key() { 128 << 20 } else { 256 << 20 };
        self.options.target_file_size().unwrap_or(default)
    }

    /// Whether each key is live in one file above level 0 at most. Java's batch reads see only those.
    pub(crate) fn merges_on_write(&self) -> bool {
        let options = &self.options;
        let by_vectors =
            options.deletion_vectors_enabled() && !options.deletion_vectors_merge_on_read();
        self.layout.has_key() && (by_vectors || options.merge_engine() == MergeEngine::FirstRow)
    }

    /// Whether batch reads wait for the file's compaction, as Java's do. This library's writers
    /// compact at once, unless the table is `write-only`, so their rows are merged in: the writer
    /// may have died in between.
    pub(crate) fn hides(&self, file: &DataFile) -> bool {
        file.level == 0
            && self.merges_on_write()
            && (self.options.write_only() || !FileNames::is_own(&file.name))
    }

    /// Whether a key can be live in several of these files of one bucket.
    pub(crate) fn must_merge(&self, files: &[TreeFile]) -> bool {
        self.layout.has_key()
            && (!self.merges_on_write() || files.iter().any(|file| file.meta.level == 0))
    }

    /// The rows of lower levels are yet to be put in the changelog by a compaction.
    pub(crate) fn lowest_level_in_changelog(&self) -> i32 {
        match self.options.changelog_producer() {
            ChangelogProducer::Lookup => 1,
            ChangelogProducer::FullCompaction => self.top_level(),
            ChangelogProducer::None | ChangelogProducer::Input => 0,
        }
    }
}
