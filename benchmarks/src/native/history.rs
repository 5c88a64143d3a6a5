//! Tags and streaming reads, through paimon-core's public API.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use arrow::array::RecordBatch;
use futures::executor::block_on_stream;
use paimon_core::{Literal, StreamEvent, StreamRequest, Table, block_on};

use super::table;
use crate::data::{Digest, History, Shape};
use crate::protocol::{Answer, Warehouse};

pub(super) fn write_and_tag(warehouse: &Warehouse, commits: &[Vec<RecordBatch>]) -> Result<Answer> {
    let opened = block_on(table::open(warehouse))?;
    for (commit, number) in commits.chunks(1).zip(1..) {
        block_on(table::write(&opened, commit, false))?;
        table::call(warehouse, "create_tag", [("tag", Literal::String(format!("v{number}")))])?;
    }
    let newest_only = ["retain_max", "retain_min"].map(|name| (name, Literal::Int(1)));
    table::call(warehouse, "expire_snapshots", newest_only)
}

pub(super) fn scan_tag(opened: &Table, tag: u64) -> Result<Answer> {
    let options = [("scan.tag-name".to_owned(), format!("v{tag}"))];
    table::scan(&block_on(opened.with_options(options.into()))?)
}

pub(super) fn follow(opened: &Table, rows: u64) -> Result<Answer> {
    let mut digest = Digest::default();
    let mut changes = changes(opened, [("scan.snapshot-id", "1".into())])?;
    while digest.rows < rows {
        let batch = changes.next().context("the stream ended")??;
        let without_kinds = batch.project(&Vec::from_iter(1..batch.num_columns()))?;
        digest = [digest, Digest::of_batch(&without_kinds)?].into_iter().sum();
    }
    Ok(Answer { digest: Some(digest), ..Answer::default() })
}

/// Times each commit from its return to its arrival. The pauses between them vary.
pub(super) fn watch(opened: &Table, commits: u64, discovery_millis: u64) -> Result<Answer> {
    let interval = ("continuous.discovery-interval", format!("{discovery_millis} ms"));
    let changes = changes(opened, [("scan.mode", "latest".into()), interval])?;
    let (sender, arrivals) = mpsc::channel();
    std::thread::spawn(move || {
        changes
            .take(commits as usize)
            .try_for_each(|batch| sender.send(batch.map(|_| Instant::now())).ok())
    });
    let row = History::load_only(Shape::Orders, 1).batches(0).collect::<Result<Vec<_>>>()?;
    let mut seconds = Vec::new();
    for commit in 0..commits {
        std::thread::sleep(Duration::from_millis(discovery_millis * commit / commits));
        block_on(table::write(opened, std::slice::from_ref(&row), false))?;
        let committed = Instant::now();
        seconds.push(arrivals.recv()??.saturating_duration_since(committed).as_secs_f64());
    }
    Ok(Answer { seconds, ..Answer::default() })
}

fn changes<const N: usize>(
    opened: &Table,
    options: [(&str, String); N],
) -> Result<impl Iterator<Item = Result<RecordBatch>> + Send + use<N>> {
    let mut request = StreamRequest::default();
    request.options = options.map(|(key, value)| (key.to_owned(), value)).into();
    let events = block_on_stream(block_on(opened.stream(request))?);
    Ok(events.filter_map(|event| match event {
        Ok(StreamEvent::Changes(batch)) => Some(Ok(batch)),
        Ok(StreamEvent::Checkpoint(_)) => None,
        Err(error) => Some(Err(error.into())),
    }))
}
