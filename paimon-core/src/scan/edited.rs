//! The rows that an edit chooses from: one snapshot, with an address for each row of an append table.

use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use futures::future::BoxFuture;
use hashbrown::HashMap;
use parking_lot::Mutex;

use super::plan::scan_of;
use super::{Query, Scan, ScanRequest, plan_sections};
use crate::error::{Error, Result};
use crate::merge::Column;
use crate::metadata::{Context, Selection};
use crate::predicate::Filter;
use crate::read::Section;
use crate::spec::SnapshotFile;

/// An address is a file's number, and below it this many bits for the position in that file.
const POSITION_BITS: u32 = 40;

/// A table as it was when an [`Edit`](crate::Edit) began. Cloning is cheap.
///
/// The edit commits only if the partitions that were scanned through this are unchanged.
#[derive(Debug, Clone)]
pub struct EditedRows {
    context: Arc<Context>,
    pub(crate) snapshot: Option<Arc<SnapshotFile>>,
    seen: Arc<Mutex<Seen>>,
}

#[derive(Debug, Default)]
struct Seen {
    partitions: Vec<Filter>,
    /// By name.
    file_numbers: HashMap<String, u64>,
}

impl EditedRows {
    /// The extra `BIGINT` column that tells the rows of an append table apart, within one edit.
    pub const ADDRESS: &'static str = "_ROW_ADDRESS";

    pub(crate) fn new(context: &Arc<Context>, snapshot: Option<Arc<SnapshotFile>>) -> Self {
        Self { context: context.clone(), snapshot, seen: Arc::default() }
    }

    /// The table's columns, and then [`Self::ADDRESS`] if it has no primary key.
    pub fn schema(&self) -> SchemaRef {
        let output = self.columns().collect();
        Query { output, ..Query::default() }.schema(&self.context)
    }

    /// Plans a read. Its filter cannot test the address.
    pub async fn scan(&self, request: ScanRequest) -> Result<Scan> {
        self.plan(request).await.map_err(|error| self.context.blame(error))
    }

    fn plan(&self, mut request: ScanRequest) -> BoxFuture<'_, Result<Scan>> {
        Box::pin(async move {
            let (context, snapshot) = (&self.context, self.snapshot.as_deref());
            let output = match request.columns.take() {
                Some(names) => named(&self.schema(), &self.columns().collect::<Vec<_>>(), &names)?,
                None => self.columns().collect(),
            };
            let query = Query { output, ..Query::bind(context, request)? };
            let mut sections =
                plan_sections(context, snapshot, &query.filter, &query.metrics).await?;
            self.note(&query.filter, &mut sections)?;
            scan_of(context, snapshot.map(|snapshot| snapshot.id), sections, &query).await
        })
    }

    fn columns(&self) -> impl Iterator<Item = Column> {
        let address = (!self.context.layout.has_key()).then_some(Column::Position);
        self.context.all_columns().into_iter().map(Column::Table).chain(address)
    }

    fn note(&self, filter: &Filter, sections: &mut [Section]) -> Result<()> {
        let mut seen = self.seen.lock();
        seen.partitions.push(filter.split(&self.context.layout.partition).0);
        for section in sections.iter_mut().filter(|_| !self.context.layout.has_key()) {
            let [file] = &section.files[..] else { continue };
            let next = seen.file_numbers.len() as u64;
            let number = *seen.file_numbers.entry(file.meta.name.clone()).or_insert(next);
            section.first_position = (number as i64)
                .checked_mul(1 << POSITION_BITS)
                .ok_or_else(|| Error::unsupported("too many files for one statement to edit"))?;
        }
        Ok(())
    }

    pub(crate) fn partitions_read(&self) -> Selection {
        Selection::matching(Filter::Or(self.seen.lock().partitions.clone()))
    }

    /// The addresses that a file's rows have, if it was scanned.
    pub(crate) fn addresses_in(&self, file: &str) -> Option<std::ops::Range<u64>> {
        let number = *self.seen.lock().file_numbers.get(file)?;
        Some(number << POSITION_BITS..(number + 1) << POSITION_BITS)
    }
}

fn named(schema: &Schema, columns: &[Column], names: &[String]) -> Result<Vec<Column>> {
    let column = |name: &String| match schema.index_of(name) {
        Ok(position) => Ok(columns[position]),
        Err(_) => Err(Error::invalid(format!("there is no column `{name}`"))),
    };
    names.iter().map(column).collect()
}
