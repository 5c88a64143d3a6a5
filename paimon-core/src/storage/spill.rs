//! A local temporary file for rows that do not fit in memory.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use parking_lot::Mutex;

use crate::error::{Error, Result};
use crate::types::columns::Batch;

/// Has no name, so it vanishes with its last [`Spilled`], or with the process.
#[derive(Clone)]
pub(crate) struct SpillFile(Arc<Mutex<File>>);

/// One batch in a [`SpillFile`].
#[derive(Clone)]
pub(crate) struct Spilled {
    file: SpillFile,
    offset: u64,
    length: usize,
}

impl SpillFile {
    pub(crate) fn new() -> Result<Self> {
        Ok(Self(Arc::new(Mutex::new(tempfile::tempfile().map_err(failure)?))))
    }

    pub(crate) fn append(&self, batch: Batch) -> Result<Spilled> {
        let columns = batch.detached().columns.into_iter().map(|column| ("", column, true));
        let batch = RecordBatch::try_from_iter_with_nullable(columns)?;
        let mut writer = StreamWriter::try_new(Vec::new(), batch.schema_ref())?;
        writer.write(&batch)?;
        let bytes = writer.into_inner()?;
        let mut file = self.0.lock();
        let offset = file.seek(SeekFrom::End(0)).map_err(failure)?;
        file.write_all(&bytes).map_err(failure)?;
        Ok(Spilled { file: self.clone(), offset, length: bytes.len() })
    }
}

impl Spilled {
    pub(crate) fn load(&self) -> Result<Batch> {
        let mut bytes = vec![0; self.length];
        {
            let mut file = self.file.0.lock();
            file.seek(SeekFrom::Start(self.offset)).map_err(failure)?;
            file.read_exact(&mut bytes).map_err(failure)?;
        }
        let batch = StreamReader::try_new(bytes.as_slice(), None)?.next();
        let (_, columns, rows) =
            batch.ok_or_else(|| Error::internal("a spilled batch is empty"))??.into_parts();
        Ok(Batch::new(columns, rows))
    }
}

fn failure(error: std::io::Error) -> Error {
    Error::storage(format!("cannot spill to {}: {error}", std::env::temp_dir().display()))
}
