//! Reads the stream ahead, in chunks of whole lines.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures::Stream;

use super::ledger::FileId;
use crate::into_core;

const BLOCK: usize = 256 << 10;
const CHUNK: usize = 2 << 20;
/// How long the first event of a chunk waits for company.
const LINGER: Duration = Duration::from_millis(20);
const LONGEST_LINE: usize = 256 << 20;

/// Where events come from, one a line.
pub struct Input {
    /// For messages.
    pub(super) name: String,
    length: Option<u64>,
    pub(super) file: Option<FileId>,
    path: Option<PathBuf>,
    pub(super) text: Box<dyn BufRead + Send>,
}

enum Block {
    Read(io::Result<Vec<u8>>),
    End,
    Stop,
}

impl Input {
    /// A file, which may be compressed, or a named pipe.
    pub fn file(path: impl Into<PathBuf>) -> paimon_core::Result<Self> {
        Self::open(Some(path.into())).map_err(into_core)
    }

    /// The standard input of the process.
    pub fn stdin() -> paimon_core::Result<Self> {
        Self::open(None).map_err(into_core)
    }

    /// The size of a regular file. Nothing else can be read again, so nothing else has a position.
    pub fn length(&self) -> Option<u64> {
        self.length
    }

    fn open(path: Option<PathBuf>) -> Result<Self> {
        let name = path
            .as_ref()
            .map_or("standard input".into(), |path| format!("file '{}'", path.display()));
        let open = || -> io::Result<_> {
            let Some(path) = &path else {
                return Ok((paimon_files::decoded(io::stdin(), None)?, None));
            };
            let metadata = path.metadata()?;
            let text = || paimon_files::decoded(File::open(path)?, None);
            let file = || FileId::new(path, &metadata, first_event(text()?)?);
            let regular = metadata.is_file().then(|| Ok::<_, io::Error>((metadata.len(), file()?)));
            Ok((text()?, regular.transpose()?))
        };
        let (text, regular) = open().with_context(|| format!("cannot read {name}"))?;
        let (length, file) = regular.unzip();
        Ok(Self { name, length, file, path, text })
    }

    pub(super) fn rewind(&mut self) -> Result<()> {
        self.text = Self::open(self.path.clone())?.text;
        Ok(())
    }

    pub(super) fn ensure_other_than(&self, rejects: &Path) -> Result<()> {
        let own = self.path.as_ref().and_then(|path| path.canonicalize().ok());
        ensure!(
            own.is_none() || own != rejects.canonicalize().ok(),
            "--rejects names the input itself"
        );
        Ok(())
    }

    /// Only the last chunk can end without a line break. After `stop` they end with the whole lines
    /// that have been read, since a pipe will not give those again.
    pub(super) fn chunks(
        self,
        stop: impl Future<Output = ()> + Send + 'static,
    ) -> impl Stream<Item = io::Result<Vec<u8>>> {
        // A read cannot time out, so one thread reads and another decides when a chunk is due.
        let (blocks, arrivals) = mpsc::sync_channel(16);
        let (chunks, mut ready) = tokio::sync::mpsc::channel(2);
        let stopper = blocks.clone();
        thread::spawn(move || {
            paimon_core::block_on(stop);
            stopper.send(Block::Stop).is_ok()
        });
        thread::spawn(move || read_blocks(self.text, &blocks));
        thread::spawn(move || {
            let sent = gather(&arrivals, |chunk| chunks.blocking_send(Ok(chunk)).is_ok());
            sent.or_else(|error| chunks.blocking_send(Err(error)))
        });
        futures::stream::poll_fn(move |context| ready.poll_recv(context))
    }
}

/// Its checksum and length.
fn first_event(text: impl Read) -> io::Result<String> {
    let mut lines = BufReader::new(text.take(LONGEST_LINE as u64)).split(b'\n');
    let is_event = |line: &io::Result<Vec<u8>>| {
        line.as_ref().map_or(true, |line| line.trim_ascii().starts_with(b"{"))
    };
    let first = lines.find(is_event).transpose()?.unwrap_or_default();
    Ok(format!("{:08x}-{}", crc32fast::hash(first.trim_ascii()), first.trim_ascii().len()))
}

fn read_blocks(mut text: impl Read, blocks: &SyncSender<Block>) {
    let mut buffer = vec![0; BLOCK];
    loop {
        let block = match text.read(&mut buffer) {
            Ok(0) => Block::End,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            read => Block::Read(read.map(|length| buffer[..length].to_vec())),
        };
        let is_last = matches!(block, Block::End);
        if blocks.send(block).is_err() || is_last {
            return;
        }
    }
}

fn gather(blocks: &Receiver<Block>, send: impl Fn(Vec<u8>) -> bool) -> io::Result<()> {
    let mut pending = Vec::new();
    // The length of the whole lines in `pending`, and when they are due.
    let (mut whole, mut due): (usize, Option<Instant>) = (0, None);
    loop {
        let block = match due {
            Some(due) => blocks.recv_timeout(due.saturating_duration_since(Instant::now())),
            None => blocks.recv().map_err(Into::into),
        };
        match block {
            Ok(Block::Read(block)) => {
                let block = block?;
                if let Some(end) = memchr::memrchr(b'\n', &block) {
                    whole = pending.len() + end + 1;
                    due.get_or_insert_with(|| Instant::now() + LINGER);
                }
                pending.extend(block);
            }
            Err(RecvTimeoutError::Timeout) => {}
            Ok(Block::Stop) => {
                pending.truncate(whole);
                send(pending);
                return Ok(());
            }
            Ok(Block::End) | Err(RecvTimeoutError::Disconnected) => {
                send(pending);
                return Ok(());
            }
        }
        if whole >= CHUNK || due.is_some_and(|due| due <= Instant::now()) {
            let mut rest = Vec::with_capacity(CHUNK + BLOCK);
            rest.extend(pending.drain(whole..));
            (whole, due) = (0, None);
            if !send(std::mem::replace(&mut pending, rest)) {
                return Ok(());
            }
        }
        if pending.len() > LONGEST_LINE {
            return Err(io::Error::other(
                "a line is over 256 MB long; each event needs a line of its own",
            ));
        }
    }
}
