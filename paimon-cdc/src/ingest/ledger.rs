//! What a table remembers of earlier runs: their source table, and how far the last files were read.
//!
//! It is one source position, which every later snapshot copies, so its size is bounded.

use std::fs::Metadata;
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::position::Position;

/// The name of the source position.
pub(super) const LEDGER: &str = "ingest";
const REMEMBERED_FILES: usize = 16;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Ledger {
    /// The source table that the events were of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub table: Option<String>,
    /// Oldest first.
    files: Vec<Applied>,
    /// Whether events from a pipe came after the last file.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    ends_with_pipe: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    forgotten: Option<Horizon>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Applied {
    #[serde(flatten)]
    pub file: FileId,
    #[serde(flatten)]
    pub position: Position,
    /// The flags for which some of its events were skipped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skipped_for: Option<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct FileId {
    /// The checksum and length of its first event.
    pub start: String,
    /// `None` once another file has taken the name.
    pub path: Option<String>,
    /// Its inode and the time of its creation, which a move keeps and a copy does not.
    birth: Option<String>,
    /// In milliseconds.
    modified: u64,
    length: u64,
}

/// No forgotten file came after this, by time or by name.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Horizon {
    modified: u64,
    last_by_text: String,
    /// Where `10` follows `9`.
    last_by_number: String,
}

impl FileId {
    pub(super) fn new(path: &Path, metadata: &Metadata, start: String) -> std::io::Result<Self> {
        let since_1970 =
            |time: std::io::Result<SystemTime>| time.ok()?.duration_since(UNIX_EPOCH).ok();
        #[cfg(unix)]
        let inode = std::os::unix::fs::MetadataExt::ino(metadata);
        #[cfg(not(unix))]
        let inode = 0;
        let created = since_1970(metadata.created()).filter(|time| !time.is_zero());
        Ok(Self {
            start,
            path: Some(path.canonicalize()?.to_string_lossy().into()),
            birth: created.map(|time| format!("{inode:x}-{:x}", time.as_nanos())),
            modified: since_1970(metadata.modified()).map_or(0, |time| time.as_millis() as u64),
            length: metadata.len(),
        })
    }

    fn is_born_as(&self, other: &Self) -> bool {
        self.birth.is_some() && self.birth == other.birth
    }
}

impl Ledger {
    pub(super) fn parse(stored: Option<&str>) -> Result<Self> {
        let parsed = stored.map(serde_json::from_str).transpose();
        Ok(parsed.context("the stored positions are damaged")?.unwrap_or_default())
    }

    /// The files that begin with the same event, newest first.
    pub(super) fn alike<'a>(&'a self, file: &'a FileId) -> impl Iterator<Item = &'a Applied> {
        self.files.iter().rev().filter(|known| known.file.start == file.start)
    }

    /// The same file, perhaps moved, or else one that had its name.
    pub(super) fn same<'a>(&'a self, file: &'a FileId) -> Option<&'a Applied> {
        let moved = self.alike(file).find(|known| known.file.is_born_as(file));
        moved.or_else(|| self.alike(file).find(|known| known.file.path == file.path))
    }

    /// The file that the last events came from, if this one may be a copy of it.
    pub(super) fn original(&self, file: &FileId) -> Option<&Applied> {
        self.files.last().filter(|last| last.file.start == file.start && !self.ends_with_pipe)
    }

    /// Whether the file was saved again as it was, and other events were applied in between.
    pub(super) fn is_repeated(&self, known: &Applied, file: &FileId) -> bool {
        let is_last = self.files.last() == Some(known) && !self.ends_with_pipe;
        !is_last && known.file.length == file.length && known.file.modified != file.modified
    }

    /// Files that come in the order of their names or of their times never seem forgotten.
    pub(super) fn may_have_forgotten(&self, file: &FileId) -> bool {
        self.forgotten.as_ref().is_some_and(|horizon| horizon.beyond(file) == *horizon)
    }

    /// Records the events of a commit, which came from a pipe if not from a file.
    pub(super) fn record(&mut self, applied: Option<Applied>) {
        self.ends_with_pipe = applied.is_none() && !self.files.is_empty();
        let Some(applied) = applied else { return };
        self.files.retain_mut(|Applied { file, .. }| {
            let had_name = file.path.take_if(|path| Some(&*path) == applied.file.path.as_ref());
            let is_replaced =
                had_name.is_some() && (file.start == applied.file.start || file.birth.is_none());
            !is_replaced && !file.is_born_as(&applied.file)
        });
        self.files.push(applied);
        if self.files.len() > REMEMBERED_FILES {
            let oldest = self.files.remove(0).file;
            self.forgotten = Some(self.forgotten.take().unwrap_or_default().beyond(&oldest));
        }
    }
}

impl Horizon {
    fn beyond(&self, file: &FileId) -> Self {
        let path = file.path.as_deref().unwrap_or_default();
        let by_number = |path: &&str| (path.len(), path.to_string());
        Self {
            modified: self.modified.max(file.modified),
            last_by_text: path.max(self.last_by_text.as_str()).into(),
            last_by_number: std::cmp::max_by_key(path, self.last_by_number.as_str(), by_number)
                .into(),
        }
    }
}
