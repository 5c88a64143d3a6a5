//! Writes a stream of rows as data files of about the target size.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};
use futures::future::try_join_all;

use super::file_summary::FileSummary;
use crate::error::Result;
use crate::format::file_index::{self, IndexWriter};
use crate::format::{FileLayout, FileWriter, Format, Prepared};
use crate::merge::{Column, Projection};
use crate::metadata::Context;
use crate::read::{KIND_COLUMN, SEQUENCE_COLUMN};
use crate::runtime::{Task, on_cpu};
use crate::spec::{DataFile, FileSource};
use crate::storage::{Scratch, Upload};
use crate::types::columns::{Batch, concat_column};
use crate::types::{DataType, Field, TypeKind};

const GROUP_ROWS: usize = 256 << 10;
/// Before compression.
const GROUP_BYTES: usize = 32 << 20;
/// However small the target size, files are not cut finer than this.
const FEWEST_ROWS: usize = 1024;
/// Fewer rows are encoded sooner than another thread wakes.
const INLINE_ROWS: u64 = 2048;
const KEY_ID_BASE: i32 = i32::MAX / 2;

/// Where files go, and what they are.
#[derive(Clone)]
pub(crate) struct Destination {
    pub context: Arc<Context>,
    pub scratch: Arc<Scratch>,
    pub folder: Arc<str>,
    pub level: i32,
    pub source: FileSource,
    pub is_changelog: bool,
}

/// Where sequence numbers come from.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Numbering {
    /// The batches have them.
    Given,
    Constant(i64),
    /// One for each row, from this one on.
    Counting(i64),
}

/// While one row group is being encoded, a column to a core, the caller produces the next.
pub(crate) struct RollingWriter {
    destination: Destination,
    encoder: Arc<Encoder>,
    numbering: Numbering,
    pending: Vec<Batch>,
    /// How many more rows the pending row group takes.
    room: usize,
    encoding: Option<Group>,
    open: Option<Open>,
    files: Vec<Arc<DataFile>>,
    uploads: Vec<Task<()>>,
}

/// A row group on its way into a file.
struct Group {
    summary: FileSummary,
    columns: Vec<Encoded>,
    /// Its rows, if the file has indexes to put them in.
    indexed: Arc<[Batch]>,
}

enum Encoded {
    Done(Prepared),
    Running(Task<Prepared>),
}

struct Open {
    name: String,
    writer: FileWriter,
    summary: FileSummary,
    indexes: IndexWriter,
}

struct Encoder {
    projection: Projection,
    layout: Arc<FileLayout>,
    /// What each column of the file holds. The first `copies` repeat key columns that follow.
    columns: Vec<Column>,
    copies: usize,
}

impl RollingWriter {
    /// `projection` has every table column, and the kinds too if the table has a key.
    pub(crate) fn new(
        destination: Destination,
        projection: &Projection,
        numbering: Numbering,
    ) -> Result<Self> {
        Ok(Self {
            encoder: Arc::new(Encoder::new(&destination, projection.clone())?),
            destination,
            numbering,
            pending: Vec::new(),
            room: 0,
            encoding: None,
            open: None,
            files: Vec::new(),
            uploads: Vec::new(),
        })
    }

    /// A batch of just this many rows is encoded without being copied first.
    pub(crate) fn rows_per_group(&self, row_bytes: usize) -> usize {
        let context = &self.destination.context;
        let chosen =
            context.options.file_block_size().unwrap_or(u64::MAX).min(context.target_file_size());
        let rows = |bytes: usize| bytes / row_bytes.max(1);
        let rows =
            rows(chosen as usize).max(FEWEST_ROWS).min(rows(GROUP_BYTES)).clamp(1, GROUP_ROWS);
        1 << rows.ilog2()
    }

