//! Learns what the tags, branches and changelogs hold from a listing and a [`Summary`], and reads
//! only the versions that are new or have changed.

use std::borrow::Cow;
use std::sync::Arc;

use super::balances::fingerprint;
use super::files::{Files, unless_gone};
use super::summary::{self, Kind, Record, Summary};
use crate::error::{Error, ErrorKind, Result};
use crate::limits;
use crate::metadata::{Context, branches, manifests, tags};
use crate::runtime::in_waves;
use crate::spec::{SnapshotFile, Tag};
use crate::storage::{Stamps, Storage};

/// A folder with no more versions than this has no summary file.
const FEW: usize = 8;
/// The file is written for each change to a tag, but only once for this many snapshots.
const SAVE_AFTER: usize = 16;
/// A longer listing takes several requests, and a file can be renamed between them.
const PAGE: usize = 1000;
const TRIES: usize = 16;

/// The versions in one folder and below it.
pub(super) struct Holders<'a> {
    context: &'a Context,
    /// As the main branch sees it, whichever the context is on.
    table: Storage,
    folder: String,
}

/// Each version's stamp, and whether there is a summary file.
#[derive(Clone, PartialEq)]
struct Listing(Stamps, bool);

impl<'a> Holders<'a> {
    /// `folder` is one that each branch has, or that of the branches.
    pub(super) fn new(context: &'a Context, branch: Option<&str>, folder: &str) -> Self {
        let folder = match branch {
            Some(branch) => format!("{}/{folder}", branches::folder(branch)),
            None => folder.to_owned(),
        };
        Self { context, table: context.storage.on_branch(None), folder }
    }

    pub(super) fn tags(context: &'a Context) -> Self {
        Self::new(context, context.storage.branch(), tags::FOLDER)
    }

    /// What this process last learnt. It makes no request.
    pub(super) fn remembered(&self) -> Option<Arc<Summary>> {
        self.table.cache().get(&self.table.locate(&self.path(summary::FILE)))
    }

    /// The versions as they are now. Their files may be unrecorded.
    pub(super) async fn summary(&self) -> Result<Arc<Summary>> {
        let listing = self.list().await?;
        let known = self.known(&listing).await?;
        Ok(self.update(known, &listing, false).await?.0)
    }

    /// Takes out of `files` those that a version has.
    pub(super) async fn spare(&self, files: &mut Files) -> Result<()> {
        let mut listing = self.list().await?;
        let mut tries = 1;
        loop {
            let error = match self.spare_listed(&listing, files).await {
                Err(error) if error.kind() == ErrorKind::NotFound && tries < TRIES => error,
                other => return other,
            };
            // A version may lack files only if it has just been removed or replaced.
            let again = self.list().await?;
            if again == listing {
                return Err(error);
            }
            (listing, tries) = (again, tries + 1);
        }
    }

    async fn spare_listed(&self, listing: &Listing, files: &mut Files) -> Result<()> {
        let known = self.known(listing).await?;
        let mut both = Cow::Borrowed(listing);
        // A version that is moved during one listing is at rest during the other.
        if listing.0.len() >= PAGE || !is_current(&known, listing) {
            both.to_mut().0.extend(self.list().await?.0);
        }
        let (summary, outcome) = self.update(known, &both, true).await?;
        outcome?;
        let recorded = summary.recorded()?;
        files.retain(|name| !recorded.contains(&fingerprint(name)));
        let Some(last) = summary.last().filter(|_| !files.is_empty()) else { return Ok(()) };
        let spared = async {
            let snapshot = self.snapshot(&summary, last).await?;
            files.remove_all(&self.changelog_of(summary.records[last].kind, &snapshot).await?);
            files.spare(self.context, &snapshot).await
        };
        spared.await.map_err(|error| error.within(self.table.locate(&self.path(last))))
    }

    async fn list(&self) -> Result<Listing> {
        let mut stamps = self.table.list_stamped(&self.folder).await?;
        let has_file = stamps.contains_key(summary::FILE);
        stamps.retain(|path, _| Kind::of(&self.path(path)).is_some());
        Ok(Listing(stamps, has_file))
    }

    /// What is remembered, unless the file is likely to know more.
    async fn known(&self, listing: &Listing) -> Result<Arc<Summary>> {
        let Listing(stamps, has_file) = listing;
        let remembered = self.remembered().unwrap_or_default();
        let unknown = stamps.iter().filter(|(path, stamp)| !knows(&remembered, path, **stamp));
        if !has_file || is_current(&remembered, listing) || unknown.count() <= FEW {
            return Ok(remembered);
        }
        let path = self.path(summary::FILE);
        let stored = match self.table.read_up_to(&path, limits::METADATA_BYTES).await {
            Err(error) if error.kind() == ErrorKind::Storage => return Err(error),
            file => file.ok().and_then(|file| Summary::decode(&file)),
        };
        Ok(stored.map_or(remembered, |stored| self.remember(stored)))
    }

    /// Also says whether the summary is whole, which it must be if it `decides` what is deleted.
    async fn update(
        &self,
        known: Arc<Summary>,
        listing: &Listing,
        decides: bool,
    ) -> Result<(Arc<Summary>, Result<()>)> {
        let is_large = listing.0.len() > FEW;
        if is_current(&known, listing)
            && is_large == listing.1
            && (!decides || known.missing_links().is_empty())
        {
            return Ok((known, Ok(())));
        }
        let (mut summary, mut outcome) = self.learn(&known, &listing.0).await?;
        let missing = summary.missing_links();
        // Keeping up costs little, but catching up can wait until files are to be deleted.
        if decides || is_large && missing.len() <= 2 * FEW {
            outcome = outcome.and(self.link(&mut summary, missing).await);
        }
        let path = self.path(summary::FILE);
        let saved = match (is_large, listing.1) {
            (false, true) => self.table.delete(&[path]).await,
            (true, has_file) if !has_file || summary.unsaved >= SAVE_AFTER => {
                summary.unsaved = 0;
                self.table.write_hint(&path, summary.encode()?.into()).await
            }
            _ => Ok(()),
        };
        // It only saves reads.
        saved.unwrap_or_else(|error| tracing::warn!("{error}"));
        Ok((self.remember(summary), outcome))
    }

