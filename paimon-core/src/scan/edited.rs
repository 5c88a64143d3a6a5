//! The rows that an edit chooses from: one snapshot, with an address for each row of an append table.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
use futures::future::BoxFuture;
use hashbrown::HashMap;
use parking_lot::Mutex;

use super::plan::{plan_sections_of, scan_of};
use super::{Query, Scan, ScanRequest};
use crate::error::{Error, Result};
use crate::merge::Column;
use crate::metadata::{Context, Selection, Snapshot};
use crate::predicate::Filter;
use crate::read::{Keys, Section, SharedMetrics};

/// An address is a file's number, and below it this many bits for the position in that file.
const POSITION_BITS: u32 = 40;

/// A table as it was when an [`Edit`](crate::Edit) began. Cloning is cheap.
///
/// The edit commits only if the rows that were scanned through this are unchanged.
#[derive(Debug, Clone)]
pub struct EditedRows {
    context: Arc<Context>,
    pub(crate) snapshot: Snapshot,
    pub(crate) keys: Option<Arc<Keys>>,
    seen: Arc<Mutex<Seen>>,
}

#[derive(Debug, Default)]
struct Seen {
    /// The filter of each scan, which its metrics tell from the others.
    scans: Vec<(SharedMetrics, Filter)>,
    /// By name.
    file_numbers: HashMap<String, u64>,
}

impl EditedRows {
    /// The extra `BIGINT` column that tells the rows of an append table apart, within one edit.
    pub const ADDRESS: &'static str = "_ROW_ADDRESS";

    pub(crate) fn new(snapshot: Snapshot) -> Self {
        Self { context: snapshot.context().clone(), snapshot, keys: None, seen: Arc::default() }
    }

    /// Some keys in a later version. What was read so far still counts.
    pub(crate) fn narrowed(&self, snapshot: Snapshot, keys: Arc<Keys>) -> Self {
        Self { snapshot, keys: Some(keys), ..self.clone() }
    }

    /// The primary keys that a rival has changed, if the edit runs again for those alone. Scans then
    /// may leave other keys out, and the edit ignores what it is given for them.
    pub fn keys(&self) -> Option<RecordBatch> {
        let keys = self.keys.as_ref()?;
        let names = keys.columns.iter().map(|column| &self.context.schema.fields[*column].name);
        RecordBatch::try_from_iter(names.zip(keys.batch.columns.iter().cloned())).ok()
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

    /// Says that a scan will not be read after all, so that its rows are no cause for a conflict.
    pub fn withdraw(&self, scan: &Scan) {
        self.seen.lock().scans.retain(|(metrics, _)| !Arc::ptr_eq(metrics, &scan.metrics));
    }

    fn plan(&self, mut request: ScanRequest) -> BoxFuture<'_, Result<Scan>> {
        Box::pin(async move {
            let (context, snapshot) = (&self.context, &self.snapshot);
            let output = match request.columns.take() {
                Some(names) => named(&self.schema(), &self.columns().collect::<Vec<_>>(), &names)?,
                None => self.columns().collect(),
            };
            let mut query = Query { output, ..Query::bind(context, request)? };
            match &self.keys {
                Some(keys) => {
                    let parts = [query.filter, keys.hint(context), keys.partition_filter(context)];
                    query.filter = Filter::all(parts);
                }
                None => self.seen.lock().scans.push((query.metrics.clone(), query.filter.clone())),
            }
            // Rows that await their compaction are merged in, or the statement could overlook them.
            let partitions = Selection::matching(query.filter.split(&context.layout.partition).0);
            let mut entries = snapshot.entries(&partitions).await?;
            entries.retain(|entry| entry.bucket.bucket >= 0);
            let mut sections =
                plan_sections_of(snapshot, entries, &query.filter, &query.metrics).await?;
            self.number(&mut sections)?;
            scan_of(context, snapshot.id(), sections, &query).await
        })
    }

    fn columns(&self) -> impl Iterator<Item = Column> {
        let address = (!self.context.layout.has_key()).then_some(Column::Position);
        self.context.all_columns().into_iter().map(Column::Table).chain(address)
    }

    fn number(&self, sections: &mut [Section]) -> Result<()> {
        let mut seen = self.seen.lock();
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
        let on_partition = |filter: &Filter| filter.split(&self.context.layout.partition).0;
        Selection::matching(Filter::Or(self.filters_read().iter().map(on_partition).collect()))
    }

    pub(crate) fn filters_read(&self) -> Vec<Filter> {
        self.seen.lock().scans.iter().map(|(_, filter)| filter.clone()).collect()
    }

    /// The addresses that a file's rows have, if it was scanned.
    pub(crate) fn addresses_in(&self, file: &str) -> Option<std::ops::Range<u64>> {
        let number = *self.seen.lock().file_numbers.get(file)?;
        Some(number << POSITION_BITS..(number + 1) << POSITION_BITS)
    }
}

fn named(schema: &Schema, columns: &[Column], names: &[String]) -> Result<Vec<Column>> {
    let known = HashMap::<_, _>::from_iter(schema.fields().iter().map(|f| f.name()).zip(columns));
    let column = |name: &String| match known.get(name) {
        Some(column) => Ok(**column),
        None => Err(Error::invalid(format!("there is no column `{name}`"))),
    };
    names.iter().map(column).collect()
}
