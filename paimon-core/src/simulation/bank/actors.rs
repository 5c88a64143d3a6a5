//! The processes of a history. One that dies is replaced by a new one, with nothing in its cache.

use std::collections::BTreeMap;

use arrow::array::AsArray;
use futures::TryStreamExt;
use rand::Rng;

use super::Bank;
use super::books::{self, COLUMNS, FIRST_RECEIPT, Receipts, Row};
use crate::simulation::store::{Process, Trouble};
use crate::simulation::world::{batch, call, rows_of};
use crate::{
    CommitMessage, EditRequest, Error, ErrorKind, Finished, Result, RowKind, ScanRequest,
    StreamEvent, StreamRequest, Table, WriteMode,
};

const TRANSFERS: i64 = 4;
const TRIES: usize = 4;

/// What a consumer has stored together with its position.
#[derive(Default, Clone)]
pub(super) struct Consumer {
    next_snapshot: Option<i64>,
    amounts: BTreeMap<i64, i64>,
}

impl Bank {
    pub(super) async fn write(&self, writer: i64) {
        let mut process = self.process();
        for receipt in (0..TRANSFERS).map(|n| FIRST_RECEIPT + writer * TRANSFERS + n) {
            self.pause(400).await;
            let keeps_message = !self.setting.reads_first && self.world.dice().random_bool(0.5);
            let (mut message, mut is_unknown) = (None, false);
            for _ in 0..TRIES {
                if process.is_dead() {
                    process = self.process();
                }
                let outcome = match process.open().await {
                    Ok(table) if self.setting.reads_first => update(&table, receipt).await,
                    Ok(table) if keeps_message => checkpoint(&table, receipt, &mut message).await,
                    Ok(table) => append(&table, receipt).await,
                    Err(error) => Err(error),
                };
                match outcome {
                    _ if process.is_dead() => is_unknown = true,
                    Err(error) => is_unknown |= expected(error) == ErrorKind::OutcomeUnknown,
                    Ok(()) => {
                        self.acknowledged.lock().insert(receipt);
                        break;
                    }
                }
                // Only a stored message can be committed again without knowing.
                if is_unknown && message.is_none() {
                    break;
                }
            }
            if !is_unknown && !self.acknowledged.lock().contains(&receipt) {
                self.refused.lock().insert(receipt);
            }
        }
    }

    pub(super) async fn compact(&self) {
        while self.pause(2500).await {
            let is_full = self.world.dice().random_bool(0.5);
            self.maintain("compact", if is_full { "" } else { "compact_strategy=minor" }).await;
        }
    }

    pub(super) async fn expire(&self) {
        while self.pause(2500).await {
            let retention = format!("retain_min=1 retain_max={}", self.setting.retained);
            self.maintain("expire_snapshots", &retention).await;
        }
    }

    async fn maintain(&self, procedure: &str, arguments: &str) {
        let called = async { call(&self.process().open().await?, procedure, arguments).await };
        if let Err(error) = called.await {
            expected(error);
        }
    }

    /// A batch read sees all that was acknowledged before it began.
    pub(super) async fn audit(&self) {
        while self.pause(3000).await {
            let acknowledged = self.acknowledged.lock().clone();
            let newest = self.retained_snapshots().pop().unwrap();
            let read = async {
                let table = self.process().open().await?;
                table.scan(ScanRequest::default()).await?.collect().await
            };
            match read.await {
                Ok(batches) => {
                    let rows = Vec::from_iter(batches.iter().flat_map(|b| rows_of(COLUMNS, b)));
                    self.assert_complete(&books::audit(&rows), &acknowledged);
                }
                Err(error) if error.kind() == ErrorKind::NotFound => {
                    assert!(
                        !self.retained_snapshots().contains(&newest),
                        "it is retained: {error}"
                    );
                }
                Err(error) => assert_eq!(expected(error), ErrorKind::Storage),
            }
        }
    }

    /// Oldest first, each with its contents.
    fn retained_snapshots(&self) -> Vec<(i64, bytes::Bytes)> {
        let files = self.world.files.lock();
        let id = |path: &String| path.strip_prefix("snapshot/snapshot-")?.parse().ok();
        let mut all = Vec::from_iter(files.iter().filter_map(|(p, f)| Some((id(p)?, f.0.clone()))));
        all.sort();
        all
    }

