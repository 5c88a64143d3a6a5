//! Brings the masks that are known up to date, at the cost of the keys that are new.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::compare::Found;
use super::{Known, Losses, Overlap, rows};
use crate::error::{ErrorKind, Result};
use crate::lsm::{TreeFile, needs_sequence_numbers};
use crate::merge::Projection;
use crate::predicate::{Comparison, Filter, Test, one_zero};
use crate::read::FileRead;
use crate::spec::deletion_vector::DeletionVector;
use crate::types::Datum;

/// With so many old rows for each new one, a list of the new keys skips some pages.
const ROWS_PER_LISTED_KEY: u64 = 2048;
/// Comparing a compaction's input with its output pays if the older files are this many times as large.
const ROWS_PER_COMPACTED_ROW: u64 = 4;
/// What the cache takes for a file's entry or a layer, besides the positions.
const ENTRY_BYTES: usize = 512;

/// The first new file, if it has every key of the files that are gone, as after their compaction.
struct Heir {
    /// Its rows with those keys.
    inherited: Arc<DeletionVector>,
    retractions: DeletionVector,
}

impl Overlap {
    pub(super) async fn search(self: Arc<Self>) -> Result<Arc<Known>> {
        let before = self.cached().unwrap_or_default();
        let shared = self.shared_with(&before);
        let old = if before.is_ordered || shared == before.files.len() { shared } else { 0 };
        let needs_numbers = needs_sequence_numbers(&self.files);
        let is_ordered =
            self.context.merger.newest_wins() && !needs_numbers && (old == 0 || before.is_ordered);
        let heir = if is_ordered { self.heir(old, &before.files[old..]).await? } else { None };

        let (older, new) = self.files.split_at(old);
        let met =
            |number: &usize| *number >= old || new.iter().any(|f| f.overlaps(&older[*number]));
        let met = Vec::from_iter((0..self.files.len()).filter(met));
        let filter = self.near_new_keys(old, heir.as_ref()).await?;
        let mut found = self.compare(&met, filter, needs_numbers).await?;

        let mut files = before.files[..old].to_vec();
        let unknown = |file: &TreeFile| Losses {
            file: file.clone(),
            layers: BTreeMap::new(),
            all: Arc::default(),
        };
        files.extend(new.iter().map(unknown));
        let mut is_changed = vec![false; files.len()];
        for (number, file) in files.iter_mut().enumerate() {
            for layer in file.layers.split_off(&old).into_values() {
                is_changed[number] = true;
                if heir.is_some() {
                    *found.entry((number, old)).or_default() |= &*layer;
                }
            }
        }
        if let Some(heir) = heir {
            *found.entry((old, old)).or_default() |= heir.retractions;
        }
        for ((file, layer), rows) in found {
            *Arc::make_mut(files[file].layers.entry(layer).or_default()) |= rows;
            is_changed[file] = true;
        }
        let mut bytes = 0;
        for (file, is_changed) in files.iter_mut().zip(is_changed) {
            if is_changed {
                let union = |all: DeletionVector, layer: &Arc<DeletionVector>| all | &**layer;
                file.all = Arc::new(file.layers.values().fold(DeletionVector::new(), union));
            }
            let vectors = file.layers.values().chain([&file.all]);
            bytes += vectors.map(|rows| rows.serialized_size() + ENTRY_BYTES).sum::<usize>();
        }
        let cache = self.context.storage.cache();
        Ok(cache.insert(self.cache_name(), Known { files, is_ordered }, bytes))
    }

    /// What the files that are `gone` hid in the `old` ones then stays hidden.
    async fn heir(&self, old: usize, gone: &[Losses]) -> Result<Option<Heir>> {
        let Some(first) = self.files.get(old).filter(|_| !gone.is_empty()) else { return Ok(None) };
        let files =
            Vec::from_iter([first].into_iter().chain(gone.iter().map(|gone| &gone.file)).cloned());
        if rows(&files) > rows(&self.files[..old]) / ROWS_PER_COMPACTED_ROW
            || files.iter().any(|file| file.deletions.is_some())
        {
            return Ok(None);
        }
        let (all, gone_rows) = (Vec::from_iter(0..files.len()), rows(&files[1..]));
        let both =
            Arc::new(Self { context: self.context.clone(), folder: self.folder.clone(), files });
        let found: Found = match both.compare(&all, Filter::ALWAYS, false).await {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            found => found?,
        };
        let (mut beaten, mut retractions) =
            (vec![DeletionVector::new(); all.len()], DeletionVector::new());
        for ((file, layer), rows) in found {
            match (file, layer) {
                (0, 0) => retractions = rows,
                _ if file == layer => {}
                _ => beaten[file] |= rows,
            }
        }
        // Each key of the files that are gone has one row there that no other of them beats.
        let is_heir = beaten.iter().map(DeletionVector::len).sum::<u64>() == gone_rows;
        Ok(is_heir.then(|| Heir { inherited: Arc::new(beaten.swap_remove(0)), retractions }))
    }

    /// Holds at least for those keys of the files after the `old` ones that were not looked for before.
    async fn near_new_keys(&self, old: usize, heir: Option<&Heir>) -> Result<Filter> {
        let (context, (older, new)) = (&self.context, self.files.split_at(old));
        let key = context.layout.keys[0];
        let bound = |comparison, value: Option<&Datum>| {
            Some(Filter::Column(key, Test::Compare(comparison, one_zero(value?.clone()))))
        };
        if older.is_empty() {
            return Ok(Filter::ALWAYS);
        }
        let mut inherited = heir.map(|heir| heir.inherited.clone());
        let unseen = rows(new).saturating_sub(inherited.as_ref().map_or(0, |rows| rows.len()));
        if unseen > rows(older) / ROWS_PER_LISTED_KEY {
            let least = bound(Comparison::GtEq, new.iter().map(|file| &file.min_key[0]).min());
            let greatest = bound(Comparison::LtEq, new.iter().map(|file| &file.max_key[0]).max());
            return Ok(Filter::all(least.into_iter().chain(greatest)));
        }
        let (projection, mut values) = (Arc::new(Projection::new(&[key], [], [])), Vec::new());
        for file in new {
            let read = FileRead::new(context, &self.folder, file.clone(), &projection);
            let mut reader = FileRead { hidden: inherited.take(), ..read }.open().await?;
            while let Some(batch) = reader.next().await? {
                values.extend((0..batch.rows).map(|row| Datum::at(&batch.columns[0], row)));
            }
        }
        Ok(Filter::one_of(key, values))
    }
}
