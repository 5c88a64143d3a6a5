//! The file of bad events: one JSON object each, with its place, its fault and its text.

use std::collections::HashSet;
use std::fs::{File, OpenOptions};
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum Place {
    File { line: u64 },
    Kafka { topic: String, partition: usize, offset: i64 },
}

#[derive(Serialize, Deserialize)]
struct Reject {
    #[serde(flatten)]
    place: Place,
    error: String,
    event: String,
}

impl Reject {
    fn key(&self) -> (Place, u32) {
        (self.place.clone(), crc32fast::hash(self.event.as_bytes()))
    }
}

pub(crate) struct Rejects {
    path: PathBuf,
    file: BufWriter<File>,
    is_regular: bool,
    /// Written by a run that ended before it committed past them.
    written: HashSet<(Place, u32)>,
    pub count: u64,
}

impl Rejects {
    /// `comes_again` tells the places that this run will read.
    pub(crate) fn open(path: PathBuf, comes_again: impl Fn(&Place) -> bool) -> Result<Self> {
        let open = || -> io::Result<_> {
            let mut file = OpenOptions::new().create(true).append(true).open(&path)?;
            let (is_regular, mut written) = (file.metadata()?.is_file(), HashSet::new());
            if is_regular {
                let (mut earlier, mut line) = (BufReader::new(File::open(&path)?), Vec::new());
                while earlier.read_until(b'\n', &mut line)? > 0 {
                    let reject = serde_json::from_slice::<Reject>(&line).ok();
                    written.extend(reject.filter(|it| comes_again(&it.place)).map(|it| it.key()));
                    if !line.ends_with(b"\n") {
                        file.write_all(b"\n")?;
                        break;
                    }
                    line.clear();
                }
            }
            Ok((BufWriter::new(file), is_regular, written))
        };
        let (file, is_regular, written) =
            open().with_context(|| format!("cannot write '{}'", path.display()))?;
        Ok(Self { path, file, is_regular, written, count: 0 })
    }

    pub(crate) fn add(&mut self, place: Place, error: String, event: &[u8]) -> Result<()> {
        let reject =
            Reject { place, error, event: String::from_utf8_lossy(event.trim_ascii_end()).into() };
        self.count += 1;
        if self.written.remove(&reject.key()) {
            return Ok(());
        }
        let written = writeln!(self.file, "{}", serde_json::to_string(&reject)?);
        self.blame(written)
    }

    /// Comes before each commit, which passes these events for good.
    pub(crate) fn sync(&mut self) -> Result<()> {
        let mut synced = self.file.flush();
        if self.is_regular && self.count > 0 {
            synced = synced.and_then(|()| self.file.get_ref().sync_data());
        }
        self.blame(synced)
    }

    /// Not as an I/O error, which for a closed pipe would pass for a quiet end.
    fn blame(&self, result: io::Result<()>) -> Result<()> {
        result.map_err(|error| anyhow::anyhow!("cannot write '{}': {error}", self.path.display()))
    }
}
