//! The files of a checkpoint, in a form that can be stored and committed later.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::Author;
use crate::error::{Error, Result};
use crate::metadata::positions::Advance;
use crate::metadata::{Context, lineage, snapshots, strays};
use crate::spec::{AvroCodec, IndexEntry, ManifestEntry, SnapshotFile};
use crate::write::Written;

const MAGIC: &[u8] = b"paimon-commit-1\n";

/// Rows that are written but not yet committed. See [`Write::prepare_commit`](crate::Write).
#[derive(Debug, Clone)]
pub struct CommitMessage {
    pub(crate) author: Author,
    pub(crate) rows: u64,
    /// The message can only have been committed after this snapshot.
    pub(crate) prepared_after: i64,
    /// The creation time of the table's first schema, which tells tables apart.
    pub(crate) table: i64,
    pub(crate) written: Written,
    pub(crate) advance: Option<Advance>,
}

#[derive(Serialize, Deserialize)]
struct Header {
    user: String,
    identifier: i64,
    rows: u64,
    prepared_after: i64,
    table: i64,
    flush_ends: Vec<usize>,
    probed_snapshot: i64,
    advance: Option<Advance>,
    /// Of the four Avro files that follow.
    lengths: [usize; 4],
}

impl CommitMessage {
    /// Records, in the same snapshot as the rows, that `source` has been read up to `to`. See
    /// [`Table::source_position`](crate::Table::source_position).
    ///
    /// The commit fails with [`ErrorKind::Conflict`](crate::ErrorKind) unless the source's position
    /// is still `from`, so two writers cannot both apply one stretch.
    #[must_use]
    pub fn with_position(self, source: &str, from: Option<&str>, to: &str) -> Self {
        let advance = Advance { source: source.into(), from: from.map(Into::into), to: to.into() };
        Self { advance: Some(advance), ..self }
    }

    /// Takes in the files of a writer that had other buckets.
    pub(crate) fn joined(self, other: Self) -> Self {
        let written = self.written.followed_by(other.written);
        Self { rows: self.rows + other.rows, written, ..self }
    }

    /// Serialises the message, for a checkpoint.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let (written, codec) = (&self.written, AvroCodec::Zstandard);
        let files = [
            ManifestEntry::write(&written.data, codec, u64::MAX)?.0,
            ManifestEntry::write(&written.changelog, codec, u64::MAX)?.0,
            IndexEntry::write_all(&written.index_before, codec)?,
            IndexEntry::write_all(&written.index_after, codec)?,
        ];
        let header = Header {
            user: self.author.user.clone(),
            identifier: self.author.identifier,
            rows: self.rows,
            prepared_after: self.prepared_after,
            table: self.table,
            flush_ends: written.flush_ends.clone(),
            probed_snapshot: written.probed_snapshot,
            advance: self.advance.clone(),
            lengths: files.each_ref().map(Bytes::len),
        };
        let header =
            serde_json::to_vec(&header).map_err(|error| Error::internal(error.to_string()))?;
        let mut bytes = [MAGIC, &header, b"\n", &files.concat()].concat();
        bytes.extend(crc32fast::hash(&bytes).to_be_bytes());
        Ok(bytes)
    }

    /// The inverse of [`CommitMessage::to_bytes`].
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let split = || {
            let (body, checksum) = bytes.split_last_chunk()?;
            let body = (crc32fast::hash(body).to_be_bytes() == *checksum).then_some(body)?;
            let mut lines = body.strip_prefix(MAGIC)?.splitn(2, |byte| *byte == b'\n');
            let header: Header = serde_json::from_slice(lines.next()?).ok()?;
            let mut rest = lines.next()?;
            let files =
                header.lengths.map(|length| rest.split_off(..length).map(Bytes::copy_from_slice));
            let [Some(data), Some(changelog), Some(before), Some(after)] = files else {
                return None;
            };
            Some((header, data, changelog, before, after))
        };
        let (header, data, changelog, before, after) =
            split().ok_or_else(|| Error::invalid("the bytes are not a whole commit message"))?;
        Ok(Self {
            author: Author { user: header.user, identifier: header.identifier },
            rows: header.rows,
            prepared_after: header.prepared_after,
            table: header.table,
            advance: header.advance,
            written: Written {
                data: ManifestEntry::read_all(data)?,
                flush_ends: header.flush_ends,
                changelog: ManifestEntry::read_all(changelog)?,
                index_before: IndexEntry::read_all(before)?,
                index_after: IndexEntry::read_all(after)?,
                probed_snapshot: header.probed_snapshot,
            },
        })
    }
}

impl Author {
    /// The snapshot after `after` and up to `newest` in which this author committed rows under this
    /// identifier.
    pub(super) async fn find_commit(
        &self,
        context: &Context,
        after: i64,
        newest: Option<&SnapshotFile>,
    ) -> Result<Option<i64>> {
        let Some(newest) = newest else { return Ok(None) };
        let (commit_user, commit_identifier) = (self.user.clone(), self.identifier);
        let mut ours = SnapshotFile { commit_user, commit_identifier, ..SnapshotFile::default() };
        let is_ours = |snapshot: &SnapshotFile| {
            snapshot.commit_user == self.user
                && snapshot.commit_identifier == self.identifier
                && snapshot.changes_rows()
        };
        // The oldest snapshot seen, whose record of earlier commits reaches furthest.
        let mut witness = newest.clone();
        for id in (after + 1..=newest.id).rev() {
            ours.id = id;
            let recorded = lineage::descends(&witness, &ours);
            let found = match id == newest.id {
                true => Some(newest.clone()),
                false => snapshots::find(&context.storage, id).await?,
            };
            // A stray holds no commit, and hides the snapshot that had its number.
            let is_true = match &found {
                Some(found) if witness.id == id + 1 => {
                    strays::is_built_on(context, &witness, found).await?
                }
                Some(_) if id == newest.id => Some(true),
                // The next has expired, so this one's number has too.
                Some(found) => lineage::descends(&witness, found).or(Some(false)),
                None => None,
            };
            let found = found.filter(|_| is_true != Some(false));
            match recorded.or(found.as_ref().map(is_ours)) {
                Some(true) => return Ok(Some(id)),
                Some(false) => witness = found.unwrap_or(witness),
                None => {
                    let doubt = format!(
                        "snapshot {id} has expired, and may have held commit {}",
                        self.identifier
                    );
                    return Err(Error::new(crate::error::ErrorKind::OutcomeUnknown, doubt));
                }
            }
        }
        Ok(None)
    }
}
