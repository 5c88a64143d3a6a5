//! Reads chosen rows a stripe at a time, and gives values as they were written.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, StringViewArray};
use futures::StreamExt;

use super::stripe::StripeDecoder;
use super::{OrcFile, zones};
use crate::error::Result;
use crate::format::RowRanges;
use crate::format::reader::{Decoded, only_wanted};
use crate::types::columns::{Batch, map_leaves};
use crate::types::{DataType, TypeKind, convert};

struct Reader {
    file: OrcFile,
    columns: Vec<(usize, DataType)>,
    rows: RowRanges,
    batch_rows: usize,
    /// Those still to be read, by number, with their rows.
    stripes: VecDeque<(usize, Range<u64>)>,
    /// With the rows that it has left, up to the last that is wanted.
    decoder: Option<(StripeDecoder, Range<u64>)>,
}

impl OrcFile {
    pub(in crate::format) fn read(
        &self,
        columns: Vec<(usize, DataType)>,
        rows: RowRanges,
        batch_rows: usize,
    ) -> Decoded {
        let stripes = self.stripes().enumerate().filter(|(_, own)| rows.touches(own)).collect();
        let reader =
            Reader { file: self.clone(), columns, rows, batch_rows, stripes, decoder: None };
        futures::stream::try_unfold(reader, |mut reader| async move {
            Ok(reader.next().await?.map(|next| (next, reader)))
        })
        .boxed()
    }
}

impl Reader {
    async fn next(&mut self) -> Result<Option<(Batch, u64)>> {
        let mut bytes = 0;
        loop {
            if let Some((decoder, left)) =
                self.decoder.as_mut().filter(|(_, left)| !left.is_empty())
            {
                let (batch, start) = (decoder.next()?, left.start);
                left.start += batch.rows as u64;
                let batch = only_wanted(batch, start, &self.rows)?;
                let columns = batch.columns.iter().zip(&self.columns);
                let columns =
                    columns.map(|(array, (_, stored))| self.file.as_written(array, stored));
                return Ok(Some((Batch::new(columns.collect::<Result<_>>()?, batch.rows), bytes)));
            }
            let Some((number, rows)) = self.stripes.pop_front() else { return Ok(None) };
            self.decoder = None;
            let (decoder, fetched) =
                StripeDecoder::open(&self.file, number, &self.columns, self.batch_rows).await?;
            let end = self.rows.intersection(&rows.clone().into()).end();
            (self.decoder, bytes) = (Some((decoder, rows.start..end)), fetched);
        }
    }
}

impl OrcFile {
    /// Undoes what ORC and Java did to the values: the padding of `CHAR`, and the shift of instants.
    pub(crate) fn as_written(&self, array: &ArrayRef, stored: &DataType) -> Result<ArrayRef> {
        let is_changed = |kind: &TypeKind| match kind {
            TypeKind::TimestampLtz(_) => self.has_local_instants,
            other => matches!(other, TypeKind::Char(_)),
        };
        if stored.kind.find(&is_changed).is_none() {
            return Ok(array.clone());
        }
        map_leaves(&convert::from_file(array, stored, stored)?, &stored.kind, &|leaf, kind| {
            match leaf.as_string_view_opt() {
                _ if !is_changed(kind) => Ok(leaf.clone()),
                Some(texts) => {
                    let trimmed = texts.iter().map(|text| Some(text?.trim_end_matches(' ')));
                    Ok(Arc::new(StringViewArray::from_iter(trimmed)))
                }
                None => zones::from_stored(leaf),
            }
        })
    }
}