    pub(super) async fn consume(&self) -> Option<Consumer> {
        let mut consumer = self.setting.has_consumer.then(Consumer::default)?;
        while self.pause(500).await {
            // Its place is registered, so expiry must never overtake it.
            if let Err(error) = self.follow(&self.process(), &mut consumer).await {
                assert_eq!(error.kind(), ErrorKind::Storage, "{error}");
            }
        }
        Some(consumer)
    }

    pub(super) async fn catch_up(&self, mut consumer: Consumer) -> Receipts {
        self.follow(&self.world.process(Trouble::None), &mut consumer).await.unwrap();
        books::audit(&consumer.rows())
    }

    /// Reads on until it has caught up after the writers have ended.
    async fn follow(&self, process: &Process, stored: &mut Consumer) -> Result<()> {
        let start = stored.next_snapshot.unwrap_or(1).to_string();
        let options = [
            ("consumer-id", "books"),
            ("consumer.ignore-progress", "true"),
            ("scan.snapshot-id", &start),
        ];
        let options = options.map(|(key, value)| (key.to_owned(), value.to_owned())).into();
        let request = StreamRequest { options, ..Default::default() };
        let (mut events, mut state) =
            (process.open().await?.stream(request).await?, stored.clone());
        while let Some(event) = events.try_next().await? {
            match event {
                StreamEvent::Changes(changes) => {
                    let kinds = changes[RowKind::COLUMN].as_string_view().iter().flatten();
                    for (kind, [id, _, amount]) in kinds.zip(rows_of(COLUMNS, &changes)) {
                        let held = state.amounts.entry(id).or_default();
                        match kind {
                            "-U" | "-D" => assert_eq!(state.amounts.remove(&id), Some(amount)),
                            _ if self.setting.streams_deltas => *held += amount,
                            _ => *held = amount,
                        }
                    }
                }
                StreamEvent::Checkpoint(checkpoint) => {
                    if !state.amounts.is_empty() {
                        books::audit(&state.rows());
                    }
                    state.next_snapshot = checkpoint.next_snapshot();
                    *stored = state.clone();
                    checkpoint.acknowledge().await?;
                    if checkpoint.is_caught_up() && !*self.is_open.lock() {
                        break;
                    }
                }
            }
        }
        Ok(())
    }
}

impl Consumer {
    fn rows(&self) -> Vec<Row> {
        self.amounts.iter().map(|(id, amount)| [*id, id % 2, *amount]).collect()
    }
}

/// A process may meet a fault, a rival or expiry, but never damage or a flaw.
fn expected(error: Error) -> ErrorKind {
    use ErrorKind::{Conflict, NotFound, OutcomeUnknown, Storage};
    assert!(matches!(error.kind(), Conflict | NotFound | OutcomeUnknown | Storage), "{error}");
    error.kind()
}

async fn append(table: &Table, receipt: i64) -> Result<()> {
    let mut write = table.begin_write(WriteMode::Append).await?;
    write.write(batch(COLUMNS, &books::transfer(receipt))).await?;
    write.commit().await.map(drop)
}

async fn checkpoint(table: &Table, receipt: i64, stored: &mut Option<Vec<u8>>) -> Result<()> {
    let mut write = table.begin_write(WriteMode::Append).await?;
    if stored.is_none() {
        write.write(batch(COLUMNS, &books::transfer(receipt))).await?;
        *stored = Some(write.prepare_commit(receipt).await?.to_bytes()?);
    }
    write.commit_prepared(CommitMessage::from_bytes(stored.as_ref().unwrap())?).await.map(drop)
}

async fn update(table: &Table, receipt: i64) -> Result<()> {
    let request = EditRequest { updates: vec![vec!["amount".into()]], deletes: false };
    let mut edit = table.begin_edit(request).await?;
    for _ in 0..TRIES {
        edit.decide_by_key();
        let batches = edit.rows().scan(ScanRequest::default()).await?.collect().await?;
        let rows = Vec::from_iter(batches.iter().flat_map(|batch| rows_of(COLUMNS, batch)));
        let [from, to, receipt] = books::transfer(receipt);
        for [account, _, amount] in [from, to] {
            let old = rows.iter().find(|row| row[0] == account);
            assert!(old.is_some() || edit.rows().keys().is_some());
            let Some(old) = old else { continue };
            edit.update(&batch(COLUMNS, &[*old]), &batch(["amount"], &[[old[2] + amount]])).await?;
        }
        edit.inserts().write(batch(COLUMNS, &[receipt])).await?;
        match edit.finish().await? {
            Finished::Committed(_) => return Ok(()),
            Finished::Again(next) => edit = *next,
        }
    }
    Err(Error::conflict("the writer has given up"))
}
