//! Which rows of overlapping files a merge would drop, for the engines that choose one record of a key.
//!
//! That depends only on files that never change, so it is worked out once and kept in the cache. Each
//! file can then be read on its own, without its keys. A row that loses is noted under the file that
//! beats it next, so that the notes on older files outlive a compaction of the newer ones.

mod compare;
mod extend;

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};

use super::Section;
use crate::error::Result;
use crate::lsm::TreeFile;
use crate::metadata::Context;
use crate::spec::deletion_vector::DeletionVector;

/// One file's part of its section's masks.
#[derive(Debug, Clone)]
pub(crate) struct Mask {
    pub all: Arc<Masks>,
    pub file: usize,
}

/// They are worked out when the first of the files is read.
pub(crate) struct Masks {
    pub section: Arc<Overlap>,
    found: OnceLock<Arc<Known>>,
    search: OnceLock<Shared<BoxFuture<'static, Result<Arc<Known>>>>>,
}

/// Files that may share keys.
pub(crate) struct Overlap {
    context: Arc<Context>,
    pub folder: Arc<str>,
    /// Oldest first.
    pub files: Vec<TreeFile>,
}

/// What the cache holds, under the name of the oldest file.
#[derive(Default)]
struct Known {
    files: Vec<Losses>,
    /// Whether a later file always beats an earlier one.
    is_ordered: bool,
}

#[derive(Clone)]
struct Losses {
    file: TreeFile,
    /// By the number of the file that beats them. Retractions are under the file's own number.
    layers: BTreeMap<usize, Arc<DeletionVector>>,
    all: Arc<DeletionVector>,
}

impl Mask {
    /// The rows to leave out, if that is known already. The file's deletion vector has none of them.
    pub(crate) fn known(&self) -> Option<&Arc<DeletionVector>> {
        Some(&self.all.found.get()?.files.get(self.file)?.all)
    }

    pub(super) async fn hidden(&self) -> Result<Arc<DeletionVector>> {
        if let Some(known) = self.known() {
            return Ok(known.clone());
        }
        // Any reader that waits drives the search, so it goes on if the first is no longer polled.
        let start = || self.all.section.clone().search().boxed().shared();
        Ok(self.all.search.get_or_init(start).clone().await?.files[self.file].all.clone())
    }
}

impl Masks {
    /// `None` if these files have to be merged as they are read.
    pub(crate) fn of(
        context: &Arc<Context>,
        folder: &Arc<str>,
        files: &[TreeFile],
    ) -> Option<Arc<Self>> {
        let may_retract = || files.iter().any(|file| file.meta.may_hold_retractions());
        if files.len() < 2
            || !context.layout.has_key()
            || context.merger.folder().is_some()
            || context.options.ignore_delete() && may_retract()
        {
            return None;
        }
        let (mut files, count) = (files.to_vec(), files.len());
        files.sort_by_key(|file| file.meta.max_sequence);
        let section = Overlap { context: context.clone(), folder: folder.clone(), files };
        let is_whole =
            |known: &Arc<Known>| known.files.len() == count && section.shared_with(known) == count;
        let found = section.cached().filter(is_whole).map_or_else(OnceLock::new, OnceLock::from);
        Some(Arc::new(Self { section: Arc::new(section), found, search: OnceLock::new() }))
    }

    pub(crate) fn are_known(&self) -> bool {
        self.found.get().is_some()
    }

    /// A section for each file.
    pub(crate) fn sections(self: &Arc<Self>) -> impl Iterator<Item = Section> {
        self.section.files.iter().enumerate().map(|(number, file)| Section {
            mask: Some(Mask { all: self.clone(), file: number }),
            ..Section::new(&self.section.folder, vec![file.clone()])
        })
    }
}

impl std::fmt::Debug for Masks {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "the masks of {} files", self.section.files.len())
    }
}

impl Overlap {
    fn cache_name(&self) -> String {
        let oldest = format!("{}/{}", self.folder, self.files[0].meta.name);
        let Context { merger, schema, storage, .. } = self.context.as_ref();
        format!("{} {}", merger.rule(schema), storage.locate(&oldest))
    }

    fn cached(&self) -> Option<Arc<Known>> {
        self.context.storage.cache().get(&self.cache_name())
    }

    /// How many of the oldest files are the same. A deletion vector takes rows out before the merge.
    fn shared_with(&self, known: &Known) -> usize {
        fn identity(file: &TreeFile) -> (&str, Option<(&str, u32)>) {
            let vector = file.deletions.as_ref().map(|own| (&*own.index_path, own.range.offset));
            (&file.meta.name, vector)
        }
        let pairs = known.files.iter().zip(&self.files);
        pairs.take_while(|(known, file)| identity(&known.file) == identity(file)).count()
    }
}

fn rows(files: &[TreeFile]) -> u64 {
    files.iter().map(|file| file.meta.rows).fold(0, u64::saturating_add)
}