    pub(crate) async fn write(&mut self, mut batch: Batch) -> Result<()> {
        while batch.rows > 0 {
            let fitting = self.rows_per_group(batch.footprint() / batch.rows);
            self.room = if self.pending.is_empty() { fitting } else { self.room.min(fitting) };
            let rows = self.room.min(batch.rows);
            self.pending.push(batch.slice(0, rows));
            batch = batch.slice(rows, batch.rows - rows);
            self.room -= rows;
            if self.room == 0 {
                self.encode_pending().await?;
            }
        }
        Ok(())
    }

    /// The files are durable when this returns.
    pub(crate) async fn finish(mut self) -> Result<Vec<Arc<DataFile>>> {
        self.encode_pending().await?;
        self.encode_pending().await?;
        self.close_file().await?;
        try_join_all(self.uploads).await?;
        Ok(self.files)
    }

    /// Starts on the pending rows, and stores the row group before them.
    async fn encode_pending(&mut self) -> Result<()> {
        let next = if self.pending.is_empty() { None } else { Some(self.start_encoding()?) };
        let Some(Group { mut summary, columns: started, indexed }) =
            std::mem::replace(&mut self.encoding, next)
        else {
            return Ok(());
        };
        let mut columns = Vec::new();
        for column in started {
            columns.push(match column {
                Encoded::Done(column) => column,
                Encoded::Running(task) => task.await?,
            });
        }
        let context = &self.destination.context;
        let values = &columns[columns.len() - context.schema.fields.len()..];
        summary.columns = values.iter().map(|column| column.stats().clone()).collect();
        let keys =
            context.layout.keys.iter().take(self.encoder.copies).map(|key| values[*key].clone());
        let columns = keys.collect::<Vec<_>>().into_iter().chain(columns).collect();

        let mut open = match self.open.take() {
            Some(open) => open,
            None => {
                let (name, path) = self.destination.new_file(self.encoder.layout.format());
                let writer = self.encoder.layout.writer(Upload::new(&context.storage, path))?;
                let indexes = IndexWriter::new(&context.schema, &context.options)?;
                Open { name, writer, summary: FileSummary::default(), indexes }
            }
        };
        open.writer.append(columns).await?;
        open.summary.extend(summary);
        let projection = &self.encoder.projection;
        open.indexes
            .add(|column| concat_column(&indexed, projection.position(Column::Table(column))?))?;
        let is_full = open.writer.size() >= context.target_file_size();
        self.open = Some(open);
        if is_full { self.close_file().await } else { Ok(()) }
    }

    fn start_encoding(&mut self) -> Result<Group> {
        let batches: Arc<[Batch]> = std::mem::take(&mut self.pending).into();
        let mut summary = FileSummary::of(&self.encoder.projection, &batches)?;
        let (numbering, rows) = (self.numbering, summary.rows as i64);
        match numbering {
            Numbering::Given => {}
            Numbering::Constant(number) => summary.sequences = Some((number, number)),
            Numbering::Counting(first) => {
                summary.sequences = Some((first, first + rows - 1));
                self.numbering = Numbering::Counting(first + rows);
            }
        }
        let start = |column: usize| {
            let (encoder, batches) = (self.encoder.clone(), batches.clone());
            let encode = move || encoder.encode(column, &batches, numbering);
            match summary.rows <= INLINE_ROWS {
                true => encode().map(Encoded::Done),
                false => Ok(Encoded::Running(on_cpu(async move { encode() }))),
            }
        };
        let columns =
            (self.encoder.copies..self.encoder.columns.len()).map(start).collect::<Result<_>>()?;
        let options = &self.destination.context.options;
        let indexed =
            [options.file_index_bloom_filter_columns(), options.file_index_bitmap_columns()];
        let indexed = if indexed.iter().all(Vec::is_empty) { Arc::default() } else { batches };
        Ok(Group { summary, columns, indexed })
    }

