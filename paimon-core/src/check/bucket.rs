//! The invariants of one bucket: its levels, its index files, and where its rows belong.

use std::sync::Arc;

use super::{Faults, ensure, file};
use crate::error::Result;
use crate::lsm::{Levels, TreeFile};
use crate::merge::{Projection, kernels};
use crate::metadata::{BucketMode, Context, IndexManifest, LiveBucket, hash_files, index};
use crate::read::{FileRead, Windows};
use crate::spec::{IndexKind, decode_hashes};

pub(super) async fn check(
    context: Arc<Context>,
    bucket: LiveBucket,
    index: Arc<IndexManifest>,
) -> Result<Faults> {
    let (context, mut faults) = (&context, Faults::default());
    let in_bucket =
        |error: crate::error::Error| error.within(context.storage.locate(&bucket.folder));
    let own = || index.iter().filter(|entry| entry.bucket == bucket.id);
    let mut hashes = (context.layout.mode == BucketMode::Dynamic).then(Vec::new);
    for entry in own().filter(|entry| entry.kind == IndexKind::Hash) {
        let read = faults.note(hash_files::read(context, entry).await)?;
        if let Some(read) = read.as_ref().filter(|_| hash_files::is_sorted(entry)) {
            let ordered = ensure(decode_hashes(read).is_sorted(), || {
                format!("the hashes of {} are out of order", entry.name)
            });
            faults.note(ordered.map_err(in_bucket))?;
        }
        let read = read.map(|all| Vec::from_iter(decode_hashes(&all).map(u32::cast_signed)));
        hashes = hashes.zip(read).map(|(known, more)| [known, more].concat());
    }
    hashes.iter_mut().for_each(|hashes| hashes.sort_unstable());
    for file in &bucket.files {
        faults.note(file::check(context, &bucket, file, hashes.as_deref()).await)?;
        faults.note(check_vector(context, file).await)?;
    }
    if context.layout.has_key() && bucket.id.bucket >= 0 {
        let levels = Levels::new(bucket.files.clone(), context.top_level());
        faults.note(levels.check().map_err(in_bucket))?;
        if context.options.deletion_vectors_enabled() && faults.0.is_empty() {
            faults.note(check_keys_are_live_once(context, &bucket).await.map_err(in_bucket))?;
        }
    }
    Ok(faults)
}

async fn check_vector(context: &Context, file: &TreeFile) -> Result<()> {
    let Some(deletions) = &file.deletions else { return Ok(()) };
    let vector = index::read_vector(&context.storage, deletions).await?;
    ensure(vector.max() < Some(file.meta.rows), || {
        format!("it deletes a row that {} does not have", file.meta.name)
    })
    .map_err(|error| error.in_file(context.storage.locate(&deletions.index_path)))
}

/// With deletion vectors, reads do not merge the files above level 0.
async fn check_keys_are_live_once(context: &Arc<Context>, bucket: &LiveBucket) -> Result<()> {
    let projection = Arc::new(Projection::new(&context.layout.keys, [], []));
    let files = Vec::from_iter(bucket.files.iter().filter(|file| file.meta.level > 0));
    let read =
        |file: &&TreeFile| FileRead::new(context, &bucket.folder, (*file).clone(), &projection);
    let mut windows = Windows::new(files.iter().map(read).collect());
    while let Some(parts) = windows.next().await? {
        let keys = Vec::from_iter(parts.iter().map(|part| part.slice(usize::MAX).columns));
        let groups = kernels::group_by_key(&Vec::from_iter(keys.iter().map(Vec::as_slice)))?;
        let repeated = groups.iter().find(|rows| rows.len() > 1).unwrap_or_default();
        ensure(repeated.is_empty(), || {
            let name =
                |row: &kernels::RowRef| files[parts[row.part as usize].source].meta.name.as_str();
            let names = Vec::from_iter(repeated.iter().map(name)).join(" and ");
            format!("{names} hold the same key, and no deletion vector hides either")
        })?;
    }
    Ok(())
}
