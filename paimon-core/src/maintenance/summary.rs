//! What is known of the versions in one folder, and the file `SUMMARY` that stores it there.
//!
//! The versions form a chain. Each records the files that it has and the next one lacks, so a file
//! that any of them has is either recorded or in the last. That holds whatever their history is.
//! A record counts only while a listing shows that its version is unchanged.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hashbrown::HashSet;
use serde::{Deserialize, Serialize};
use twox_hash::XxHash64;

use super::balances::fingerprint;
use crate::error::{Error, Result};
use crate::spec::{SnapshotFile, Tag};
use crate::storage::{BRANCH_FOLDER, BRANCH_PREFIX};

pub(super) const FILE: &str = "SUMMARY";
/// Seeds the checksum, so that a summary of another format counts as damaged.
const FORMAT: u64 = 1;
/// Roughly what a record takes, less its files.
const RECORD_BYTES: usize = 200;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Kind {
    Snapshot,
    Changelog,
    Tag,
}

#[derive(Debug, Default)]
pub(super) struct Summary {
    /// By path from the folder.
    pub records: BTreeMap<String, Record>,
    /// How much has been learnt that the file lacks.
    pub unsaved: usize,
    recorded: OnceLock<Option<HashSet<u64>>>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Record {
    pub kind: Kind,
    pub stamp: Option<u64>,
    pub id: i64,
    /// Tells the snapshot from others of its number.
    pub commit: u64,
    /// When a tag's time is up, by the wall clock.
    pub expires: Option<i64>,
    link: Option<Link>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Link {
    /// The commit of the next version. A changelog has none, and records all its files.
    next: Option<u64>,
    /// Fingerprints, in Base64.
    files: String,
}

impl Kind {
    /// `None` if the path from the table's folder is no version's.
    pub(super) fn of(path: &str) -> Option<Self> {
        let (folder, name) = match path.split('/').collect::<Vec<_>>()[..] {
            [folder, name] => (folder, name),
            [BRANCH_FOLDER, branch, folder, name] if branch.starts_with(BRANCH_PREFIX) => {
                (folder, name)
            }
            _ => return None,
        };
        let is_numbered = name.strip_prefix(folder)?.strip_prefix('-')?.parse::<i64>().is_ok();
        match folder {
            "tag" => Some(Self::Tag),
            "snapshot" if is_numbered => Some(Self::Snapshot),
            "changelog" if is_numbered => Some(Self::Changelog),
            _ => None,
        }
    }
}

impl Record {
    pub(super) fn new(kind: Kind, stamp: Option<u64>, version: &Tag) -> Self {
        let (id, commit) = (version.snapshot.id, Self::commit_of(&version.snapshot));
        Self { kind, stamp, id, commit, expires: version.expires(), link: None }
    }

    pub(super) fn commit_of(snapshot: &SnapshotFile) -> u64 {
        fingerprint(&snapshot.delta_manifest_list)
    }

    pub(super) fn set_link(&mut self, next: Option<u64>, files: &[u64]) {
        let bytes = Vec::from_iter(files.iter().flat_map(|file| file.to_le_bytes()));
        self.link = Some(Link { next, files: BASE64_STANDARD.encode(bytes) });
    }
}

impl Summary {
    pub(super) fn new(records: BTreeMap<String, Record>, unsaved: usize) -> Self {
        Self { records, unsaved, recorded: OnceLock::new() }
    }

    /// `None` for a damaged file, which only costs the time to make a new one.
    pub(super) fn decode(file: &[u8]) -> Option<Self> {
        let (checksum, json) = file.split_at_checked(17)?;
        let is_whole = checksum == Self::checksum(json).as_bytes();
        is_whole.then(|| Some(Self::new(serde_json::from_slice(json).ok()?, 0)))?
    }

    pub(super) fn encode(&self) -> Result<Vec<u8>> {
        let json = serde_json::to_vec(&self.records).map_err(|e| Error::internal(e.to_string()))?;
        Ok([Self::checksum(&json).into_bytes(), json].concat())
    }

    pub(super) fn bytes(&self) -> usize {
        let files = self.records.values().filter_map(|record| record.link.as_ref());
        self.records.len() * RECORD_BYTES + files.map(|link| 3 * link.files.len()).sum::<usize>()
    }

    /// The paths of the snapshots and tags, by branch and number, so that neighbours are alike.
    pub(super) fn chain(&self) -> Vec<&String> {
        let mut chain: Vec<_> = self.places().collect();
        chain.sort_unstable();
        chain.into_iter().map(|(_, _, path)| path).collect()
    }

    /// The end of the chain.
    pub(super) fn last(&self) -> Option<&String> {
        self.places().max().map(|(_, _, path)| path)
    }

    /// The versions whose files are yet to be recorded, each with the next.
    pub(super) fn missing_links(&self) -> Vec<(String, Option<String>)> {
        if self.recorded.get().is_some() {
            return Vec::new();
        }
        let chain = self.chain();
        let changelogs = self.records.iter().filter(|(_, record)| record.kind == Kind::Changelog);
        let links = chain.windows(2).map(|pair| (pair[0], Some(pair[1])));
        let is_missing = |(path, next): &(&String, Option<&String>)| {
            let next = next.map(|next| self.records[next].commit);
            self.records[*path].link.as_ref().is_none_or(|link| link.next != next)
        };
        let missing = links.chain(changelogs.map(|(path, _)| (path, None))).filter(is_missing);
        missing.map(|(path, next)| (path.clone(), next.cloned())).collect()
    }

    /// The fingerprints of all files that are recorded. No link may be missing.
    pub(super) fn recorded(&self) -> Result<&HashSet<u64>> {
        let gather = || {
            let mut all = HashSet::new();
            for link in self.records.values().filter_map(|record| record.link.as_ref()) {
                let bytes = BASE64_STANDARD.decode(&link.files).ok()?;
                all.extend(bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes));
            }
            Some(all)
        };
        let recorded = self.recorded.get_or_init(gather).as_ref();
        recorded.ok_or_else(|| Error::corrupt(format!("a file {FILE} is damaged; delete it")))
    }

    fn places(&self) -> impl Iterator<Item = (Option<&str>, i64, &String)> {
        let states = self.records.iter().filter(|(_, record)| record.kind != Kind::Changelog);
        states.map(|(path, record)| (path.split_once('/').map(|(top, _)| top), record.id, path))
    }

    fn checksum(json: &[u8]) -> String {
        format!("{:016x}\n", XxHash64::oneshot(FORMAT, json))
    }
}
