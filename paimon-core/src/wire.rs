//! The bytes of tasks and of their results: JSON, with files in the form that manifests have.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::lsm::{Deletions, TreeFile};
use crate::metadata::{Context, FilePublisher, Recipe};
use crate::options::Reading;
use crate::secrets::is_secret_option;
use crate::spec::{AvroCodec, DataFile, ManifestEntry, TableSchema};
use crate::storage::{Storage, is_storage_option};

const RELEASE: &str = concat!("paimon-task-", env!("CARGO_PKG_VERSION"), "\n");

pub(crate) fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    let mut bytes = RELEASE.as_bytes().to_vec();
    serde_json::to_writer(&mut bytes, value).map_err(|error| Error::internal(error.to_string()))?;
    Ok(bytes)
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let json = bytes.strip_prefix(RELEASE.as_bytes());
    let json =
        json.ok_or_else(|| Error::invalid("the processes of a cluster must be of one release"))?;
    serde_json::from_slice(json).map_err(malformed)
}

pub(crate) fn malformed(cause: impl std::fmt::Display) -> Error {
    Error::invalid(format!("a task or its result is malformed: {cause}"))
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Blob(String);

impl Blob {
    pub(crate) fn of(bytes: &[u8]) -> Self {
        Self(BASE64_STANDARD.encode(bytes))
    }

    pub(crate) fn bytes(&self) -> Result<Bytes> {
        BASE64_STANDARD.decode(&self.0).map(Bytes::from).map_err(malformed)
    }

    pub(crate) fn of_files<'a>(files: impl IntoIterator<Item = &'a Arc<DataFile>>) -> Result<Self> {
        let entry =
            |file: &Arc<DataFile>| ManifestEntry { file: file.clone(), ..Default::default() };
        let entries = Vec::from_iter(files.into_iter().map(entry));
        Ok(Self::of(&ManifestEntry::write(&entries, AvroCodec::Zstandard, u64::MAX)?.0))
    }

    pub(crate) fn files(&self) -> Result<Vec<Arc<DataFile>>> {
        Ok(ManifestEntry::read_all(self.bytes()?)?.into_iter().map(|entry| entry.file).collect())
    }
}

/// Data files with their deletion vectors.
#[derive(Serialize, Deserialize)]
pub(crate) struct TreeFiles(Blob, Vec<Option<Arc<Deletions>>>);

impl TreeFiles {
    pub(crate) fn of<'a>(files: impl Iterator<Item = &'a TreeFile> + Clone) -> Result<Self> {
        let deletions = files.clone().map(|file| file.deletions.clone()).collect();
        Ok(Self(Blob::of_files(files.map(|file| &file.meta))?, deletions))
    }

    pub(crate) fn restore(self, context: &Context) -> Result<Vec<TreeFile>> {
        let file = |(meta, deletions)| Ok(TreeFile { deletions, ..context.tree_file(meta)? });
        self.0.files()?.into_iter().zip(self.1).map(file).collect()
    }
}

/// A table as the coordinator saw it, so that a worker needs no catalog.
#[derive(Serialize, Deserialize)]
pub(crate) struct TableView {
    name: String,
    location: String,
    branch: Option<String>,
    schema: String,
    dynamic_options: BTreeMap<String, String>,
    chosen: Option<Reading>,
}

impl TableView {
    pub(crate) fn of(context: &Context) -> Result<Self> {
        let (mut schema, mut dynamic) =
            ((*context.stored).clone(), context.dynamic_options.clone());
        schema.definition.options.extend(context.publisher.options());
        for options in [&mut schema.definition.options, &mut dynamic] {
            options.retain(|key, value| !is_secret_option(key, value) && !is_storage_option(key));
        }
        Ok(Self {
            name: context.name.clone(),
            location: context.storage.locate(""),
            branch: context.storage.branch().map(Into::into),
            schema: String::from_utf8_lossy(&schema.to_json()?).into(),
            dynamic_options: dynamic,
            chosen: context.chosen.clone(),
        })
    }

    /// `reach` is any folder that has the worker's storage options.
    pub(crate) fn open(self, reach: &Storage) -> Result<Arc<Context>> {
        Context::of(Recipe {
            name: self.name,
            storage: reach.at(&self.location)?.on_branch(self.branch.as_deref()),
            publisher: Arc::new(FilePublisher),
            stored: Arc::new(TableSchema::from_json(self.schema.as_bytes())?),
            dynamic_options: self.dynamic_options,
            chosen: self.chosen,
            controls: Default::default(),
        })
    }
}