    async fn close_file(&mut self) -> Result<()> {
        let Some(Open { name, writer, summary, indexes }) = self.open.take() else { return Ok(()) };
        let (size, upload) = writer.finish().await?;
        try_join_all(std::mem::replace(&mut self.uploads, vec![upload])).await?;
        let Destination { context, scratch, folder, level, source, is_changelog } =
            &self.destination;
        let mut file =
            DataFile { name, size, source: Some(*source), ..summary.into_file(context, *level)? };
        match indexes.finish()?.filter(|_| !is_changelog) {
            Some(indexes)
                if indexes.len() as u64 > context.options.file_index_in_manifest_threshold() =>
            {
                let name = format!("{}{}", file.name, file_index::SUFFIX);
                let path = scratch.track(format!("{folder}/{name}"));
                self.uploads.push(context.storage.write_new(&path, indexes.into()));
                file.extra_files.push(name);
            }
            small => file.embedded_index = small.map(Into::into),
        }
        self.files.push(Arc::new(file));
        Ok(())
    }
}

impl Destination {
    /// Its name and its path.
    pub(super) fn new_file(&self, format: Format) -> (String, String) {
        let options = &self.context.options;
        let prefix = if self.is_changelog {
            options.changelog_file_prefix()
        } else {
            options.data_file_prefix()
        };
        let suffix = match options.file_suffix_include_compression() {
            true => format!(".{}.{}", options.compression_at(self.level), format.name()),
            false => format!(".{}", format.name()),
        };
        self.scratch.new_file(&self.folder, prefix, &suffix)
    }

    pub(super) fn layout(&self, fields: Vec<Field>, format: Format) -> Result<Arc<FileLayout>> {
        let options = &self.context.options;
        FileLayout::new(fields, format, options.compression_at(self.level), options).map(Arc::new)
    }
}

/// What each column of a file holds, and its field there.
pub(super) fn file_columns(context: &Context) -> Vec<(Column, Field)> {
    let Context { schema, layout, options, .. } = context;
    let mut columns: Vec<(Column, Field)> = Vec::new();
    for key in layout.keys.iter().filter(|_| !options.data_file_thin_mode()) {
        let Field { id, name, data_type, .. } = &schema.fields[*key];
        let copy = Field::new(format!("_KEY_{name}"), data_type.clone());
        columns.push((Column::Table(*key), Field { id: KEY_ID_BASE.wrapping_add(*id), ..copy }));
    }
    if layout.has_key() {
        columns.push((Column::Sequence, sequence_field()));
        columns.push((Column::Kind, system_field(KIND_COLUMN, TypeKind::TinyInt, i32::MAX - 2)));
    }
    columns.extend((0..).map(Column::Table).zip(schema.fields.iter().cloned()));
    columns
}

impl Encoder {
    fn new(destination: &Destination, projection: Projection) -> Result<Self> {
        let Destination { context, level, is_changelog, .. } = destination;
        let (columns, fields): (Vec<_>, _) = file_columns(context).into_iter().unzip();
        let copies = columns.iter().position(|column| *column == Column::Sequence).unwrap_or(0);
        let format = Format::named(context.options.format_at(*level, *is_changelog))?;
        Ok(Self { projection, layout: destination.layout(fields, format)?, columns, copies })
    }

    fn encode(&self, column: usize, batches: &[Batch], numbering: Numbering) -> Result<Prepared> {
        let rows = batches.iter().map(|batch| batch.rows).sum();
        let array: ArrayRef = match (self.columns[column], numbering) {
            (Column::Sequence, Numbering::Constant(number)) => {
                Arc::new(Int64Array::from_value(number, rows))
            }
            (Column::Sequence, Numbering::Counting(first)) => {
                Arc::new(Int64Array::from_iter_values((first..).take(rows)))
            }
            (held, _) => concat_column(batches, self.projection.position(held)?)?,
        };
        self.layout.prepare(column, &array)
    }
}

pub(super) fn sequence_field() -> Field {
    system_field(SEQUENCE_COLUMN, TypeKind::BigInt, i32::MAX - 1)
}

fn system_field(name: &str, kind: TypeKind, id: i32) -> Field {
    Field { id, ..Field::new(name, DataType::new(kind).with_nullable(false)) }
}
