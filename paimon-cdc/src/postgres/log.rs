//! The stream of the slot. A thread of its own reads ahead and answers the server, so that neither
//! waits for a commit.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use bytes::{Buf, BufMut, Bytes};
use postgres_protocol::message::frontend::CopyData;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot, watch};
use tokio::time::{Instant, timeout};

use super::Server;
use super::connection::{Connection, READ_BYTES};
use super::login::Purpose;
use super::wire::{Fields, Lsn};
use crate::sync::outage;

const READ_AHEAD: usize = 16 << 20;
/// The server sends each row by itself. Waking for each would cost more than all else together.
const GATHERING: Duration = Duration::from_millis(1);
const BETWEEN_REPORTS: Duration = Duration::from_millis(500);
const LONGEST_SILENCE: Duration = Duration::from_secs(120);
/// A server cannot shut down while it has a reader that does not read.
const LONGEST_STALL: Duration = Duration::from_secs(30);
/// A server that is shutting down asks without a pause whether all is confirmed.
const MOST_QUESTIONS: u32 = 20;

pub(super) struct Log {
    chunks: mpsc::UnboundedReceiver<Result<Chunk>>,
    confirmed: watch::Sender<Lsn>,
    /// Completes when the reader has ended. Dropping it ends the reader.
    reader: oneshot::Receiver<()>,
    unread: Option<Chunk>,
}

/// Whole messages.
pub(super) struct Chunk {
    pub bytes: Bytes,
    _room: OwnedSemaphorePermit,
}

struct Reader {
    connection: Connection,
    chunks: mpsc::UnboundedSender<Result<Chunk>>,
    confirmed: watch::Receiver<Lsn>,
    room: Arc<Semaphore>,
    reported: Instant,
    /// The server's calls for a report since the last one of our own.
    questions: u32,
}

impl Log {
    /// It gives the transactions that commit at `start` or later.
    pub(super) async fn open(server: &Server, start: Lsn, confirmed: Lsn) -> Result<Self> {
        let (name, address) = (&server.name, server.address.clone());
        let options = format!("proto_version '1', publication_names '{name},{name}_inserts'");
        let command = format!("START_REPLICATION SLOT {name} LOGICAL {start} ({options})");
        let connect = async move {
            let mut connection = address.connect(Purpose::Replication).await?;
            connection.begin(&command).await?;
            connection
                .read_until(|tag, _| Ok((tag == b'W').then_some(())))
                .await
                .map_err(outage)?;
            anyhow::Ok(connection)
        };
        let ((sender, chunks), (confirmed, watched)) =
            (mpsc::unbounded_channel(), watch::channel(confirmed));
        let ((opened, opening), (mut alive, reader)) = (oneshot::channel(), oneshot::channel());
        let read = async move {
            let connection = match connect.await {
                Ok(connection) => connection,
                Err(error) => return drop(opened.send(Err(error))),
            };
            _ = opened.send(Ok(()));
            let mut task = Reader {
                connection,
                chunks: sender,
                confirmed: watched,
                room: Arc::new(Semaphore::new(READ_AHEAD)),
                reported: Instant::now(),
                questions: 0,
            };
            match task.run().await {
                Ok(()) => task.connection.close().await,
                Err(error) => _ = task.chunks.send(Err(outage(error))),
            }
        };
        // A shared runtime would wake for each packet of the socket, even while nobody reads it.
        std::thread::Builder::new().name("postgres-log".into()).spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            runtime.block_on(futures::future::select(Box::pin(read), Box::pin(alive.closed())));
            std::io::Result::Ok(())
        })?;
        opening.await.context("cannot start a thread to read the log")??;
        Ok(Self { chunks, confirmed, reader, unread: None })
    }

    /// `None` if it has ended because nobody read it. It may be cancelled.
    pub(super) async fn next(&mut self) -> Result<Option<Chunk>> {
        match self.unread.take() {
            Some(chunk) => Ok(Some(chunk)),
            None => self.chunks.recv().await.transpose(),
        }
    }

    /// All but the first `read` bytes come next.
    pub(super) fn put_back(&mut self, mut chunk: Chunk, read: usize) {
        chunk.bytes.advance(read);
        self.unread = (!chunk.bytes.is_empty()).then_some(chunk);
    }

    /// Lets the server drop the log before this.
    pub(super) fn confirm(&self, position: Lsn) {
        self.confirmed.send_replace(position);
    }

    /// Sends the last confirmation.
    pub(super) async fn close(self) {
        let Self { chunks, confirmed, reader, unread } = self;
        drop((confirmed, chunks, unread));
        _ = reader.await;
    }
}

impl Reader {
    async fn run(&mut self) -> Result<()> {
        let mut heard = Instant::now();
        loop {
            if !self.pass_on().await? {
                return self.report(false).await;
            }
            tokio::select! {
                biased;
                changed = self.confirmed.changed() => {
                    self.report(false).await?;
                    if changed.is_err() {
                        return Ok(());
                    }
                }
                received = timeout(BETWEEN_REPORTS, self.connection.receive()) => match received {
                    Ok(length) => {
                        if length? < READ_BYTES / 4 {
                            std::thread::sleep(GATHERING);
                        }
                        heard = Instant::now();
                    }
                    Err(_) if heard.elapsed() > LONGEST_SILENCE => return Err(anyhow!("PostgreSQL does not answer")),
                    Err(_) => {}
                }
            }
            if self.reported.elapsed() >= BETWEEN_REPORTS {
                self.questions = 0;
                self.report(heard.elapsed() >= BETWEEN_REPORTS).await?;
            }
        }
    }

    /// Hands over the whole messages. Says whether they were taken.
    async fn pass_on(&mut self) -> Result<bool> {
        let (mut rest, mut is_asked) = (Fields(&self.connection.input), false);
        while let Some((tag, fields)) = rest.message() {
            match (tag, fields.0) {
                (b'd', [b'k', .., 1]) => is_asked = true,
                (b'E', _) => return Err(fields.error()),
                (b'c' | b'C', _) => return Err(anyhow!("PostgreSQL has ended the stream")),
                _ => {}
            }
        }
        let length = self.connection.input.len() - rest.0.len();
        if is_asked {
            self.questions += 1;
            anyhow::ensure!(self.questions < MOST_QUESTIONS, "PostgreSQL is shutting down");
            self.report(false).await?;
        }
        if length == 0 {
            return Ok(true);
        }
        let bytes = Bytes::copy_from_slice(&self.connection.input[..length]);
        self.connection.input.advance(length);
        let began = Instant::now();
        while began.elapsed() < LONGEST_STALL {
            let room = self.room.clone().acquire_many_owned(length.min(READ_AHEAD) as u32);
            match timeout(BETWEEN_REPORTS, room).await {
                Ok(room) => return Ok(self.chunks.send(Ok(Chunk { bytes, _room: room? })).is_ok()),
                Err(_) => self.report(false).await?,
            }
        }
        Ok(false)
    }

    async fn report(&mut self, asks_back: bool) -> Result<()> {
        let Lsn(confirmed) = *self.confirmed.borrow();
        let mut report = vec![b'r'];
        // What is written, flushed and applied, and a time that nothing depends on.
        [confirmed, confirmed, confirmed, 0].into_iter().for_each(|field| report.put_u64(field));
        report.push(asks_back.into());
        self.reported = Instant::now();
        self.connection
            .send(|output| CopyData::new(&report[..]).map(|data| data.write(output)))
            .await
    }
}
