//! Rules out the buckets that cannot have the keys which a filter lists.

use arrow::array::ArrayRef;
use hashbrown::{HashMap, HashSet};

use crate::error::Result;
use crate::metadata::{BucketMode, Context, FileStats, Snapshot, hash_files};
use crate::predicate::Filter;
use crate::runtime::in_waves;
use crate::spec::ManifestEntry;
use crate::types::columns::Batch;
use crate::types::hash::hash_rows;

/// With more combinations of bucket-key values than this, every bucket is likely to have one.
const MOST_BUCKET_KEYS: usize = 1024;
/// More keys take as long to find in the hash indexes as in the files.
const MOST_INDEXED_KEYS: usize = 16;
/// On an object store the index costs two more requests in a row, which only many buckets repay.
const FEWEST_REMOTE_BUCKETS: usize = 16;

/// Dynamic buckets list the hashes of their keys. Only a list in order is quick to search.
pub(super) async fn prune_by_index(
    snapshot: &Snapshot,
    filter: &Filter,
    entries: &mut Vec<ManifestEntry>,
) -> Result<()> {
    let context = snapshot.context();
    if context.layout.mode != BucketMode::Dynamic {
        return Ok(());
    }
    let keys = listed_rows(context, filter, &context.layout.keys, MOST_INDEXED_KEYS)?;
    let Some(keys) = keys else { return Ok(()) };
    let buckets = HashSet::<_>::from_iter(entries.iter().map(|entry| &entry.bucket));
    let partitions = HashSet::<_>::from_iter(buckets.iter().map(|bucket| &bucket.partition));
    let fewest = if context.storage.is_local() { 1 } else { FEWEST_REMOTE_BUCKETS };
    if buckets.len() - partitions.len() < fewest {
        return Ok(());
    }
    let mut hashes =
        Vec::from_iter(hash_rows(&keys.columns, keys.rows)?.into_iter().map(i32::cast_unsigned));
    hashes.sort_unstable();
    hashes.dedup();
    let index = snapshot.index().await?;
    let mut files = Vec::from_iter(partitions.into_iter().flat_map(|own| index.hash_files(own)));
    files.retain(|file| buckets.contains(&file.bucket));
    drop(buckets);
    let searched = Vec::from_iter(files.extract_if(.., |file| hash_files::is_sorted(file)));
    let searches = searched.iter().map(|file| hash_files::search(context, file, &hashes, false));
    let found = in_waves(searches.collect()).await?;
    let mut lacking = HashSet::<_>::from_iter(searched.iter().map(|file| &file.bucket));
    let mut placed = HashMap::<_, HashSet<u32>>::new();
    for (file, found) in searched.iter().zip(found).filter(|(_, found)| !found.is_empty()) {
        lacking.remove(&file.bucket);
        placed.entry(&file.bucket.partition).or_default().extend(found);
    }
    // Java's writer can drop a rival's hashes from the index, so a key that is not there may be anywhere.
    lacking.retain(|bucket| {
        placed.get(&bucket.partition).is_some_and(|found| found.len() == hashes.len())
            && !files.iter().any(|unsorted| unsorted.bucket == **bucket)
    });
    entries.retain(|entry| !lacking.contains(&entry.bucket));
    Ok(())
}

/// Goes by each entry's own bucket count, which a pending rescale leaves different from the table's.
pub(super) fn prune_buckets(
    context: &Context,
    filter: &Filter,
    stats: &FileStats<'_>,
    entries: &mut Vec<ManifestEntry>,
) -> Result<()> {
    let layout = &context.layout;
    if layout.total_buckets() <= 0 {
        return Ok(());
    }
    let keys = listed_rows(context, filter, &layout.bucket_keys, MOST_BUCKET_KEYS)?;
    let Some(keys) = keys else { return Ok(()) };
    let mut wanted: HashMap<i32, Vec<i32>> = HashMap::new();
    for count in entries.iter().map(|entry| entry.total_buckets).filter(|count| *count > 0) {
        if !wanted.contains_key(&count) {
            wanted.insert(count, layout.buckets(&keys.columns, keys.rows, count)?);
        }
    }
    entries.retain(|entry| {
        wanted
            .get(&entry.total_buckets)
            .is_none_or(|buckets| buckets.contains(&entry.bucket.bucket))
            || !stats.has_same_types(&entry.file, &layout.bucket_keys)
    });
    Ok(())
}

/// Every combination of values of some columns that can pass the filter, if they are few.
fn listed_rows(
    context: &Context,
    filter: &Filter,
    keys: &[usize],
    most: usize,
) -> Result<Option<Batch>> {
    let kind = |column: usize| context.schema.fields[column].kind();
    // Equal floats can hash differently.
    let count = |key: &usize| filter.listed_values(*key).filter(|_| !kind(*key).is_float());
    let rows = keys.iter().try_fold(1_usize, |rows, key| rows.checked_mul(count(key)?));
    let Some(rows) = rows.filter(|rows| (1..=most).contains(rows) && !keys.is_empty()) else {
        return Ok(None);
    };
    let mut columns: Vec<ArrayRef> = Vec::new();
    let mut repeat = 1;
    for key in keys {
        let values = filter.possible_values(*key).unwrap_or_default();
        let cell = |row: usize| values[row / repeat % values.len()].to_array(kind(*key), 1);
        let cells = (0..rows).map(cell).collect::<Result<Vec<_>>>()?;
        columns.push(arrow::compute::concat(&cells.iter().map(AsRef::as_ref).collect::<Vec<_>>())?);
        repeat *= values.len();
    }
    Ok(Some(Batch::new(columns, rows)))
}
