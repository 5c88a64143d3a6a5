//! Writes to a format table. Files have hidden names until the commit renames them, one by one.

use futures::future::BoxFuture;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::files::{Encoding, Files};
use super::read::passes;
use super::{TextDialect, json};
use crate::commit::Replace;
use crate::error::{Error, Result};
use crate::format::FileLayout;
use crate::metadata::Context;
use crate::predicate::Filter;
use crate::spec::partition::PartitionNaming;
use crate::storage::{Scratch, Storage, Upload};
use crate::types::columns::Batch;
use crate::types::{Datum, Field};

/// The bytes of rows that are held before each partition's become a file.
const BUFFER: usize = 128 << 20;
const GROUP_ROWS: usize = 256 << 10;

pub(crate) struct FolderWriter {
    context: Arc<Context>,
    folder: Storage,
    files: Files,
    fields: Vec<Field>,
    layout: Option<Arc<FileLayout>>,
    naming: PartitionNaming,
    scratch: Scratch,
    buffered: BTreeMap<Vec<Datum>, Vec<Batch>>,
    buffered_bytes: usize,
    /// By partition, the names that the files are to get.
    written: BTreeMap<Vec<Datum>, Vec<String>>,
}

impl FolderWriter {
    pub(crate) fn new(context: &Arc<Context>) -> Result<Self> {
        let (schema, options) = (&context.schema, &context.options);
        let (files, folder) = (Files::new(schema)?, super::folder(context)?);
        let fields = files.stored_fields(schema);
        let codec = schema.options.get("file.compression");
        let layout = match files.encoding {
            Encoding::Columnar(format) => {
                if let Some(Field { name, data_type, .. }) = format.misfit(&fields) {
                    let format = format.name();
                    return Err(Error::unsupported(format!(
                        "the {format} writer cannot take `{name}` {data_type}"
                    )));
                }
                Some(Arc::new(FileLayout::new(
                    fields.clone(),
                    format,
                    options.file_compression(),
                    options,
                )?))
            }
            _ => match codec.filter(|codec| !codec.eq_ignore_ascii_case("none")) {
                Some(codec) => {
                    return Err(Error::unsupported(format!(
                        "text cannot be written with 'file.compression' = '{codec}'"
                    )));
                }
                None => None,
            },
        };
        Ok(Self {
            naming: super::naming(context),
            scratch: Scratch::new(&folder),
            context: context.clone(),
            buffered: BTreeMap::new(),
            buffered_bytes: 0,
            written: BTreeMap::new(),
            folder,
            files,
            fields,
            layout,
        })
    }

    /// `rows` has all of the table's columns.
    pub(crate) async fn write(&mut self, rows: Batch) -> Result<()> {
        let (keys, mut places) =
            (rows.select(&self.files.partition), BTreeMap::<_, Vec<u32>>::new());
        (0..rows.rows)
            .for_each(|row| places.entry(Datum::row(&keys, row)).or_default().push(row as u32));
        let mut new = places.keys().filter(|partition| !self.buffered.contains_key(*partition));
        new.try_for_each(|partition| self.check_partition(partition))?;
        let stored = Batch::new(rows.select(&self.files.stored), rows.rows);
        self.buffered_bytes += stored.footprint();
        for (partition, places) in places {
            self.buffered.entry(partition).or_default().push(stored.take(places)?);
        }
        if self.buffered_bytes > BUFFER { self.flush().await } else { Ok(()) }
    }

    pub(crate) async fn flush(&mut self) -> Result<()> {
        self.buffered_bytes = 0;
        if self.written.is_empty() && self.folder.as_file().await?.is_some() {
            let message = format!("{:?} is a file, and rows are written to a folder", self.folder);
            return Err(Error::invalid(message));
        }
        for (partition, batches) in std::mem::take(&mut self.buffered) {
            let extension = self.files.encoding.name();
            let name = format!("data-{}.{extension}", self.folder.ambient().uuid());
            let path = self.scratch.track(self.path(&partition, &format!(".{name}"))?);
            self.store(Upload::new(&self.folder, path), Batch::concat(&batches)?).await?;
            self.written.entry(partition).or_default().push(name);
        }
        Ok(())
    }

    async fn store(&self, mut upload: Upload, mut rows: Batch) -> Result<()> {
        if let Some(layout) = &self.layout {
            let mut file = layout.writer(upload)?;
            while rows.rows > 0 {
                let group = rows.take_front(GROUP_ROWS);
                let columns =
                    group.columns.iter().enumerate().map(|(at, array)| layout.prepare(at, array));
                file.append(columns.collect::<Result<_>>()?).await?;
            }
            return file.finish().await?.1.await;
        }
        let text = match &self.files.encoding {
            Encoding::Csv(csv) => {
                [csv.header(&self.fields)?, csv.write(&rows, &self.fields)?].concat()
            }
            _ => json::write(&rows, &self.fields, TextDialect::of(&self.context.schema.options))?,
        };
        upload.write(text.into()).await?;
        upload.finish().await?.await
    }

