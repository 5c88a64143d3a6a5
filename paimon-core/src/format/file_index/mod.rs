//! The indexes of one data file, which lie in its manifest entry or beside it.
//!
//! They only narrow a read: the filter is still applied to the rows that they leave.

mod bitmap;
mod bloom;
mod bytes;
mod slices;
mod writer;

use roaring::RoaringBitmap;
pub(crate) use writer::IndexWriter;

use self::bytes::Input;
use super::RowRanges;
use crate::error::{Error, Result};
use crate::predicate::{Filter, Test};
use crate::types::{Field, TypeKind};

pub(crate) const SUFFIX: &str = ".index";
const MAGIC: i64 = 1_493_475_289_347_502;
const VERSION: i32 = 1;
const BLOOM_FILTER: &str = "bloom-filter";
const BITMAP: &str = "bitmap";
/// Beyond this many stretches of rows, those closer than [`SHORT_GAP`] are read as one.
const FEW_SPANS: usize = 64;
const SHORT_GAP: u64 = 512;

pub(crate) struct FileIndex<'a> {
    /// The column, the kind of index, and its bytes.
    indexes: Vec<(String, String, &'a [u8])>,
    rows: u32,
}

impl<'a> FileIndex<'a> {
    pub(crate) fn parse(file: &'a [u8], rows: u32) -> Result<Self> {
        let (mut input, mut indexes) = (Input(file), Vec::new());
        if input.long()? != MAGIC {
            return Err(Error::corrupt("it is not a file index"));
        }
        // A later version may be anything, and no index is needed.
        if input.int()? == VERSION {
            input.int()?;
            for _ in 0..input.count()? {
                let column = input.name()?;
                for _ in 0..input.count()? {
                    let (kind, start, length) = (input.name()?, input.int()?, input.count()?);
                    // An index that was never given a value has no bytes.
                    if let Ok(start) = usize::try_from(start) {
                        indexes.push((
                            column.clone(),
                            kind,
                            Input(file).from(start)?.take(length)?,
                        ));
                    }
                }
            }
        }
        Ok(Self { indexes, rows })
    }

    /// The rows that may pass. `column` gives a table column as the file has it, if its type is the same.
    pub(crate) fn matching_rows<'f>(
        &self,
        filter: &Filter,
        column: &impl Fn(usize) -> Option<&'f Field>,
    ) -> Result<RowRanges> {
        let rows = self.matching(filter, column)? & self.all();
        let mut ranges = rows.iter();
        let spans = std::iter::from_fn(|| ranges.next_range());
        let spans = Vec::from_iter(spans.map(|s| u64::from(*s.start())..u64::from(*s.end()) + 1));
        let gap = if spans.len() > FEW_SPANS { SHORT_GAP } else { 0 };
        let widened: RowRanges = spans.into_iter().map(|span| span.start..span.end + gap).collect();
        Ok(widened.spans().iter().map(|span| span.start..span.end - gap).collect())
    }

    fn all(&self) -> RoaringBitmap {
        let mut all = RoaringBitmap::new();
        all.insert_range(0..self.rows);
        all
    }

    fn matching<'f>(
        &self,
        filter: &Filter,
        column: &impl Fn(usize) -> Option<&'f Field>,
    ) -> Result<RoaringBitmap> {
        let mut each = |rows, part| Ok(rows & self.matching(part, column)?);
        match filter {
            Filter::And(parts) => parts.iter().try_fold(self.all(), &mut each),
            Filter::Or(parts) => parts.iter().try_fold(RoaringBitmap::new(), |rows, part| {
                Ok(rows | self.matching(part, column)?)
            }),
            Filter::Column(tested, test) => {
                let Some(field) = column(*tested) else { return Ok(self.all()) };
                let mut own = self.indexes.iter().filter(|(name, ..)| *name == field.name);
                own.try_fold(self.all(), |rows, (_, kind, body)| {
                    Ok(rows & self.passing(kind, Input(body), field.kind(), test)?)
                })
            }
        }
    }

    fn passing(
        &self,
        index: &str,
        body: Input,
        kind: &TypeKind,
        test: &Test,
    ) -> Result<RoaringBitmap> {
        let known = match index {
            BLOOM_FILTER => bloom::rules_out(body, kind, test)?.then(RoaringBitmap::new),
            BITMAP => bitmap::passing(body, kind, test)?,
            "bsi" => slices::passing_numbers(body, kind, test, self.all())?,
            "range-bitmap" => slices::passing_codes(body, kind, test, self.all())?,
            _ => None,
        };
        Ok(known.unwrap_or_else(|| self.all()))
    }
}