    /// The inner error is for a version that has vanished since the listing.
    async fn learn(&self, known: &Summary, stamps: &Stamps) -> Result<(Summary, Result<()>)> {
        let (old, new): (Vec<_>, Vec<_>) =
            stamps.iter().partition(|(path, stamp)| knows(known, path, **stamp));
        let old = old.into_iter().map(|(path, _)| (path.clone(), known.records[path].clone()));
        let (mut summary, mut outcome) = (Summary::new(old.collect(), known.unsaved), Ok(()));
        let reads = new.iter().map(|(path, _)| async { unless_gone(self.read(path).await) });
        for ((path, stamp), version) in new.iter().zip(in_waves(reads.collect()).await?) {
            match version.zip(Kind::of(&self.path(path))) {
                Some((version, kind)) => {
                    summary.records.insert((*path).clone(), Record::new(kind, **stamp, &version));
                    summary.unsaved += weight(kind);
                }
                None => outcome = Err(self.changed(path)),
            }
        }
        Ok((summary, outcome))
    }

    /// Records all that it can, and gives the first failure.
    async fn link(
        &self,
        summary: &mut Summary,
        links: Vec<(String, Option<String>)>,
    ) -> Result<()> {
        let known = &*summary;
        let finds = links.iter().map(|(path, next)| async move {
            let files = self.files_not_in_next(known, path, next.as_ref()).await;
            Ok(files.map_err(|error| error.within(self.table.locate(&self.path(path)))))
        });
        let (found, mut outcome) = (in_waves(finds.collect()).await?, Ok(()));
        for ((path, next), files) in links.iter().zip(found) {
            let next = next.as_ref().map(|next| summary.records[next].commit);
            match (files, summary.records.get_mut(path)) {
                (Ok(files), Some(record)) => {
                    record.set_link(next, &files);
                    summary.unsaved += weight(record.kind);
                }
                (files, _) => outcome = outcome.and(files.map(drop)),
            }
        }
        outcome
    }

    async fn files_not_in_next(
        &self,
        summary: &Summary,
        path: &String,
        next: Option<&String>,
    ) -> Result<Vec<u64>> {
        let (context, record) = (self.context, &summary.records[path]);
        let is_twin = next.is_some_and(|next| summary.records[next].commit == record.commit);
        if is_twin && record.kind == Kind::Tag {
            return Ok(Vec::new());
        }
        let snapshot = self.snapshot(summary, path).await?;
        let (changelog, mut files) =
            (self.changelog_of(record.kind, &snapshot).await?, Files::default());
        match next {
            Some(next) => {
                let next = self.snapshot(summary, next).await?;
                let manifests = manifests::of_snapshot(&self.table, &next).await?;
                files.add_metadata(context, &snapshot).await?;
                files.spare(context, &next).await?;
                files.add_surplus(context, &snapshot, manifests).await?;
            }
            None => files.add_streamed(context, &snapshot).await?,
        }
        let mut fingerprints =
            Vec::from_iter(files.names().chain(changelog.names()).map(fingerprint));
        fingerprints.sort_unstable();
        Ok(fingerprints)
    }

    /// A tag keeps no changelog.
    async fn changelog_of(&self, kind: Kind, snapshot: &SnapshotFile) -> Result<Files> {
        let mut files = Files::default();
        if kind != Kind::Tag {
            files.add_changelog(self.context, snapshot).await?;
        }
        Ok(files)
    }

    async fn snapshot(&self, summary: &Summary, path: &String) -> Result<SnapshotFile> {
        let Tag { snapshot, .. } = self.read(path).await?;
        let is_same = Record::commit_of(&snapshot) == summary.records[path].commit;
        is_same.then_some(snapshot).ok_or_else(|| self.changed(path))
    }

    /// Every version's file can be read as a tag's.
    async fn read(&self, path: &str) -> Result<Tag> {
        let path = self.path(path);
        let json = self.table.read(&path).await?;
        Tag::from_json("", &json).map_err(|error| error.in_file(self.table.locate(&path)))
    }

    fn remember(&self, summary: Summary) -> Arc<Summary> {
        let (key, bytes) = (self.table.locate(&self.path(summary::FILE)), summary.bytes());
        self.table.cache().insert(key, summary, bytes)
    }

    fn changed(&self, path: &str) -> Error {
        let location = self.table.locate(&self.path(path));
        Error::not_found(format!("file {location} was removed or replaced as it was being read"))
    }

    fn path(&self, path: &str) -> String {
        format!("{}/{path}", self.folder)
    }
}

fn knows(summary: &Summary, path: &str, stamp: Option<u64>) -> bool {
    stamp.is_some() && summary.records.get(path).is_some_and(|record| record.stamp == stamp)
}

fn is_current(summary: &Summary, Listing(stamps, _): &Listing) -> bool {
    let known = summary.records.iter().map(|(path, record)| (path, &record.stamp));
    known.eq(stamps) && stamps.values().all(Option::is_some)
}

fn weight(kind: Kind) -> usize {
    if kind == Kind::Tag { SAVE_AFTER } else { 1 }
}