    /// Tells a catalog that lists partitions.
    pub(super) async fn register(&self, partitions: Vec<&Vec<Datum>>) -> Result<()> {
        let describe = |partition: &Vec<Datum>| {
            let values = partition.iter().zip(&self.naming.fields);
            let texts = values.map(|(value, field)| self.naming.text(value, field));
            let folder = self.path(partition, "")?.trim_end_matches('/').to_owned();
            Ok((texts.collect::<Result<_>>()?, folder))
        };
        let partitions = partitions.into_iter().filter(|values| !values.is_empty()).map(describe);
        let partitions = partitions.collect::<Result<_>>()?;
        self.context.publisher.add_partitions(partitions).await
    }

    pub(super) fn path(&self, partition: &[Datum], name: &str) -> Result<String> {
        let path = self.naming.path(partition)?;
        let mut parts: Vec<_> = path.split('/').filter(|folder| !folder.is_empty()).collect();
        for folder in parts.iter_mut().filter(|_| self.files.has_only_values) {
            *folder = folder.split_once('=').map_or("", |(_, value)| value);
            if folder.starts_with(['.', '_']) && *folder != self.naming.default_name {
                return Err(Error::invalid(format!(
                    "the partition value '{folder}' cannot name a folder"
                )));
            }
        }
        parts.push(name);
        Ok(parts.join("/"))
    }

    /// New files appear before old ones go, so that an interruption loses no rows. `filter` holds
    /// for the partitions that an overwrite names.
    pub(crate) fn commit<'a>(
        &'a mut self,
        replace: &'a Replace,
        filter: &'a Filter,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            self.flush().await?;
            let replaced = self.replaced(replace, filter).await?;
            self.register(self.written.keys().collect()).await?;
            let renamed = async {
                for (partition, names) in &self.written {
                    for name in names {
                        self.folder
                            .rename(
                                &self.path(partition, &format!(".{name}"))?,
                                &self.path(partition, name)?,
                            )
                            .await?;
                    }
                }
                self.scratch.release();
                self.folder.delete(&replaced).await
            };
            self.context.controls.gate.pass()?;
            renamed.await.map_err(|error| {
                Error::new(
                    crate::error::ErrorKind::OutcomeUnknown,
                    format!("some of the files may be in place: {error}"),
                )
            })
        })
    }

    /// The files that an overwrite deletes. A file of another kind among them is someone else's,
    /// but reads would take it for rows, so it can neither go nor stay.
    async fn replaced(&self, replace: &Replace, filter: &Filter) -> Result<Vec<String>> {
        let (schema, mut replaced) = (&self.context.schema, Vec::new());
        if matches!(replace, Replace::Nothing) {
            return Ok(replaced);
        }
        for file in super::list(&self.context).await?.1 {
            let is_replaced =
                match self.files.partition_of(&file.path, schema, &self.naming.default_name)? {
                    Some(partition) if matches!(replace, Replace::Written) => {
                        self.written.contains_key(&partition)
                    }
                    Some(partition) => passes(filter, schema, &self.files, &partition)?,
                    None => false,
                };
            if is_replaced && self.files.is_data(&file.path) {
                replaced.push(file.path);
            } else if is_replaced && file.size > 0 {
                return Err(Error::invalid(format!(
                    "file {} would be deleted, but is not named as {} data; move it away, or rename it",
                    self.folder.locate(&file.path),
                    self.files.encoding.name()
                )));
            }
        }
        Ok(replaced)
    }

    /// A folder's name is all that keeps its values, and blank text has the name of null.
    pub(super) fn check_partition(&self, partition: &[Datum]) -> Result<()> {
        let (path, null) = (self.path(partition, "file")?, &self.naming.default_name);
        let read = self.files.partition_of(&path, &self.context.schema, null)?.unwrap_or_default();
        match (0..partition.len()).find(|at| read.get(*at) != partition.get(*at)) {
            Some(at) => Err(Error::invalid(format!(
                "column `{}`: a value would be read back from the folder {} as another",
                self.naming.fields[at].name,
                path.trim_end_matches("/file")
            ))),
            None => Ok(()),
        }
    }

    pub(crate) async fn discard(&self) {
        self.scratch.discard().await;
    }
}
